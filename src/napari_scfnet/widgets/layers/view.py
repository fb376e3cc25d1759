"""From what the viewer shows to a region of the grid."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio, symbol
from napari_scfnet.widgets.layers.conversion import shown_matrix, shown_unit


@dataclass(frozen=True)
class WorldRegion:
    """World coordinates by axis letter: the sliders' point, and the two ends of Y and X."""

    point: dict[str, float]
    ends: dict[str, tuple[float, float]]
    units: dict[str, str | None]

    def region(self, grid: Stack) -> dict[str, int | slice]:
        return self.plane(grid) | self.area(grid)

    def plane(self, grid: Stack) -> dict[str, int | slice]:
        """The indices of T and Z; off the grid, the nearest."""
        matrix, picks = shown_matrix(grid), {}
        for row, axis in enumerate(grid.axes[:-2]):
            along = self._in(grid, axis, self.point.get(axis, 0))
            index = (along - matrix[row, -1]) / matrix[row, row]
            picks[axis] = int(np.clip(np.round(index), 0, grid.sizes[axis] - 1))
        return dict(picks)

    def area(self, grid: Stack) -> dict[str, int | slice]:
        """The slices of Y and X that hold all pixels within the ends."""
        ends = ([self._in(grid, axis, end) for end in self.ends[axis]] for axis in "YX")
        corners = np.linalg.solve(
            shown_matrix(grid)[-3:, -3:], np.transpose([*itertools.product(*ends, [1])])
        )
        area: dict[str, int | slice] = {}
        for axis, along in zip("YX", corners, strict=False):
            start = max(0, int(np.ceil(along.min() - 0.499)))
            stop = min(grid.sizes[axis], int(np.floor(along.max() + 1.499)))
            if start >= stop:
                raise ValueError("That area lies outside the image.")
            area[axis] = slice(start, stop)
        return area

    def _in(self, grid: Stack, axis: str, value: float) -> float:
        return value * ratio(self.units.get(axis), shown_unit(grid, axis))


def current_view(viewer: Any, axes: str) -> WorldRegion:
    """`axes` names the viewer's last dimensions."""
    camera, dims = viewer.scene.camera, viewer.dims
    reach = np.array(viewer.canvas.size) / camera.zoom / 2
    ends = {a: (c - r, c + r) for a, c, r in zip("YX", camera.center[-2:], reach, strict=True)}
    units = dict(zip(reversed(axes), map(symbol, reversed(dims.units or ())), strict=False))
    return WorldRegion(dict(zip(reversed(axes), reversed(dims.point), strict=False)), ends, units)


def shows_planes(viewer: Any, axes: str) -> bool:
    """Whether Y and X are on screen, and not a side view or a volume."""
    shown = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
    return len(shown) == 2 and shown == [axes.index(axis) - len(axes) for axis in "YX"]


def rectangle(viewer: Any) -> WorldRegion:
    """The bounds of the selected shape in the topmost Shapes layer, or else of its last one."""
    layer = next(
        (la for la in reversed(viewer.layers) if isinstance(la, Shapes) and la.nshapes), None
    )
    if layer is None:
        raise ValueError("Add a Shapes layer and draw a rectangle first.")
    corners = np.array(
        [layer.data_to_world(c)[-2:] for c in layer.data[max(layer.selected_data, default=-1)]]
    )
    ends = {axis: (along.min(), along.max()) for axis, along in zip("YX", corners.T, strict=True)}
    return WorldRegion({}, ends, dict(zip("YX", map(symbol, layer.units[-2:]), strict=True)))
