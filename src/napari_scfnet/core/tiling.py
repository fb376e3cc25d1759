"""How an array is cut into tiles, and computed tile by tile."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from napari_scfnet.core.lazy import Box, Lazy, blocks, count_blocks, divide_up, fitting_block
from napari_scfnet.core.parallel import WORKERS, gather
from napari_scfnet.core.progress import Phase, Progress

if TYPE_CHECKING:
    import dask.array as da

TILE = 2048
FEWEST_ROWS = 256  # a tile of no more than these is not split to keep more cores busy


def tile_shape(sizes: Mapping[str, int], side: int | None = None) -> tuple[int, ...]:
    """The shape of a tile of an image. Small planes share one, up to a quarter of its area."""
    side = side or TILE
    height = min(sizes["Y"], side)
    width = min(sizes["X"], side)
    planes = side**2 // (4 * height * width)
    times, depth = fitting_block([sizes.get("T", 1), sizes.get("Z", 1)], planes)
    tile = {"T": times, "C": 1, "Z": depth, "Y": height, "X": width, "S": sizes.get("S", 1)}
    return tuple(tile[axis] for axis in sizes)


def as_dask(array: Lazy, axes: str, side: int) -> da.Array:
    """A dask array with one task per tile."""
    import dask.array as da

    chunks = tile_shape(dict(zip(axes, array.shape, strict=True)), side)
    meta = np.empty((0,) * array.ndim, array.dtype)
    name = f"scfnet-{uuid.uuid4().hex}"  # napari caches by name
    return da.from_array(array, chunks, name=name, fancy=False, meta=meta)


def as_numpy(array: Lazy, axes: str, side: int, phase: Phase, progress: Progress) -> np.ndarray:
    """All the values, computed on this machine's cores."""
    tile = list(tile_shape(dict(zip(axes, array.shape, strict=True)), side))
    rows = axes.index("Y")
    while count_blocks(array.shape, tile) < WORKERS and tile[rows] > FEWEST_ROWS:
        tile[rows] = divide_up(tile[rows], 2)
    values = np.empty(array.shape, array.dtype)

    def fill(box: Box) -> None:
        values[box] = array.read(box)

    gather(fill, list(blocks(array.shape, tile)), phase, progress)
    return values
