"""The state of the list of sources: its rows, and what is chosen. Nothing here needs Qt."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari.layers import Image
from psygnal import Signal

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import each, each_range, find
from napari_scfnet.widgets.layers.conversion import RESULT, origin_of
from napari_scfnet.widgets.layers.results import ChannelSlider
from napari_scfnet.widgets.sources.channels import ChannelAxis, layer_channels
from napari_scfnet.widgets.sources.chosen_colors import note_split_layers, note_touched
from napari_scfnet.widgets.sources.grid import grid_of
from napari_scfnet.widgets.sources.guesses import guess
from napari_scfnet.widgets.sources.row import LayerChannel, Row

# A layer's events: those that change how it looks, and those that change what is fused.
LOOK_EVENTS = ("contrast_limits", "colormap")
CONTENT_EVENTS = ("data", "scale", "translate", "rotate", "shear", "affine", "units", "name")

TOO_FEW = (
    "Open and tick at least two sources. "
    "If one layer holds the channels, set Channel axis under Advanced; "
    "if it is RGB, right-click it and choose Split RGB. "
    "Samples are under File > Open Sample."
)

Listen = Callable[[Any, Callable[..., None]], None]
"""Connects a listener to one of napari's events, for as long as the caller sees fit."""


class SourceModel:
    """A row for each image layer of a viewer, or for each channel of one."""

    rows_changed = Signal()  # rows came, went, moved or got other titles
    ticks_changed = Signal()
    kinds_found = Signal()  # by a survey, or forgotten again
    channel_axis_changed = Signal()
    edited = Signal()  # after any change that may alter the result

    def __init__(self, layers: Any, listen: Listen) -> None:
        self.rows: list[Row] = []
        self.version = 0  # counts changes to the sources' pixels and places
        self._layers = layers
        self._listen = listen
        self._channel_axis: ChannelAxis = "guess"
        self._chosen_base: Row | None = None
        self._guesses = guess([])
        self._surveyed_kinds: dict[Row, Kind | None] = {}
        self._surveyed_version = 0
        self._announced_ticks: list[Row] = []
        self._is_quiet = False
        for event in (layers.events.inserted, layers.events.removed, layers.events.reordered):
            listen(event, self._follow_layers)
        self._follow_layers()

    @property
    def ticked(self) -> list[Row]:
        return [row for row in self.rows if row.ticked]

    @property
    def base(self) -> Row | None:
        """The user's choice, else the guess."""
        return self._chosen_base or self._guesses.base

    @property
    def channel_axis(self) -> ChannelAxis:
        return self._channel_axis

    def choose_base(self, row: Row | None) -> None:
        """The choice holds while the row is ticked. None leaves it to the guess."""
        self._chosen_base = row
        self._announce()

    def guessed_kind(self, row: Row) -> Kind | None:
        """By metadata and names, else by the latest survey; None while neither tells."""
        return self._guesses.kinds.get(row) or self._surveyed_kinds.get(row)

    def take_kinds(self, kinds: dict[Row, Kind | None]) -> None:
        """Those of a survey. A row whose kind the user chose tells nothing of the guess."""
        self._surveyed_kinds = {row: kind for row, kind in kinds.items() if row.kind is None}
        self._surveyed_version = self.version
        self.kinds_found.emit()

    def forget_old_kinds(self) -> None:
        """Drop the kinds that were surveyed on other sources, since no new survey follows."""
        if self._surveyed_kinds and self._surveyed_version != self.version:
            self.take_kinds({})

    def choose_channel_axis(self, axis: ChannelAxis) -> None:
        self._set_channel_axis(axis)
        self._follow_layers()

    def keywords(self) -> dict[str, Any]:
        """The keywords of `fuse` and `train` that the ticked rows stand for."""
        rows = self.ticked
        if len(rows) < 2:
            raise ValueError(TOO_FEW)
        weights = [round(float(row.weight), 2) for row in rows]
        ranges = [row.range for row in rows]
        kinds = [row.kind for row in rows]
        return {
            "base": rows.index(self._chosen_base) if self._chosen_base else None,
            "kinds": kinds if any(kinds) else None,
            "weights": weights if set(weights) != {1} else None,
            "ranges": ranges if any(ranges) else None,
            "invert": tuple(index for index, row in enumerate(rows) if row.invert),
        }

    def colors(self) -> list[Any] | None:
        """The keyword `colors`, which only a fusion in colour takes."""
        colors = [row.color for row in self.ticked]
        return colors if any(colors) else None

    def apply(self, settings: Settings) -> None:
        """Set the rows from settings; if they do not fit, raise and change nothing."""
        rows = self.ticked
        if settings.channels is not None:
            all_titles = [row.title for row in self.rows]
            rows = [self.rows[find(channel, all_titles)] for channel in settings.channels]
        titles = [row.title for row in rows]
        base = self._base_among(rows, settings.base)
        inverted = {find(choice, titles) for choice in settings.invert}
        weights = each(settings.weights, len(rows), "weights", default=1.0)
        ranges = each_range(settings.ranges, len(rows))
        colors = each(settings.colors, len(rows), "colors")
        kinds = each(settings.kinds, len(rows), "kinds")

        with self._quietly():
            for index, row in enumerate(rows):
                row.weight = weights[index]
                row.kind = kinds[index]
                row.invert = index in inverted
                row.load_range(ranges[index])
                row.load_color(colors[index])
            for row in self.rows:
                row.ticked = row in rows
                row.is_tick_chosen = True
        self.choose_base(base)

    def copy_from(self, other: "SourceModel") -> None:
        """Choose what another list of the same layers has chosen, with all weights at 1."""
        self.choose_channel_axis(other.channel_axis)
        own = {(row.layer, row.channel): row for row in self.rows}
        with self._quietly():
            for theirs in other.rows:
                row = own[theirs.layer, theirs.channel]
                row.ticked = theirs.ticked
                row.is_tick_chosen = theirs.is_tick_chosen
                row.kind = theirs.kind
                row.invert = theirs.invert
                row.weight = 1.0
                if row.range != theirs.range:
                    row.load_range(theirs.range)
        base = other._chosen_base
        self.choose_base(own[base.layer, base.channel] if base else None)

    def stacks(self) -> list[Stack]:
        """The ticked sources; while none has been changed, exactly as `read` gives them."""
        stacks = []
        for row in self.ticked:
            origin = None if row.channel else origin_of(row.layer)
            if origin is None:
                return self.shown_stacks()
            stacks.append(origin.stack)
        return stacks

    def shown_stacks(self) -> list[Stack]:
        """The ticked sources, each placed where the viewer shows it."""
        return [row.stack() for row in self.ticked]

    def grid(self) -> Stack:
        """That of the result of `shown_stacks`."""
        base = self.keywords()["base"]
        return grid_of(self.shown_stacks(), base)

    def channel_axis_in(self, layer: Any) -> int | None:
        """The axis of another layer that runs along the sources' channels, if it has one."""
        for row in self.ticked:
            if row.channel and row.layer.ndim == layer.ndim:
                return row.channel.axis
        return None

    def axes(self) -> str:
        """Letters for the viewer's last dimensions."""
        return max((row.axes() for row in self.ticked), key=len)

    def channel_slider(self) -> ChannelSlider | None:
        for row in self.ticked:
            if row.channel is None:
                continue
            axis = row.channel.axis
            axes_after = row.layer.ndim - 1 - axis
            if axis > 0 and axes_after >= 2:
                return ChannelSlider(axes_after, row.layer.data.shape[axis])
        return None

    def _base_among(self, rows: list[Row], choice: int | str | None) -> Row | None:
        """None if it can be left to the guess, which may depend on the order of the rows."""
        if choice is not None:
            return rows[find(choice, [row.title for row in rows])]
        base = guess(rows).base
        as_listed = [row for row in self.rows if row in rows]
        return None if base is guess(as_listed).base else base

    def _follow_layers(self, *_: object) -> None:
        images = [layer for layer in self._layers if isinstance(layer, Image)]
        layers = [layer for layer in images if layer.metadata.get(RESULT) != "preview"]
        inputs = [layer for layer in layers if RESULT not in layer.metadata]
        note_split_layers(inputs)
        if not inputs:  # the next file has other axes
            self._set_channel_axis("guess")
        rows = self._rows_for(layers, is_alone=len(inputs) == 1)
        if rows == self.rows:
            return
        has_grown = len(rows) > len(self.rows)
        self.rows = rows
        self._surveyed_kinds = {row: self._surveyed_kinds.get(row) for row in rows}
        if has_grown and layers[-1] in inputs:
            self._tick_after_opening(layers[-1])
        self._retitle()
        if self.ticked != self._announced_ticks:
            self._announce()

    def _rows_for(self, layers: list[Image], *, is_alone: bool) -> list[Row]:
        """Rows that exist already are kept, with all that was set in them."""
        existing = {(row.layer, row.channel): row for row in self.rows}
        rows = []
        for layer in layers:
            channels = layer_channels(layer, self._channel_axis, is_alone=is_alone)
            for channel in channels or (None,):
                row = existing.get((layer, channel))
                rows.append(row or self._new_row(layer, channel))
        return rows

    def _new_row(self, layer: Image, channel: LayerChannel | None) -> Row:
        row = Row(layer, channel)
        row.ticked = row.is_visible_input
        row.events.connect(self._announce)
        for name in (*LOOK_EVENTS, *CONTENT_EVENTS):
            self._listen(layer.events[name], self._on_layer)
        return row

    def _tick_after_opening(self, newest: Image) -> None:
        """Tick what is visible or, after a file of several channels was opened, that file alone."""
        opened = origin_of(newest)
        with self._quietly():
            for row in self.rows:
                if row.is_tick_chosen:
                    continue
                is_wanted = row.is_visible_input
                if is_wanted and opened and opened.count > 1:
                    origin = origin_of(row.layer)
                    path = origin.path if origin else None
                    is_wanted = path == opened.path
                row.ticked = is_wanted

    def _retitle(self) -> None:
        """Files of one name, as in phase/01.tif and gfp/01.tif, go by their folders."""
        paths = [Path(row.layer.source.path or "") for row in self.rows]
        for row, path in zip(self.rows, paths, strict=True):
            has_namesake = any(other.name == path.name and other != path for other in paths)
            goes_by_folder = has_namesake and row.layer.name.startswith(stem(path))
            row.folder = path.parent.name if goes_by_folder else ""
        self.rows_changed.emit()

    def _set_channel_axis(self, axis: ChannelAxis) -> None:
        if axis != self._channel_axis:
            self._channel_axis = axis
            self.channel_axis_changed.emit()

    def _on_layer(self, event: Any) -> None:
        if event.type == "colormap":
            note_touched(event.source)
            for row in self.rows:
                if row.layer is event.source:
                    row.load_color(None)
        if event.type in CONTENT_EVENTS:
            self.version += 1
            self._guesses = guess(self.ticked)
        if event.type == "name":
            self._retitle()
        self._announce()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Change several rows; the caller announces the whole change afterwards."""
        self._is_quiet = True
        try:
            yield
        finally:
            self._is_quiet = False

    def _announce(self) -> None:
        if self._is_quiet:
            return
        ticked = self.ticked
        if ticked != self._announced_ticks:
            self._announced_ticks = ticked
            self.version += 1
            self._guesses = guess(ticked)
            if self._chosen_base not in ticked:
                self._chosen_base = None
            self.ticks_changed.emit()
        self.edited.emit()
