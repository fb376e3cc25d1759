"""One source in the list: an image layer, or one channel of it. Nothing here needs Qt."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image
from psygnal import SignalGroupDescriptor

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.layers.conversion import KEY, RESULT, Origin, axes_of
from napari_scfnet.widgets.layers.sources import source_of
from napari_scfnet.widgets.sources.chosen_colors import chosen_color

# Each layer's contrast limits before the user touched them, which outlives the widgets.
_first_limits: WeakKeyDictionary[Image, tuple[float, ...]] = WeakKeyDictionary()


class LayerChannel(NamedTuple):
    """An axis of a layer, and an index along it."""

    axis: int
    number: int


@dataclass(eq=False)
class Row:
    """Setting a field fires its signal in `events`, which the model and the controls follow."""

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    layer: Image
    channel: LayerChannel | None = None
    ticked: bool = False
    weight: float = 1.0
    invert: bool = False
    kind: str | None = None  # the user's choice; None leaves it to the guess

    def __post_init__(self) -> None:
        self.is_tick_chosen = False  # by the user, so that opening a file leaves it alone
        self.folder = ""  # stands in for a name that another file has too
        self._loaded_range: tuple[float, float] | None = None
        self._loaded_color: Any = None
        origin = self.layer.metadata.get(KEY)
        limits = origin.limits if isinstance(origin, Origin) else self.layer.contrast_limits
        self._untouched_limits = _first_limits.setdefault(self.layer, tuple(limits))

    @property
    def title(self) -> str:
        name = str(self.folder or self.layer.name)
        if self.channel is None:
            return name
        return f"{name} {self.channel.number}"

    @property
    def is_visible_input(self) -> bool:
        """Whether the row is ticked unless there is a reason not to."""
        return bool(self.layer.visible and RESULT not in self.layer.metadata)

    @property
    def range(self) -> tuple[float, float] | None:
        """The contrast limits once the user has moved them; until then the survey decides."""
        low, high = self.layer.contrast_limits
        is_untouched = np.allclose((low, high), self._untouched_limits, rtol=1e-6, atol=0)
        if is_untouched or self.layer.auto_contrast:
            return self._loaded_range
        return float(low), float(high)

    @property
    def color(self) -> Any:
        """As `fuse` takes it. The channels of one layer share a colormap, so they have none."""
        if self._loaded_color:
            return self._loaded_color
        if self.channel is None:
            return chosen_color(self.layer)
        return None

    def load_range(self, limits: tuple[float, float] | None) -> None:
        """Take a range from settings, until the user moves the layer's contrast limits."""
        self._loaded_range = limits
        self._untouched_limits = tuple(self.layer.contrast_limits)

    def load_color(self, color: Any) -> None:
        """Take a colour from settings; None goes back to the layer's colormap."""
        self._loaded_color = color

    def stack(self) -> Stack:
        if self.channel is None:
            return source_of(self.layer)
        return source_of(self.layer, self.channel.axis, self.channel.number)

    def axes(self) -> str:
        """A letter for each of the layer's axes."""
        channel_axis = self.channel.axis if self.channel else None
        return axes_of(self.layer, channel_axis)
