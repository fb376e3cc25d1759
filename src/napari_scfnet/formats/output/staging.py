"""Compute a Stack and its pyramid into zarr arrays, tile by tile, so that a run can go on later."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr
from zarr.codecs import BloscCodec
from zarr.storage import LocalStore

from napari_scfnet.core.errors import UnsharedFolderError
from napari_scfnet.core.lazy import Box, Lazy, Wrapped, blocks, count_blocks, divide_up, transposed
from napari_scfnet.core.parallel import on_cluster_or_threads
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import TILE, even_side, tile_shape
from napari_scfnet.formats.registry import Writer

CHUNK = 512  # also the largest side of the pyramid's top
HALVINGS = 2  # that one task does, while its tile is still in memory


@dataclass(frozen=True)
class TileWriter:
    """Writes each tile of `source`, halved as often as each key says, to those zarr arrays."""

    source: Lazy
    block: tuple[int, ...]
    targets: dict[int, zarr.Array]

    @property
    def tile_count(self) -> int:
        return count_blocks(self.source.shape, self.block)

    def __call__(self, numbered_tile: tuple[int, Box]) -> str | None:
        """Returns the name of a file that now holds some of the tile; zeros need no file."""
        _, box = numbered_tile
        values = self.source.read(box)
        last = max(self.targets)
        for halvings in range(last + 1):
            if halvings:
                values = halve(values)
            top = box[-2].start >> halvings
            left = box[-1].start >> halvings
            height, width = values.shape[-2:]
            place = (*box[:-2], slice(top, top + height), slice(left, left + width))
            if halvings in self.targets:
                self.targets[halvings][place] = values
            if halvings == min(self.targets):
                written = _file_of(self.targets[halvings], place, values)
        return written

    def check_arrived(self, file: str | None) -> None:
        """Zarr would read a tile that went to a worker's own disk as zeros."""
        if file is not None and not Path(file).exists():
            raise UnsharedFolderError(
                f"A worker wrote {file}, but that file is not on this machine."
            )


def _file_of(array: zarr.Array, place: Box, values: np.ndarray) -> str | None:
    """The chunk or shard that holds the first value other than zero."""
    is_set = values != 0
    if not is_set.any():
        return None
    offsets = np.unravel_index(is_set.argmax(), values.shape)
    starts = [part.start for part in place]
    indices = np.add(starts, offsets) // (array.shards or array.chunks)
    key = array.metadata.encode_chunk_key(tuple(indices.tolist()))
    return str(cast(LocalStore, array.store).root / key)


def planar_axes(stack: Stack) -> str:
    """The axes as zarr stores them: RGB in the place of channels."""
    return "".join(axis for axis in "TCSZYX" if axis in stack.axes)


def task_shape(stack: Stack) -> tuple[int, ...]:
    """What one task writes, along `planar_axes`: whole chunks, and no sliver at the far edge."""
    longest = divide_up(stack.tile, CHUNK) * CHUNK
    tile = dict(zip(stack.axes, tile_shape(stack.sizes, longest), strict=True))
    tile["Y"] = tile["X"] = even_side(max(stack.sizes["Y"], stack.sizes["X"]), longest, CHUNK)
    return tuple(tile[axis] for axis in planar_axes(stack))


def stage(stack: Stack, folder: Path, done: Path, writer: Writer, progress: Progress) -> Stack:
    """Write the arrays 0, 1, ... into `folder`, and return the Stack that reads from them.

    `done` holds a byte for each tile, set once it is written; those tiles are skipped.
    """
    arrays, tile_writers = _prepare(stack, folder, writer.zarr_format or 3, writer.has_pyramid)
    _write_tiles(tile_writers, done, stack.array.phase or Phase.WRITING, progress)
    for torn in folder.rglob("*.partial"):  # left by a process that was killed while writing
        torn.unlink()
    order = [planar_axes(stack).index(axis) for axis in stack.axes]
    full_size, *smaller = (transposed(Wrapped(array), order) for array in arrays)
    levels = [
        stack.level(array, dict.fromkeys("YX", 2**halvings))
        for halvings, array in enumerate(smaller, 1)
    ]
    return replace(stack, array=full_size, levels=tuple(levels))


