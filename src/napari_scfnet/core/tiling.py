"""How an array is cut into tiles, and computed tile by tile."""

from __future__ import annotations

import math
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from napari_scfnet.core.lazy import Box, Lazy, blocks, count_blocks, divide_up, fitting_block
from napari_scfnet.core.parallel import FEW_PIXELS, free_workers, gather
from napari_scfnet.core.progress import Phase, Progress

if TYPE_CHECKING:
    import dask.array as da

TILE = 2048
SHORTEST_CUT = 512  # a side of no more pixels is not cut to keep more cores busy
IDLE = 0.15  # the share of their time that workers may wait for the last tiles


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
    sizes = dict(zip(axes, array.shape, strict=True))
    pixels = math.prod(sizes.values()) // sizes.get("S", 1)
    tile = _even_tile(sizes, side, free_workers() if pixels > FEW_PIXELS else 1)
    values = np.empty(array.shape, array.dtype)

    def fill(box: Box) -> None:
        array.read_into(box, values[box])

    gather(fill, list(blocks(array.shape, tile)), phase, progress, pixels)
    return values


def even_side(size: int, side: int, step: int) -> int:
    """The least multiple of `step` that cuts `size` into no more tiles than `side` does."""
    return step * divide_up(size, step * divide_up(size, side))


def _even_tile(sizes: Mapping[str, int], side: int, workers: int) -> tuple[int, ...]:
    """Equal tiles, so many that all the workers finish together."""
    shape = list(sizes.values())
    tile = dict(zip(sizes, tile_shape(sizes, side), strict=True))
    tile["X"] = even_side(sizes["X"], side + side // 4, 1)  # fewer tiles overlap less
    tile["Y"] = even_side(sizes["Y"], side**2 // max(side, tile["X"]), 1)

    def idle_share() -> float:
        count = count_blocks(shape, list(tile.values()))
        return 1 - count / (workers * divide_up(count, workers))

    while idle_share() > IDLE and max(tile["Y"], tile["X"]) > SHORTEST_CUT:
        axis = max("YX", key=tile.__getitem__)
        cuts = divide_up(sizes[axis], tile[axis])
        tile[axis] = min(divide_up(sizes[axis], cuts + 1), tile[axis] - 1)
    return tuple(tile.values())
