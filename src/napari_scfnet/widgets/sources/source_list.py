"""The list of sources: a row for each image layer, or for each channel of one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from magicgui.widgets import Container
from napari.layers import Image
from psygnal import Signal

from napari_scfnet.core.stack import Stack, letter_of
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.fusion.advice import guess_base
from napari_scfnet.fusion.sources import MAX_SOURCES, each, find
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers.conversion import RESULT, axes_of, guess_channel_axis, origin_of
from napari_scfnet.widgets.sources.reading_notes import ReadingNotes
from napari_scfnet.widgets.sources.row import Row

LOOKS = ("contrast_limits", "colormap")  # a layer's events; the others change what is fused
CONTENTS = ("data", "scale", "translate", "rotate", "shear", "affine", "units", "name")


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
        self.reading = ReadingNotes(panel)
        shown = [self.reading, self._rows, parts.group(self.base, labels=True)]
        super().__init__(widgets=shown, labels=False)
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
        self.reading.tell(self.ticked)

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
                "If one layer holds the channels, set Channel axis under Advanced; "
                "if it is RGB, right-click it and choose Split RGB. "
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
        base = find(settings["base"], names)
        inverted = {find(choice, names) for choice in settings["invert"]}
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
            return [_titled(row.stack(), row.title) for row in self.ticked]
        named = zip(origins, (row.title for row in self.ticked), strict=True)
        return [_titled(origin.stack, name) for origin, name in named]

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
                stacks = [_titled(row.stack(), row.title) for row in rows]
                self._guesser.start(lambda job: guess_base(stacks), take)

    def _choices(self, _: object) -> list[tuple[str, int]]:
        return [(row.title, id(row)) for row in self.ticked]

    def _follow(self, *_: object) -> None:
        images = [layer for layer in self._panel.viewer.layers if isinstance(layer, Image)]
        layers = [layer for layer in images if layer.metadata.get(RESULT) != "preview"]
        inputs = [layer for layer in layers if RESULT not in layer.metadata]
        if not inputs:  # the next file has other axes
            with self.channel_axis.changed.blocked():
                self.channel_axis.value = "guess"
        wanted = [(la, c) for la in layers for c in self._channels(la, is_alone=len(inputs) == 1)]
        known = {(id(row.layer), row.channel): row for row in self.rows}
        if list(known) == [(id(layer), channel) for layer, channel in wanted]:
            return
        before, is_more = self.ticked, len(wanted) > len(known)
        self._rows.clear()
        for layer, channel in wanted:
            row = known.pop((id(layer), channel), None)
            self._rows.append(self._row(layer, channel) if row is None else row)
        for row in known.values():
            # Without a parent, it would show as a window of its own.
            row.native.hide()
            row.native.deleteLater()
        if is_more and RESULT not in layers[-1].metadata:
            self._tick_for(layers[-1])
        self._retitle()
        if list(map(id, before)) != list(map(id, self.ticked)):
            self._on_ticks()

    def _tick_for(self, newest: Image) -> None:
        """Tick what is visible or, after a file of several channels was opened, that file alone."""
        opened = origin_of(newest)
        for row in (row for row in self.rows if not row.is_tick_chosen):
            own = origin_of(row.layer)
            is_apart = opened and opened.count > 1 and (own and own.path) != opened.path
            is_input = row.layer.visible and RESULT not in row.layer.metadata
            with row.ticked.changed.blocked():
                row.ticked.value = is_input and not is_apart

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

    def _channels(self, layer: Image, *, is_alone: bool) -> list[tuple[int, int] | None]:
        axis = self.channel_axis.value
        if axis == "guess":
            axis = guess_channel_axis(layer) if is_alone else None
            if 2 < layer.ndim <= 5 and axis is None and "C" in axes_of(layer):
                axis = axes_of(layer).index("C")
        if not isinstance(axis, int) or layer.ndim <= max(axis, 2) or RESULT in layer.metadata:
            return [None]
        if letter_of(layer.axis_labels[axis]) not in ("", "C") and not is_alone:
            return [None]
        return [(axis, index) for index in range(min(layer.data.shape[axis], 4 * MAX_SOURCES))]

    def _row(self, layer: Image, channel: tuple[int, int] | None) -> Row:
        row = Row(layer, channel)
        row.ticked.changed.connect(self._on_ticks)
        for control in (row.weight, row.invert):
            control.changed.connect(self.edited)
        for event in (*LOOKS, *CONTENTS):
            self._panel.listen(getattr(layer.events, event), self._on_layer)
        return row

    def _on_ticks(self) -> None:
        self.version += 1
        self.is_base_chosen &= any(id(row) == self.base.value for row in self.ticked)
        self.base.reset_choices()
        self.reading.tell(self.ticked)
        self._guess_base()
        self.chosen.emit()
        self.edited.emit()

    def _on_layer(self, event: Any) -> None:
        for row in (row for row in self.rows if row.layer is event.source):
            row.stated_color = None if event.type == "colormap" else row.stated_color
        self.version += event.type in CONTENTS
        if event.type == "name":
            self._retitle()
        self.edited.emit()


def _titled(stack: Stack, title: str) -> Stack:
    return replace(stack, name=title, channels=[title])
