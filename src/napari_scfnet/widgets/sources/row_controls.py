"""The controls of one source."""

import html

from magicgui.widgets import CheckBox, Container
from qtpy.QtCore import Qt

from napari_scfnet.core.kinds import Kind
from napari_scfnet.widgets.binding import link
from napari_scfnet.widgets.controls import DropDown, NarrowSlider
from napari_scfnet.widgets.layout import NO_MARGINS
from napari_scfnet.widgets.sources.row import Row

NAME_WIDTH = 100
TICK_WIDTH = 26
KIND_WIDTH = 100
KIND_STYLE = "QComboBox { padding-left: 4px; padding-right: 0 }"
KIND_HELP = (
    "<p>What this source is: transmitted light, a stain, anatomy (CT, MRI, a photograph) "
    "or uptake (PET, SPECT). A kind in brackets is the guess.</p>"
)


class RowControls(Container):
    """Each control is linked to a field of the row."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.ticked = CheckBox()
        self.kind = DropDown(
            none="(guess)", choices=[kind.value for kind in Kind], tooltip=KIND_HELP
        )
        self.weight = NarrowSlider(
            min=0,
            max=3,
            step=0.05,
            tooltip="Weight: 1 is neutral, more stresses this source, 0 removes it.",
        )
        self.invert = CheckBox(
            text="invert", tooltip="Tick if this source's signal is dark on a bright background."
        )
        link(self.ticked, row, "ticked")
        link(self.kind, row, "kind")
        link(self.weight, row, "weight")
        link(self.invert, row, "invert")
        super().__init__(
            widgets=[self.ticked, self.kind, self.weight, self.invert],
            layout="horizontal",
            labels=False,
        )
        self.margins = NO_MARGINS
        self.native.layout().setSpacing(4)
        self.ticked.native.setFixedWidth(NAME_WIDTH)
        self.kind.native.setFixedWidth(KIND_WIDTH)
        self.kind.native.setStyleSheet(KIND_STYLE)
        self.ticked.native.clicked.connect(self._on_tick_clicked)

    def show_title(self) -> None:
        title = self.row.title
        metrics = self.ticked.native.fontMetrics()
        short = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, NAME_WIDTH - TICK_WIDTH)
        self.ticked.text = short.replace("&", "&&")
        self.ticked.tooltip = f"<p>Use {html.escape(title)} as a source.</p>"

    def show_guess(self, kind: Kind | None) -> None:
        self.kind.rename_none(f"({kind or 'guess'})")

    def discard(self) -> None:
        """Without a parent, it would show as a window of its own."""
        self.native.hide()
        self.native.deleteLater()

    def _on_tick_clicked(self) -> None:
        self.row.is_tick_chosen = True