def _write_tiles(writers: list[TileWriter], done: Path, phase: Phase, progress: Progress) -> None:
    total = sum(writer.tile_count for writer in writers)
    done.touch()
    was_written = done.read_bytes().ljust(total, b"\0")
    count = sum(was_written)

    def tick(doing: Phase) -> None:
        progress(doing, count, total)

    first_number = 0
    with done.open("r+b", buffering=0) as log:
        for writer in writers:
            tiles = enumerate(blocks(writer.source.shape, writer.block), first_number)
            missing = ((number, box) for number, box in tiles if not was_written[number])
            for (number, _), file in on_cluster_or_threads(writer, missing, tick, phase):
                writer.check_arrived(file)
                log.seek(number)
                log.write(b"\1")
                count += 1
            first_number += writer.tile_count
    tick(phase)


def halve(values: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 pixels of the last two axes; an odd edge is repeated."""
    odd = [(0, 0)] * (values.ndim - 2) + [(0, n % 2) for n in values.shape[-2:]]
    even = np.pad(values, odd, "edge") if any(after for _, after in odd) else values
    wide = np.result_type(values.dtype, np.float32)
    rows = np.add(even[..., ::2, :], even[..., 1::2, :], dtype=wide)
    mean = (rows[..., ::2] + rows[..., 1::2]) / 4
    return np.asarray(mean if values.dtype.kind == "f" else np.rint(mean), values.dtype)


def _prepare(
    stack: Stack, folder: Path, zarr_format: int, has_pyramid: bool
) -> tuple[list[zarr.Array], list[TileWriter]]:
    """The arrays of all levels, and their writers. Each reads the last level of the one before."""
    axes = planar_axes(stack)
    order = [stack.axes.index(axis) for axis in axes]
    source = transposed(stack.array, order)
    top_level = 0
    if has_pyramid:
        top_level = max(0, math.ceil(math.log2(max(source.shape[-2:]) / CHUNK)))
    *planes, side, _ = task_shape(stack)

    arrays: list[zarr.Array] = []
    writers = []
    for source_level in range(0, max(top_level, 1), HALVINGS):
        fewest_halvings = 1 if source_level else 0
        most_halvings = min(HALVINGS, top_level - source_level)
        targets = {}
        for halvings in range(fewest_halvings, most_halvings + 1):
            plane = [divide_up(size, 2**halvings) for size in source.shape[-2:]]
            shape = (*source.shape[:-2], *plane)
            path = folder / str(source_level + halvings)
            targets[halvings] = _array(
                path, shape, stack.dtype, tuple(planes), side >> halvings, axes, zarr_format
            )
        writers.append(TileWriter(source, (*planes, side, side), targets))
        arrays += targets.values()
        source = Wrapped(arrays[-1])
        side = TILE
    return arrays, writers


def _array(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype,
    planes: tuple[int, ...],
    side: int,
    axes: str,
    zarr_format: Any,
) -> zarr.Array:
    """An array in which a task's block is a whole shard, or whole chunks: no two share a file."""
    if (path / "zarr.json").exists() or (path / ".zarray").exists():
        return zarr.open_array(path, mode="r+")
    chunk = [min(n, math.gcd(side, CHUNK)) for n in shape[-2:]]
    shard = [min(side, divide_up(n, c) * c) for n, c in zip(shape[-2:], chunk, strict=True)]
    options: dict[str, Any] = {
        "shards": (*planes, *shard),
        "dimension_names": list(axes.replace("S", "C").lower()),
        "compressors": BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
    }
    if zarr_format == 2:
        options = {
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
            "compressors": {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1},
        }
    chunks = (*[1] * len(planes), *chunk)
    return zarr.create_array(
        path,
        shape=shape,
        dtype=dtype,
        chunks=chunks,
        zarr_format=zarr_format,
        overwrite=True,
        **options,
    )
