"""Where a mask has labels, and which of its zeros are known to be background."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from napari_scfnet.align.grids import pixel_map
from napari_scfnet.core.lazy import Box, Converted, divide_up, extent, plane_blocks
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene, Source

READ = 2048  # pixels a side, at once
CELL = 16  # pixels a side, for which one labelled pixel stands
MOST_PLACES = 2**16
NEAR = 5  # pixels from a label
FIELDS = 8  # along each side of a plane
ACROSS = 0.6  # the share of those with labels, from which the labels reach across the plane


class Mask:
    """Labels on a scene's grid, as yes or no."""

    def __init__(self, labels: Stack, scene: Scene) -> None:
        if labels.sizes.get("C", 1) > 1:
            raise ValueError(f"The labels are {labels.size_text}. Give a single channel of them.")
        self.shape = scene.shape
        self._source = Source(labels, scene.grid, pixel_map(scene.grid, labels)[None])
        self.places = np.empty((0, 4), int)  # TZYX of some labelled pixels
        self._whole_planes: set[tuple[int, ...]] = set()

    def read(self, box: Box) -> np.ndarray:
        """The labels in a TZYX box."""
        values, coverage = self._source.read(box)
        is_labelled = values > 0.5
        if is_labelled.ndim == 5:
            is_labelled = is_labelled.max(-1)
        if coverage is not None:
            is_labelled = is_labelled & (coverage > 0)
        return np.broadcast_to(is_labelled, extent(box))

    def scan(self, progress: Progress) -> None:
        """Read all of it once, for its `places` and the planes that it reaches across."""
        boxes = plane_blocks(self.shape, READ)
        most = max(FIELDS**2, MOST_PLACES // len(boxes))
        found = gather(lambda box: self._scan(box, most), boxes, Phase.READING, progress)
        self.places = np.concatenate([places for places, _ in found])
        reached = defaultdict(set)
        for _, fields in found:
            for *plane_index, row, column in fields.tolist():
                reached[tuple(plane_index)].add((row, column))
        count = math.prod(min(FIELDS, divide_up(side, CELL)) for side in self.shape[2:])
        self._whole_planes = {
            plane for plane, fields in reached.items() if _is_across(fields, count)
        }

    def known(self, box: Box, labels: np.ndarray) -> np.ndarray:
        """Of the (Y, X) labels of the one plane in a box: where they are meant as they are."""
        if (box[0].start, box[1].start) in self._whole_planes:
            return np.ones_like(labels)
        return np.asarray(ndimage.maximum_filter(labels, 2 * NEAR + 1))

    def _scan(self, box: Box, most: int) -> tuple[np.ndarray, np.ndarray]:
        places = _one_per_cell(self.read(box)) + [part.start for part in box]
        fields = places * [1, 1, FIELDS, FIELDS] // [1, 1, *self.shape[2:]]
        chosen = np.sort(np.random.default_rng(0).permutation(len(places))[:most])
        return places[chosen], np.unique(fields, axis=0)


def mask_of(labels: Any, scene: Scene) -> Mask:
    """All that is not 0."""
    grid = scene.grid
    stack = placed(labels, grid)
    is_bare = not (isinstance(labels, Stack) or stack.scale)
    if is_bare and _squeezed(stack.shape) != _squeezed(grid.shape):
        raise ValueError(f"A mask has the shape {stack.shape}, and its image {grid.shape}.")
    if any(grid.sizes.get(axis, 1) > 1 == stack.sizes.get(axis, 1) for axis in "TZ"):
        raise ValueError(
            f"A mask is {stack.size_text}, and its image {grid.size_text}. Give the mask all of "
            "the planes; those without labels count as unknown."
        )
    return Mask(chosen(stack, _is_label, "the mask"), scene)


def placed(labels: Any, grid: Stack) -> Stack:
    """A Stack says where it lies. An array in the fused image's shape takes its geometry."""
    if isinstance(labels, Stack):
        return labels
    stack = Stack(labels)
    if stack.shape == grid.shape and not stack.scale:
        return replace(grid, array=stack.array, channels=[])
    return stack


def chosen(labels: Stack, rule: Callable[[np.ndarray], np.ndarray], name: str) -> Stack:
    """1 where `rule` holds for the labels and else 0, which can be resampled."""
    return replace(labels, array=Converted(labels.array, rule, np.uint8), name=name, levels=())


def regions(mask: Mask, side: int) -> Iterator[Box]:
    """The one-plane boxes of a regular grid in which a scanned mask has labels."""
    corners = np.unique(mask.places // [1, 1, side, side], axis=0) * [1, 1, side, side]
    for corner in corners:
        ends = np.minimum(corner + np.array([1, 1, side, side]), mask.shape)
        yield tuple(map(slice, corner.tolist(), ends.tolist(), [1] * 4))


def _is_label(values: np.ndarray) -> np.ndarray:
    return (values > 0) | (values < 0)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > 1]


def _one_per_cell(labels: np.ndarray) -> np.ndarray:
    """TZYX of a labelled pixel in each cell that has any."""
    if not labels.any():
        return np.empty((0, 4), int)
    padded = np.pad(labels, [(0, 0), (0, 0), *((0, -side % CELL) for side in labels.shape[2:])])
    times, depth, rows, _ = padded.shape
    cells = padded.reshape(times, depth, rows // CELL, CELL, -1, CELL).swapaxes(3, 4)
    cells = cells.reshape(*cells.shape[:4], -1)
    places = np.argwhere(cells.any(-1))
    within = np.column_stack(divmod(cells[tuple(places.T)].argmax(-1), CELL))
    places[:, 2:] = CELL * places[:, 2:] + within
    return places


def _is_across(fields: set[tuple[int, int]], count: int) -> bool:
    quarters = {(2 * row // FIELDS, 2 * column // FIELDS) for row, column in fields}
    return len(quarters) == 4 and len(fields) >= ACROSS * count
