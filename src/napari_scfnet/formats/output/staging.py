"""Compute a Stack and its pyramid into zarr arrays, tile by tile, so that a run can go on later."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from napari_scfnet.core.lazy import Box, Lazy, View, Wrapped, blocks, count_blocks
from napari_scfnet.core.parallel import anywhere
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import TILE, Stack
from napari_scfnet.formats.registry import Writer

CHUNK = 512  # also the largest side of the pyramid's top
HALVINGS = 2  # that one task does, while its tile is still in memory


@dataclass(frozen=True)
class Sweep:
    """Writes each tile of `source`, halved as often as each key says, to those zarr arrays."""

    source: Lazy
    block: tuple[int, ...]
    targets: dict[int, zarr.Array]

    def __call__(self, job: tuple[int, Box]) -> None:
        box, values = job[1], self.source.read(job[1])
        for halvings in range(max(self.targets) + 1):
            values = halve(values) if halvings else values
            starts = [part.start >> halvings for part in box[-2:]]
            plane = (slice(s, s + n) for s, n in zip(starts, values.shape[-2:], strict=True))
            if halvings in self.targets:
                self.targets[halvings][(*box[:-2], *plane)] = values


def planar_axes(stack: Stack) -> str:
    """The axes as zarr stores them: RGB in the place of channels."""
    return "".join(axis for axis in "TCSZYX" if axis in stack.axes)


def stage(stack: Stack, folder: Path, done: Path, writer: Writer, progress: Progress) -> Stack:
    """Write the arrays 0, 1, ... into `folder`, and return the Stack that reads from them.

    `done` holds a byte for each tile, set once it is written; those tiles are skipped.
    """
    arrays, sweeps = _plan(stack, folder, writer.zarr_format or 3, writer.has_pyramid)
    total = sum(count_blocks(sweep.source.shape, sweep.block) for sweep in sweeps)
    done.touch()
    finished = bytearray(done.read_bytes().ljust(total, b"\0"))
    count, first = sum(finished), 0
    phase = Phase.FUSING if stack.record else Phase.WRITING

    def tick(doing: Phase) -> None:
        progress(doing, count, total)

    with done.open("r+b", buffering=0) as log:
        for sweep in sweeps:
            tiles = enumerate(blocks(sweep.source.shape, sweep.block), first)
            jobs = (job for job in tiles if not finished[job[0]])
            for (index, _), _ in anywhere(sweep, jobs, tick, phase):
                log.seek(index)
                log.write(b"\1")
                count += 1
            first += count_blocks(sweep.source.shape, sweep.block)
    tick(phase)
    for torn in folder.rglob("*.partial"):  # left by a process that was killed while writing
        torn.unlink()
    order = [planar_axes(stack).index(axis) for axis in stack.axes]
    views = [View(Wrapped(array), [range(n) for n in array.shape], order) for array in arrays]
    levels = [stack.level(view, dict.fromkeys("YX", 2**k)) for k, view in enumerate(views)]
    return replace(stack, array=views[0], levels=tuple(levels[1:]))


def halve(values: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 pixels of the last two axes; an odd edge is repeated."""
    odd = [(0, 0)] * (values.ndim - 2) + [(0, n % 2) for n in values.shape[-2:]]
    even = np.pad(values, odd, "edge") if any(after for _, after in odd) else values
    wide = np.result_type(values.dtype, np.float32)
    rows = np.add(even[..., ::2, :], even[..., 1::2, :], dtype=wide)
    mean = (rows[..., ::2] + rows[..., 1::2]) / 4
    return np.asarray(mean if values.dtype.kind == "f" else np.rint(mean), values.dtype)


def _plan(
    stack: Stack, folder: Path, zarr_format: Any, pyramid: bool
) -> tuple[list[zarr.Array], list[Sweep]]:
    axes = planar_axes(stack)
    order = [stack.axes.index(axis) for axis in axes]
    source: Lazy = View(stack.array, [range(n) for n in stack.shape], order)
    top = max(0, math.ceil(math.log2(max(source.shape[-2:]) / CHUNK))) if pyramid else 0
    side = -(-stack.tile // CHUNK) * CHUNK
    planes = tuple(stack.chunks(side)[axis] for axis in order[:-2])
    arrays: list[zarr.Array] = []
    sweeps = []
    for start in range(0, max(top, 1), HALVINGS):
        targets = {}
        for halvings in range(1 if start else 0, min(HALVINGS, top - start) + 1):
            shape = (*source.shape[:-2], *(-(-n >> halvings) for n in source.shape[-2:]))
            path = folder / str(start + halvings)
            targets[halvings] = _array(
                path, shape, stack.dtype, planes, side >> halvings, axes, zarr_format
            )
        sweeps.append(Sweep(source, (*planes, side, side), targets))
        arrays += targets.values()
        source, side = Wrapped(arrays[-1]), TILE
    return arrays, sweeps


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
    shard = [min(side, -(-n // c) * c) for n, c in zip(shape[-2:], chunk, strict=True)]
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
