"""The window that shows the methods side by side, with their scores."""

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDialog, QLabel, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_scfnet.quality.picture import side_by_side

if TYPE_CHECKING:
    from napari_scfnet.quality.comparison import Comparison

WIDTH, ROW_HEIGHT = 1040, 24


class ComparisonWindow(QDialog):
    def __init__(self, comparison: "Comparison", parent: QWidget) -> None:
        from napari_scfnet.quality.comparison import MEANINGS

        super().__init__(parent)
        self.setWindowTitle("The current view by each method")
        pixmap, picture = QPixmap(), QLabel()
        pixmap.loadFromData(
            side_by_side([list(comparison.results.items())], side=WIDTH // len(comparison) - 8)
        )
        picture.setPixmap(pixmap)
        picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
        table = self.table = QTableWidget(len(MEANINGS), len(comparison) + 1)
        table.setHorizontalHeaderLabels([*comparison, "What it means"])
        table.setVerticalHeaderLabels(list(MEANINGS))
        for row, (key, meaning) in enumerate(MEANINGS.items()):
            cells = [*(f"{scores[key]:.2f}" for scores in comparison.values()), meaning]
            for column, cell in enumerate(cells):
                table.setItem(row, column, QTableWidgetItem(cell))
            table.setRowHeight(row, ROW_HEIGHT)
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.setToolTip("Scores mislead at times, so trust the pictures first.")
        table.resizeColumnsToContents()
        table.horizontalHeader().setStretchLastSection(True)  # type: ignore[union-attr]
        layout = QVBoxLayout(self)
        layout.addWidget(picture)
        layout.addWidget(table)
        self.resize(WIDTH, pixmap.height() + ROW_HEIGHT * (len(MEANINGS) + 3))
