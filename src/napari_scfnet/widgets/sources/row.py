"""One source in the list: an image layer, or one channel of it."""

import html
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from magicgui.widgets import CheckBox, Container, FloatSlider
from napari.layers import Image
from qtpy.QtCore import Qt

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers.conversion import (
    KEY,
    RESULT,
    Origin,
    axes_of,
    color_of_layer,
    stack_of,
)

NAME_WIDTH = 125

# Each layer's contrast limits before the user touched them, which outlives the widgets.
_first_limits: WeakKeyDictionary[Image, tuple[float, ...]] = WeakKeyDictionary()


class Row(Container):
    """`channel` is an axis of the layer and an index along it."""

    def __init__(self, layer: Image, channel: tuple[int, int] | None) -> None:
        self.layer, self.channel = layer, channel
        self.ticked = CheckBox(value=layer.visible and RESULT not in layer.metadata)
        self.weight = FloatSlider(
            value=1,
            min=0,
            max=3,
            step=0.05,
            tooltip="Weight: 1 is neutral, more stresses this source, 0 removes it.",
        )
        self.invert = CheckBox(
            text="invert", tooltip="Tick if this source's signal is dark on a bright background."
        )
        super().__init__(
            widgets=[self.ticked, self.weight, self.invert], layout="horizontal", labels=False
        )
        self.margins = (0, 0, 0, 0)
        self.ticked.native.setFixedWidth(NAME_WIDTH)
        parts.narrow_readout(self.weight)
        self.stated_range: tuple[float, float] | None = None
        self.stated_color: Any = None
        known = layer.metadata.get(KEY)
        limits = known.limits if isinstance(known, Origin) else layer.contrast_limits
        self._first_limits = _first_limits.setdefault(layer, tuple(limits))
        self.is_tick_chosen, self.folder = False, ""
        self.ticked.native.clicked.connect(lambda: setattr(self, "is_tick_chosen", True))
        self.retitle()

    @property
    def title(self) -> str:
        name = str(self.folder or self.layer.name)
        return name if self.channel is None else f"{name} {self.channel[1]}"

    @property
    def range(self) -> tuple[float, float] | None:
        """The contrast limits once the user has moved them; until then the survey decides."""
        low, high = self.layer.contrast_limits
        is_still = np.allclose((low, high), self._first_limits, 1e-6, 0)
        is_moved = not (is_still or self.layer.auto_contrast)
        return (float(low), float(high)) if is_moved else self.stated_range

    @property
    def color(self) -> Any:
        return self.stated_color or (color_of_layer(self.layer) if self.channel is None else None)

    def state(self, limits: tuple[float, float] | None, color: Any) -> None:
        """Take a range and a colour from settings, until the user changes the layer's."""
        self.stated_range, self.stated_color = limits, color
        self._first_limits = tuple(self.layer.contrast_limits)

    def stack(self) -> Stack:
        if self.channel is None:
            return stack_of(self.layer)
        axis, index = self.channel
        return replace(stack_of(self.layer, axis).select(C=index), name=self.title)

    def axes(self) -> str:
        return axes_of(self.layer, self.channel and self.channel[0])

    def retitle(self) -> None:
        title, metrics = self.title, self.ticked.native.fontMetrics()
        short = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, NAME_WIDTH - 30)
        self.ticked.text = short.replace("&", "&&")
        self.ticked.tooltip = f"<p>Use {html.escape(title)} as a source.</p>"
