"""From what the viewer shows to a region of the grid."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio, symbol
from napari_scfnet.widgets.layers.conversion import shown_matrix, shown_unit

PIXEL_REACH = 0.499  # from its centre; an end that only touches a pixel does not take it in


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
        matrix = shown_matrix(grid)
        indices: dict[str, int | slice] = {}
        for row, axis in enumerate(grid.axes[:-2]):
            position = self._in_grid_units(grid, axis, self.point.get(axis, 0))
            origin = matrix[row, -1]
            spacing = matrix[row, row]
            nearest = np.round((position - origin) / spacing)
            indices[axis] = int(np.clip(nearest, 0, grid.sizes[axis] - 1))
        return indices

    def area(self, grid: Stack) -> dict[str, int | slice]:
        """The slices of Y and X that hold all pixels within the ends."""
        y_ends = [self._in_grid_units(grid, "Y", end) for end in self.ends["Y"]]
        x_ends = [self._in_grid_units(grid, "X", end) for end in self.ends["X"]]
        world_corners = np.transpose(list(itertools.product(y_ends, x_ends, [1])))
        plane_to_world = shown_matrix(grid)[-3:, -3:]
        corners = np.linalg.solve(plane_to_world, world_corners)
        slices: dict[str, int | slice] = {}
        for axis, positions in zip("YX", corners[:2], strict=True):
            first = int(np.ceil(positions.min() - PIXEL_REACH))
            last = int(np.floor(positions.max() + PIXEL_REACH))
            start = max(first, 0)
            stop = min(last + 1, grid.sizes[axis])
            if start >= stop:
                raise ValueError("That area lies outside the image.")
            slices[axis] = slice(start, stop)
        return slices

    def _in_grid_units(self, grid: Stack, axis: str, value: float) -> float:
        return value * ratio(self.units.get(axis), shown_unit(grid, axis))


def current_view(viewer: Any, axes: str) -> WorldRegion:
    """`axes` names the viewer's last dimensions."""
    camera = viewer.scene.camera
    ends = {}
    for axis, centre, pixels in zip("YX", camera.center[-2:], viewer.canvas.size, strict=True):
        reach = pixels / camera.zoom / 2
        ends[axis] = (centre - reach, centre + reach)
    point = _by_last_axes(axes, viewer.dims.point)
    symbols = [symbol(unit) for unit in viewer.dims.units or ()]
    return WorldRegion(point, ends, _by_last_axes(axes, symbols))


def shows_planes(viewer: Any, axes: str) -> bool:
    """Whether Y and X are on screen, and not a side view or a volume."""
    shown = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
    wanted = [axes.index(axis) - len(axes) for axis in "YX"]
    return shown == wanted


def rectangle(viewer: Any) -> WorldRegion:
    """The bounds of the selected shape in the topmost Shapes layer, or else of its last one."""
    drawn = [layer for layer in viewer.layers if isinstance(layer, Shapes) and layer.nshapes]
    if not drawn:
        raise ValueError("Add a Shapes layer and draw a rectangle first.")
    layer = drawn[-1]
    shape = layer.data[max(layer.selected_data, default=-1)]
    corners = np.array([layer.data_to_world(corner)[-2:] for corner in shape])
    ends = {}
    for axis, positions in zip("YX", corners.T, strict=True):
        ends[axis] = (positions.min(), positions.max())
    symbols = [symbol(unit) for unit in layer.units]
    return WorldRegion({}, ends, _by_last_axes("YX", symbols))


def _by_last_axes(axes: str, values: Sequence[Any]) -> dict[str, Any]:
    """Letters and values, matched from the end as napari matches a layer to the viewer."""
    return dict(zip(reversed(axes), reversed(values), strict=False))
