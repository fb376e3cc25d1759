"""The controls that show the model of the sources."""

from magicgui.widgets import Container

from napari_scfnet.widgets.controls import DropDown
from napari_scfnet.widgets.layout import NO_MARGINS, column, labelled
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.sources.reading_notes import ReadingNotes
from napari_scfnet.widgets.sources.row import Row
from napari_scfnet.widgets.sources.row_controls import RowControls

CHANNEL_AXES = [("guess", "guess"), ("none", "none"), *((f"axis {n}", n) for n in range(5))]


class SourceList(Container):
    """The notes, the rows and the base. `channel_axis` is for the form to place."""

    def __init__(self, panel: Panel, model: SourceModel) -> None:
        self.model = model
        self.rows: list[RowControls] = []
        self._has_weights = True
        self.reading = ReadingNotes(panel, model)
        self.base = DropDown(
            label="Base",
            choices=self.ticked_choices,
            tooltip="The source whose grid the result takes, "
            "and its look unless it is a stain: transmitted light, CT or T1.",
        )
        self.channel_axis = DropDown(
            label="Channel axis",
            choices=CHANNEL_AXES,
            tooltip="For a single layer that holds all the channels: "
            "which of its axes they lie along.",
        )
        self._column = column()
        super().__init__(widgets=[self.reading, self._column, labelled(self.base)], labels=False)
        self.margins = NO_MARGINS

        self.base.changed.connect(self._on_base)
        self.base.native.activated.connect(self._on_base)  # also if the guess is confirmed
        self.channel_axis.changed.connect(model.choose_channel_axis)
        model.rows_changed.connect(self._show_rows)
        model.edited.connect(self._show_base)
        model.channel_axis_changed.connect(self._show_channel_axis)
        model.edited.connect(self._show_kinds)
        model.kinds_found.connect(self._show_kinds)
        self._show_rows()

    def ticked_choices(self, _: object) -> list[tuple[str, Row]]:
        """The choices of a drop-down of sources."""
        return [(row.title, row) for row in self.model.ticked]

    def show_weights(self, is_shown: bool) -> None:
        self._has_weights = is_shown
        self._show_rows()

    def _show_rows(self) -> None:
        if [controls.row for controls in self.rows] != self.model.rows:
            self._replace_rows()
        for controls in self.rows:
            controls.show_title()
            controls.weight.visible = self._has_weights
        self._show_kinds()
        self._show_base()

    def _replace_rows(self) -> None:
        existing = {controls.row: controls for controls in self.rows}
        self.rows = [
            existing[row] if row in existing else RowControls(row) for row in self.model.rows
        ]
        self._column.clear()
        self._column.extend(self.rows)
        for row, controls in existing.items():
            if row not in self.model.rows:
                controls.discard()

    def _show_base(self) -> None:
        with self.base.changed.blocked():
            self.base.reset_choices()
            # Of two rows with one title, the drop-down holds only the last.
            if self.model.base in self.base.choices:
                self.base.value = self.model.base

    def _show_kinds(self) -> None:
        for controls in self.rows:
            controls.show_guess(self.model.guessed_kind(controls.row))

    def _show_channel_axis(self) -> None:
        with self.channel_axis.changed.blocked():
            self.channel_axis.value = self.model.channel_axis

    def _on_base(self) -> None:
        self.model.choose_base(self.base.value)
