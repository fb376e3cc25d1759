"""A source as seen on another grid, computed region by region."""

import math

import numpy as np

from napari_scfnet.align.grids import corners, corners_of_shape, volume
from napari_scfnet.core.lazy import Box, Lazy, at_end, extent, span
from napari_scfnet.core.stack import Stack

MOST_VOXELS = 2**23  # read from the source at once
FEATHER = (8, 24)  # the fewest and most pixels over which a source fades out at its edge


class Resampled(Lazy):
    """Linear interpolation of `source`, as float TZYXS; past its edge, the edge's value.

    `matrices` maps the grid's ZYX indices to the source's, once or for each time point.
    """

    def __init__(self, source: Stack, grid: Stack, matrices: np.ndarray) -> None:
        times = max(source.sizes.get("T", 1), len(matrices))
        depth = volume(grid)[0] if volume(source)[0] > 1 else 1
        samples = [source.sizes["S"]] if "S" in source.axes else []
        shape = (times, depth, *volume(grid)[1:], *samples)
        super().__init__(shape, np.result_type(source.dtype, np.float32))
        self.source = source
        self.matrices = matrices

    def read(self, box: Box) -> np.ndarray:
        frames = [
            self._frame(time, _matrix_for_box(self.matrices, time, box), extent(box)[1:4])
            for time in span(box[0])
        ]
        return np.stack(frames)[at_end(*box[4:])]

    def _frame(self, time: int, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        linear = matrix[:3, :3]
        # Where the source is finer than the grid, a wider kernel skips no small spot.
        step = np.linalg.norm(linear * (np.array(shape) > 1), axis=1)
        width = np.where(step > 1.2, step, 1)
        reach = matrix[:3] @ corners_of_shape(shape)
        last = volume(self.source) - 1
        starts = np.clip(np.floor(reach.min(1) - width + 1), 0, last).astype(int)
        stops = np.clip(np.ceil(reach.max(1) + width - 1), 0, last).astype(int) + 1
        if math.prod(stops - starts) > MOST_VOXELS and max(shape) > 1:
            return self._in_halves(time, matrix, shape)

        space = [slice(int(start), int(stop), 1) for start, stop in zip(starts, stops, strict=True)]
        values = self.source.cut("TZYX", (slice(time, time + 1, 1), *space))[0].astype(self.dtype)
        offset = matrix[:3, 3] - starts
        skew = abs(linear - np.diag(linear.diagonal())).max()
        is_upright = skew * max(self.shape) < 1e-3
        if not is_upright:
            return _interpolate_obliquely(values, linear, offset, shape, width)
        for axis in range(3):
            places = offset[axis] + linear[axis, axis] * np.arange(shape[axis])
            values = _interpolate_along(values, axis, places, width[axis])
        return values

    def _in_halves(self, time: int, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        axis = int(np.argmax(shape))
        middle = shape[axis] // 2
        from_middle = matrix.copy()
        from_middle[:, 3] += middle * matrix[:, axis]

        def half(start: np.ndarray, length: int) -> np.ndarray:
            return self._frame(time, start, (*shape[:axis], length, *shape[axis + 1 :]))

        return np.concatenate([half(matrix, middle), half(from_middle, shape[axis] - middle)], axis)


class Coverage(Lazy):
    """TZYX weights: 1 inside a source's field and 0 outside, with a soft edge in the plane."""

    def __init__(self, resampled: Resampled, grid: Stack) -> None:
        super().__init__(resampled.shape[:4], np.float32)
        self.matrices = resampled.matrices
        self.sizes = volume(resampled.source)
        self.corners = corners(grid)

    def read(self, box: Box) -> np.ndarray:
        weights = np.ones(extent(box), self.dtype)
        indices = np.ogrid[box[1:]]
        for frame, time in zip(weights, span(box[0]), strict=True):
            for face, feather in self.edges(time):
                terms = zip(face[:3], indices, strict=True)
                inside = face[3] + sum(slope * index for slope, index in terms if slope)
                if np.min(inside) < feather:
                    ramp = np.clip(inside / feather, 0, 1).astype(self.dtype)
                    frame *= ramp * ramp * (3 - 2 * ramp)
        return weights

    def edges(self, time: int) -> list[tuple[np.ndarray, float]]:
        """The faces of the field that cut the grid: the depth inside each, and its feather."""
        matrix = self.matrices[time % len(self.matrices)]
        constant = np.array([0, 0, 0, 1.0])
        first_axis = 0 if self.sizes[0] > 1 else 1  # a plane serves every Z
        found = []
        for axis in range(first_axis, 3):
            row = matrix[axis]
            size = self.sizes[axis]
            slope = float(np.hypot(*row[1:3]))  # source pixels per pixel of the grid's plane
            near_face = row + 0.5 * constant
            far_face = (size - 0.5) * constant - row
            for face in (near_face, far_face):
                beyond = -(face @ self.corners).min()
                if beyond > slope + 1e-6:  # more than one pixel of the grid is left out
                    feather = np.clip(2 * beyond, slope * FEATHER[0], slope * FEATHER[1])
                    feather = max(min(feather, size / 6), 1e-6)
                    found.append((face + 1e-6 * constant, feather))
        return found


def resample(source: Stack, grid: Stack, matrices: np.ndarray) -> tuple[Stack, Stack | None]:
    """The source on the grid, and its coverage unless it covers all of it."""
    pixels = Resampled(source, grid, matrices)
    coverage = Coverage(pixels, grid)
    on_grid = Stack(pixels, "TZYXS"[: pixels.ndim])
    if any(coverage.edges(time) for time in range(len(matrices))):
        return on_grid, Stack(coverage, "TZYX")
    return on_grid, None


def _matrix_for_box(matrices: np.ndarray, time: int, box: Box) -> np.ndarray:
    """The matrix for indices that count from the start of `box`, in its steps."""
    inner = np.diag([*(part.step for part in box[1:4]), 1.0])
    inner[:3, 3] = [part.start for part in box[1:4]]
    return matrices[time % len(matrices)] @ inner


def _interpolate_along(
    values: np.ndarray, axis: int, places: np.ndarray, width: float
) -> np.ndarray:
    """Interpolate along one axis with a triangle of half-width `width`."""
    taps = np.floor(places - width + 1).astype(int) + np.arange(math.ceil(2 * width))[:, None]
    weights = np.maximum(0, 1 - abs(taps - places) / width)
    weights = (weights / weights.sum(0)).astype(values.dtype)
    total = None
    for tap, weight in zip(taps, weights, strict=True):
        if weight.max() > 1e-6:
            term = values.take(tap, axis, mode="clip")
            term *= weight.reshape(-1, *[1] * (values.ndim - axis - 1))
            total = term if total is None else np.add(total, term, out=total)
    return np.asarray(total)


def _interpolate_obliquely(
    values: np.ndarray,
    linear: np.ndarray,
    offset: np.ndarray,
    shape: tuple[int, ...],
    width: np.ndarray,
) -> np.ndarray:
    from scipy import ndimage

    if values.ndim == 4:
        samples = np.moveaxis(values, -1, 0)
        return np.stack(
            [_interpolate_obliquely(sample, linear, offset, shape, width) for sample in samples], -1
        )
    for axis in np.flatnonzero(width > 1):
        values = _interpolate_along(values, int(axis), np.arange(values.shape[axis]), width[axis])
    is_plane = len(values) == shape[0] == 1  # it takes half the time of a one-plane volume
    axes = slice(1 if is_plane else 0, None)
    moved = ndimage.affine_transform(
        values[0] if is_plane else values,
        linear[axes, axes],
        offset[axes],
        shape[axes],
        order=1,
        mode="nearest",
    )
    return np.reshape(moved, shape)
