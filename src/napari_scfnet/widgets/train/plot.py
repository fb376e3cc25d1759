"""The live plot of the losses."""

import numpy as np
import qtpy  # noqa: F401  (first, so that pyqtgraph uses the same Qt binding)

import pyqtgraph  # isort: skip

COLORS = {"training": "#56b4e9", "held out": "#e69f00"}


class LossPlot(pyqtgraph.PlotWidget):
    def __init__(self) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setFixedHeight(130)
        self.setToolTip("The error against the training step. The held-out one should fall.")
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.addLegend(offset=(-4, 1), colCount=2)
        self.setLabels(left="error", bottom="step")
        self.curves = [
            self.plot(name=name, pen=pyqtgraph.mkPen(color, width=2))
            for name, color in COLORS.items()
        ]

    def show_losses(self, *histories: list[list[float]]) -> None:
        """One history for each curve: pairs of a step and its loss."""
        for curve, points in zip(self.curves, histories, strict=True):
            steps, values = np.reshape(points, (-1, 2)).T
            curve.setData(steps, values)
        losses = [loss for points in histories for _, loss in points]
        room_for_legend = 0.6 * np.ptp(losses)
        self.setYRange(min(losses), max(losses) + room_for_legend)
