"""The list of sources: a row for each image layer, or for each channel of one."""

import html
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from magicgui.widgets import CheckBox, Container, FloatSlider
from napari.layers import Image
from psygnal import Signal
from qtpy.QtCore import Qt

from napari_scfnet.formats.naming import stem
from napari_scfnet.fusion.advice import guess_base
from napari_scfnet.fusion.sources import MAX_SOURCES, each, find
from napari_scfnet.stack import Stack
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers import (
    KEY,
    Origin,
    axes_of,
    color_of_layer,
    guess_channel_axis,
    origin_of,
    stack_of,
)

RESULT = "napari-scfnet result"  # in a layer's metadata: "preview" or "final"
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
        is_moved = (
            not np.allclose((low, high), self._first_limits, 1e-6, 0)
            and not self.layer.auto_contrast
        )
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
        return replace(
            stack_of(self.layer, self.channel[0]).select(C=self.channel[1]), name=self.title
        )

    def axes(self) -> str:
        return axes_of(self.layer, self.channel and self.channel[0])

    def retitle(self) -> None:
        title, metrics = self.title, self.ticked.native.fontMetrics()
        short = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, NAME_WIDTH - 30)
        self.ticked.text = short.replace("&", "&&")
        self.ticked.tooltip = f"<p>Use {html.escape(title)} as a source.</p>"


