"""The window that shows the methods side by side, with their scores."""

import math
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDialog, QLabel, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_scfnet.quality.picture import side_by_side

if TYPE_CHECKING:
    from napari_scfnet.quality.comparison import Comparison

WIDTH = 1200
TALLEST = 320  # of a picture
GAP = 8  # between the pictures
ROW_HEIGHT = 24


class ComparisonWindow(QDialog):
    def __init__(self, comparison: "Comparison", parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("The current view by each method")
        pixmap = _pictures(comparison)
        picture = QLabel()
        picture.setPixmap(pixmap)
        picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.table = _score_table(comparison)
        layout = QVBoxLayout(self)
        layout.addWidget(picture)
        layout.addWidget(self.table)
        table_height = ROW_HEIGHT * (self.table.rowCount() + 3)  # with its header and margins
        self.resize(WIDTH, pixmap.height() + table_height)


def _pictures(comparison: "Comparison") -> QPixmap:
    titled_results = list(comparison.results.items())
    height, width = titled_results[0][1].shape[:2]
    zoom = min((WIDTH // len(comparison) - GAP) / width, TALLEST / height)
    side = round(zoom * max(height, width))
    pixmap = QPixmap()
    pixmap.loadFromData(side_by_side([titled_results], side=side))
    return pixmap


def _score_table(comparison: "Comparison") -> QTableWidget:
    from napari_scfnet.quality.comparison import MEANINGS

    table = QTableWidget(len(MEANINGS), len(comparison) + 1)
    table.setHorizontalHeaderLabels([*comparison, "What it means"])
    table.setVerticalHeaderLabels(list(MEANINGS))
    for row, (name, meaning) in enumerate(MEANINGS.items()):
        cells = [_figure(scores[name]) for scores in comparison.values()]
        cells.append(meaning)
        for column, cell in enumerate(cells):
            table.setItem(row, column, QTableWidgetItem(cell))
        table.setRowHeight(row, ROW_HEIGHT)
    table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    table.setToolTip("Scores mislead at times, so trust the pictures first.")
    table.resizeColumnsToContents()
    table.horizontalHeader().setStretchLastSection(True)  # type: ignore[union-attr]
    return table


def _figure(score: float) -> str:
    return "none" if math.isnan(score) else f"{score:.2f}"
