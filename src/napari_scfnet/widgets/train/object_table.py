"""The table of the objects that were found, docked below the canvas."""

from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QFileDialog, QTableView, QVBoxLayout, QWidget

from napari_scfnet.widgets.controls import TextLine, button
from napari_scfnet.widgets.errors import describe_error
from napari_scfnet.widgets.layout import side_by_side

if TYPE_CHECKING:
    from napari_scfnet.fusion.objects import FoundObjects, Table

DOCK_NAME = "Objects (napari-scfnet)"
ROW_HEIGHT = 22
SHOWN_ROWS = 6  # with the titles and the button


class TableModel(QAbstractTableModel):
    """Makes only the cells that are in view, as there may be many thousands."""

    def __init__(self, table: "Table") -> None:
        super().__init__()
        self._titles = list(table)
        self._columns = list(table.values())

    def rowCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self._columns[0])

    def columnCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self._columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self._columns[index.column()][index.row()].item()
        return str(value) if isinstance(value, int) else f"{value:.6g}"

    def headerData(  # noqa: N802
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self._titles[section] if is_title else None


class ObjectTable(QWidget):
    """It goes with its layer, and gives way to the next table."""

    def __init__(self, viewer: Any, layer: Any, found: "FoundObjects") -> None:
        super().__init__()
        self._viewer = viewer
        self._layer = layer
        self._found = found
        self._model = TableModel(found.table)
        self.view = QTableView()
        self.view.setModel(self._model)
        self.view.setToolTip("Centres are in pixels. Means are of the sources' own values.")
        self.view.verticalHeader().hide()  # type: ignore[union-attr]
        self.view.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)  # type: ignore[union-attr]
        self.view.resizeColumnsToContents()
        self.news = TextLine(f"{len(found)} object(s) in the layer {layer.name}.")
        self.save_button = button("Save as CSV…", "Save this table.", self._ask_where_to_save)
        self._foot = side_by_side(self.news, self.save_button)
        self._foot.native.layout().setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 4, 4)
        layout.addWidget(self.view)
        layout.addWidget(self._foot.native)

    def sizeHint(self) -> QSize:  # noqa: N802
        return QSize(super().sizeHint().width(), SHOWN_ROWS * ROW_HEIGHT)

    def dock(self) -> None:
        window = self._viewer.window
        if earlier := window.dock_widgets.get(DOCK_NAME):
            window.remove_dock_widget(earlier)
        window.add_dock_widget(self, name=DOCK_NAME, area="bottom")
        self._viewer.layers.events.removed.connect(self._on_removed)

    def _ask_where_to_save(self) -> None:
        chosen, _ = QFileDialog.getSaveFileName(self, "Save", "objects.csv", "Tables (*.csv)")
        if not chosen:
            return
        path = chosen.removesuffix(".csv") + ".csv"
        has_dialog_asked = path == chosen
        try:
            self._found.save_csv(path, overwrite=has_dialog_asked)
        except (ValueError, OSError) as error:
            self.news.show_error(describe_error(error))
        else:
            self.news.show_text(f"Saved {path}.")

    def _on_removed(self, event: Any) -> None:
        window = self._viewer.window
        if event.value is self._layer and window.dock_widgets.get(DOCK_NAME) is self:
            window.remove_dock_widget(self)