class SourceList(Container):
    """Follows the layers. `chosen` fires when other sources are ticked, `edited` on any change."""

    chosen = Signal()
    edited = Signal()

    def __init__(self, panel: parts.Panel) -> None:
        self._rows = parts.group()
        self.base = parts.choice(
            "Base",
            self._choices,
            "The source whose look the result takes: transmitted light, CT or T1.",
        )
        self.channel_axis = parts.choice(
            "Channel axis",
            [("guess", "guess"), ("none", "none"), *((f"axis {axis}", axis) for axis in range(5))],
            "For a single layer that holds all the channels: which of its axes they lie along.",
        )
        super().__init__(widgets=[self._rows, parts.group(self.base, labels=True)], labels=False)
        self.margins = (0, 0, 0, 0)
        self._panel = panel
        self.is_base_chosen = False
        self.version = 0  # counts changes to the sources' pixels and places
        self._guesser = panel.lane(lambda message: self.edited.emit())
        self.base.native.activated.connect(lambda: setattr(self, "is_base_chosen", True))
        self.base.changed.connect(self.edited)
        self.channel_axis.changed.connect(self._follow)
        for event in ("inserted", "removed", "reordered"):
            panel.listen(getattr(panel.viewer.layers.events, event), self._follow)
        self._follow()

    @property
    def rows(self) -> list[Row]:
        return list(self._rows)  # type: ignore[arg-type]

    @property
    def ticked(self) -> list[Row]:
        return [row for row in self.rows if row.ticked.value]

    def settings(self) -> dict[str, Any]:
        """The keywords of `Settings` that the rows stand for."""
        rows = self.ticked
        if len(rows) < 2:
            raise ValueError(
                "Open and tick at least two sources. "
                "If one layer holds the channels, set Channel axis under Advanced. "
                "Samples are under File > Open Sample."
            )
        weights, ranges = [round(row.weight.value, 2) for row in rows], [row.range for row in rows]
        return {
            "base": next(
                (index for index, row in enumerate(rows) if id(row) == self.base.value), 0
            ),
            "weights": weights if set(weights) != {1} else None,
            "ranges": ranges if any(ranges) else None,
            "invert": tuple(index for index, row in enumerate(rows) if row.invert.value),
        }

    def apply(self, **settings: Any) -> None:
        """Set the rows from keywords of `Settings`; if they do not fit, change nothing."""
        everything, rows = self.rows, self.ticked
        if settings.get("channels") is not None:
            rows = [
                everything[find(name, [row.title for row in everything])]
                for name in settings["channels"]
            ]
        names = [row.title for row in rows]
        base, inverted = (
            find(settings["base"], names),
            {find(choice, names) for choice in settings["invert"]},
        )
        columns = [
            each(settings.get(key), len(rows), key) for key in ("weights", "ranges", "colors")
        ]
        for index, (row, weight, limits, color) in enumerate(zip(rows, *columns, strict=True)):
            row.weight.max = max(row.weight.max, weight or 0)
            row.weight.value, row.invert.value = 1 if weight is None else weight, index in inverted
            row.state(limits and tuple(limits), color)
        for row in everything:
            row.ticked.value, row.is_tick_chosen = any(row is chosen for chosen in rows), True
        self._guesser.drop()
        self.base.value, self.is_base_chosen = id(rows[base]), True
        self.edited.emit()

    def stacks(self) -> list[Stack]:
        """The ticked sources; while none has been changed, exactly as `read` gives them."""
        origins = [
            origin for row in self.ticked if not row.channel and (origin := origin_of(row.layer))
        ]
        if len(origins) < len(self.ticked):
            return [row.stack() for row in self.ticked]
        named = zip(origins, (row.layer.name for row in self.ticked), strict=True)
        return [replace(origin.stack, name=name, channels=[name]) for origin, name in named]

    def axes(self) -> str:
        """Letters for the viewer's last dimensions."""
        return max((row.axes() for row in self.ticked), key=len)

    def inner_channels(self) -> tuple[int, int] | None:
        """For a channel slider between a source's others: the axes after it, and its length."""
        for row in self.ticked:
            if row.channel and 0 < row.channel[0] < row.layer.ndim - 2:
                return row.layer.ndim - 1 - row.channel[0], row.layer.data.shape[row.channel[0]]
        return None

    @property
    def is_guessing(self) -> bool:
        return self._guesser.is_busy

    def _guess_base(self) -> None:
        rows = self.ticked

        def take(index: int) -> None:
            if not self.is_base_chosen:
                self.base.value = id(rows[index])
            self.edited.emit()

        self._guesser.drop()
        if len(rows) > 1 and not self.is_base_chosen:
            with suppress(ValueError):  # the preview says what is wrong with such a layer
                stacks = [replace(row.stack(), name=row.title) for row in rows]
                self._guesser.start(lambda job: guess_base(stacks), take)

    def _choices(self, _: object) -> list[tuple[str, int]]:
        return [(row.title, id(row)) for row in self.ticked]

    def _follow(self, *_: object) -> None:
        layers = [
            la
            for la in self._panel.viewer.layers
            if isinstance(la, Image) and la.metadata.get(RESULT) != "preview"
        ]
        is_alone = sum(RESULT not in layer.metadata for layer in layers) == 1
        wanted = [(la, channel) for la in layers for channel in self._channels(la, is_alone)]
        known = {(id(row.layer), row.channel): row for row in self.rows}
        if list(known) == [(id(layer), channel) for layer, channel in wanted]:
            return
        before = self.ticked
        self._rows.clear()
        for layer, channel in wanted:
            self._rows.append(
                known[id(layer), channel]
                if (id(layer), channel) in known
                else self._row(layer, channel)
            )
        for row in self.rows:
            if (
                not row.is_tick_chosen
                and len(wanted) > len(known)
                and RESULT not in layers[-1].metadata
            ):
                row.ticked.value = row.layer.visible and RESULT not in row.layer.metadata
        self._retitle()
        if list(map(id, before)) != list(map(id, self.ticked)):
            self._on_ticks()

    def _retitle(self) -> None:
        """Files of one name, as in phase/01.tif and gfp/01.tif, go by their folders."""
        paths = {id(row): Path(row.layer.source.path or "") for row in self.rows}
        for row in self.rows:
            own = paths[id(row)]
            has_twin = any(other.name == own.name and other != own for other in paths.values())
            row.folder = (
                own.parent.name if has_twin and row.layer.name.startswith(stem(own)) else ""
            )
            row.retitle()
        self.base.reset_choices()

    def _channels(self, layer: Image, is_alone: bool) -> list[tuple[int, int] | None]:
        axis = self.channel_axis.value
        if axis == "guess":
            axis = guess_channel_axis(layer) if is_alone else None
            if 2 < layer.ndim <= 5 and axis is None and "C" in axes_of(layer):
                axis = axes_of(layer).index("C")
        if not isinstance(axis, int) or layer.ndim <= max(axis, 2) or RESULT in layer.metadata:
            return [None]
        return [(axis, index) for index in range(min(layer.data.shape[axis], 4 * MAX_SOURCES))]

    def _row(self, layer: Image, channel: tuple[int, int] | None) -> Row:
        row = Row(layer, channel)
        row.ticked.changed.connect(self._on_ticks)
        for control in (row.weight, row.invert):
            control.changed.connect(self.edited)
        for event in (
            "contrast_limits",
            "colormap",
            "data",
            "scale",
            "translate",
            "rotate",
            "shear",
            "affine",
            "units",
            "name",
        ):
            self._panel.listen(getattr(layer.events, event), self._on_layer)
        return row

    def _on_ticks(self) -> None:
        self.version += 1
        self.is_base_chosen &= any(id(row) == self.base.value for row in self.ticked)
        self.base.reset_choices()
        self._guess_base()
        self.chosen.emit()
        self.edited.emit()

    def _on_layer(self, event: Any) -> None:
        for row in (row for row in self.rows if row.layer is event.source):
            row.stated_color = None if event.type == "colormap" else row.stated_color
        self.version += event.type not in ("contrast_limits", "colormap")
        if event.type == "name":
            self._retitle()
        self.edited.emit()
