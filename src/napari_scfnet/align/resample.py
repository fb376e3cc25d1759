"""A source as seen on another grid, computed region by region."""

import itertools
import math
from dataclasses import replace

import numpy as np

from napari_scfnet.align.grids import corners, volume
from napari_scfnet.core.lazy import Box, Lazy, at_end, extent, span
from napari_scfnet.core.stack import Stack

MOST_VOXELS = 2**23  # read from the source at once
FEATHER = 8, 24  # pixels over which a source fades out at the edge of its field


class Resampled(Lazy):
    """Linear interpolation of `source`, as float TZYXS; past its edge, the edge's value.

    `matrices` maps the grid's ZYX indices to the source's, once or for each time point.
    """

    def __init__(self, source: Stack, grid: Stack, matrices: np.ndarray) -> None:
        times = max(source.sizes.get("T", 1), len(matrices))
        depth = volume(grid)[0] if volume(source)[0] > 1 else 1
        samples = [source.sizes["S"]] if "S" in source.axes else []
        super().__init__(
            (times, depth, *volume(grid)[1:], *samples), np.result_type(source.dtype, "f4")
        )
        self.source, self.matrices = source, matrices

    def read(self, box: Box) -> np.ndarray:
        frames = [
            self._frame(time, _over(self.matrices, time, box), extent(box)[1:4])
            for time in span(box[0])
        ]
        return np.stack(frames)[at_end(*box[4:])]

    def _frame(self, time: int, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        # Where the source is finer than the grid, a wider kernel skips no small spot.
        width = np.maximum(1, np.linalg.norm(matrix[:3, :3] * (np.array(shape) > 1), axis=1))
        width = np.where(width > 1.2, width, 1)
        reach = matrix[:3] @ np.array([*itertools.product(*((0, n - 1) for n in shape), [1])]).T
        last = volume(self.source) - 1
        low = np.clip(np.floor(reach.min(1) - width + 1), 0, last).astype(int)
        high = np.clip(np.ceil(reach.max(1) + width - 1), 0, last).astype(int) + 1
        if math.prod(high - low) > MOST_VOXELS and max(shape) > 1:
            return self._in_halves(time, matrix, shape)
        box = tuple(
            slice(int(a), int(b), 1) for a, b in zip((time, *low), (time + 1, *high), strict=True)
        )
        values = self.source.cut("TZYX", box)[0].astype(self.dtype)
        linear, offset = matrix[:3, :3], matrix[:3, 3] - low
        if abs(linear - np.diag(linear.diagonal())).max() * max(self.shape) < 1e-3:
            for axis in range(3):
                places = offset[axis] + linear[axis, axis] * np.arange(shape[axis])
                values = _along(values, axis, places, width[axis])
            return values
        return _oblique(values, linear, offset, shape, width)

    def _in_halves(self, time: int, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        axis = int(np.argmax(shape))
        cut, later = shape[axis] // 2, matrix.copy()
        later[:, 3] += cut * matrix[:, axis]
        halves = [
            self._frame(time, start, (*shape[:axis], length, *shape[axis + 1 :]))
            for start, length in ((matrix, cut), (later, shape[axis] - cut))
        ]
        return np.concatenate(halves, axis)


class Coverage(Lazy):
    """TZYX weights: 1 inside a source's field and 0 outside, with a soft edge in the plane."""

    def __init__(self, resampled: Resampled, grid: Stack) -> None:
        super().__init__(resampled.shape[:4], np.float32)
        self.matrices, self.sizes = resampled.matrices, volume(resampled.source)
        self.corners = corners(grid)

    def read(self, box: Box) -> np.ndarray:
        weights = np.ones(extent(box), self.dtype)
        indices = np.ogrid[box[1:]]
        for frame, time in zip(weights, span(box[0]), strict=True):
            for face, feather in self.edges(time):
                inside = face[3] + sum(c * i for c, i in zip(face, indices, strict=False) if c)
                if np.min(inside) < feather:
                    ramp = np.clip(inside / feather, 0, 1).astype(self.dtype)
                    frame *= ramp * ramp * (3 - 2 * ramp)
        return weights

    def edges(self, time: int) -> list[tuple[np.ndarray, float]]:
        """The faces of the field that cut the grid: the depth inside each, and its feather."""
        matrix, one = self.matrices[time % len(self.matrices)], np.eye(4)[3]
        found = []
        for axis in range(0 if self.sizes[0] > 1 else 1, 3):
            row, size = matrix[axis], self.sizes[axis]
            slope = float(np.hypot(*row[1:3]))  # source pixels per pixel of the grid's plane
            for face in (row + 0.5 * one, (size - 0.5) * one - row):
                beyond = -(face @ self.corners).min()
                if beyond > slope + 1e-6:  # more than one pixel of the grid is left out
                    feather = min(np.clip(2 * beyond, *slope * np.array(FEATHER)), size / 6)
                    found.append((face + 1e-6 * one, max(feather, 1e-6)))
        return found


class Projected(Lazy):
    """The maximum, or for an inverted source the minimum, along one axis."""

    def __init__(self, parent: Lazy, axis: int, *, lowest: bool) -> None:
        super().__init__(parent.shape[:axis] + parent.shape[axis + 1 :], parent.dtype)
        self.parent = parent
        self.axis = axis
        self.keep = np.fmin if lowest else np.fmax
        self.derives_from(parent)
        self.identity = parent.identity and f"{parent.identity} {self.keep.__name__}"

    def read(self, box: Box) -> np.ndarray:
        step = max(1, MOST_VOXELS // math.prod(extent(box)))
        depth, best = self.parent.shape[self.axis], None
        for start in range(0, depth, step):
            planes = slice(start, min(start + step, depth), 1)
            slab = self.parent.read((*box[: self.axis], planes, *box[self.axis :]))
            extreme = self.keep.reduce(slab, self.axis)
            best = extreme if best is None else self.keep(best, extreme)
        return np.asarray(best)


def project(stack: Stack, *, lowest: bool) -> Stack:
    """Flatten a Stack along Z, if it has that axis."""
    if "Z" not in stack.axes:
        return stack
    array = Projected(stack.array, stack.axes.index("Z"), lowest=lowest)
    levels = tuple(project(level, lowest=lowest) for level in stack.levels)
    return replace(stack, array=array, axes=stack.axes.replace("Z", ""), uneven=(), levels=levels)


def resample(source: Stack, grid: Stack, matrices: np.ndarray) -> tuple[Stack, Stack | None]:
    """The source on the grid, and its coverage unless it covers all of it."""
    pixels = Resampled(source, grid, matrices)
    coverage = Coverage(pixels, grid)
    partial = any(coverage.edges(time) for time in range(len(matrices)))
    return Stack(pixels, "TZYXS"[: pixels.ndim]), Stack(coverage, "TZYX") if partial else None


def _over(matrices: np.ndarray, time: int, box: Box) -> np.ndarray:
    """The matrix for indices that count from the start of `box`, in its steps."""
    inner = np.diag([*(part.step for part in box[1:4]), 1.0])
    inner[:3, 3] = [part.start for part in box[1:4]]
    return matrices[time % len(matrices)] @ inner


def _along(values: np.ndarray, axis: int, places: np.ndarray, width: float) -> np.ndarray:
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


def _oblique(
    values: np.ndarray,
    linear: np.ndarray,
    offset: np.ndarray,
    shape: tuple[int, ...],
    width: np.ndarray,
) -> np.ndarray:
    from scipy import ndimage

    if values.ndim == 4:
        samples = np.moveaxis(values, -1, 0)
        return np.stack([_oblique(sample, linear, offset, shape, width) for sample in samples], -1)
    for axis in np.flatnonzero(width > 1):
        values = _along(values, int(axis), np.arange(values.shape[axis]), width[axis])
    flat = int(len(values) == shape[0] == 1)  # a plane takes half the time of a one-plane volume
    moved = ndimage.affine_transform(
        values[0] if flat else values,
        linear[flat:, flat:],
        offset[flat:],
        shape[flat:],
        order=1,
        mode="nearest",
    )
    return np.reshape(moved, shape)
