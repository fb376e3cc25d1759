"""Write tiled OME-TIFF with its pyramid."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_scfnet.core.lazy import blocks, count_blocks, divide_up
from napari_scfnet.core.parallel import WORKERS
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import TILE
from napari_scfnet.core.units import ratio
from napari_scfnet.formats.stamp import stamp
from napari_scfnet.formats.stored import color_bytes
from napari_scfnet.formats.tiff.ome_xml import STEPS

SIDE = 512
CLASSIC_BYTES = 2**32 - 2**29  # leaves room for tags, and for data that does not compress


def check(stack: Stack) -> None:
    if stack.dtype.name in ("int64", "uint64", "float16"):
        raise ValueError(
            f"OME-TIFF cannot hold {stack.dtype}. Convert the values, or write .ome.zarr."
        )


def write(stack: Stack, path: Path, progress: Progress) -> None:
    levels = (stack, *stack.levels)
    tile = tuple(min(SIDE, divide_up(stack.sizes[axis], 16) * 16) for axis in "YX")
    reads = [{"Y": tile[0], "X": TILE, "S": 4}.get(axis, 1) for axis in stack.axes]
    total = sum(count_blocks(level.shape, reads) for level in levels)
    done = itertools.count()

    def tick() -> None:
        progress(Phase.PACKING, next(done), total)

    padded = sum(level.nbytes * _padding(level, tile) for level in levels)
    with tifffile.TiffWriter(path, bigtiff=padded > CLASSIC_BYTES, ome=True) as tiff:
        for level in levels:
            role: dict[str, Any] = {"subfiletype": 1}
            if level is stack:
                role = {"subifds": len(stack.levels), "metadata": _metadata(stack)}
            tiff.write(
                _tiles(level, reads, tile[1], tick),
                shape=level.shape,
                dtype=level.dtype,
                tile=tile,
                photometric="rgb" if "S" in stack.axes else "minisblack",
                **_resolution(level),
                compression="zlib",
                compressionargs={"level": 1},
                maxworkers=WORKERS,
                buffersize=2**24,
                **role,
            )


def _resolution(level: Stack) -> dict[str, Any]:
    """For programs that do not read OME-XML, such as Fiji without Bio-Formats."""
    per_cm = [ratio("cm", level.units[a]) / level.scale[a] for a in "XY" if a in level.units]
    fits = len(per_cm) == 2 and all(1e-3 < value < 1e9 for value in per_cm)
    return {"resolution": per_cm, "resolutionunit": "centimeter"} if fits else {}


def _padding(level: Stack, tile: tuple[int, ...]) -> float:
    sides = [level.sizes[axis] for axis in "YX"]
    return count_blocks(sides, tile) * math.prod(tile) / math.prod(sides)


def _tiles(
    level: Stack, block: list[int], width: int, tick: Callable[[], None]
) -> Iterator[np.ndarray]:
    for box in blocks(level.shape, block):
        tick()
        band = level.array.read(box)[(0,) * level.axes.index("Y")]
        yield from (band[:, start : start + width] for start in range(0, band.shape[1], width))


def _metadata(stack: Stack) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "axes": stack.axes,
        "Name": stack.name,
        "Description": stamp(stack),
        "Channel": {},
    }
    for axis, unit in stack.units.items():
        metadata |= {STEPS[axis]: stack.scale[axis], f"{STEPS[axis]}Unit": unit}
    if stack.channels:
        metadata["Channel"]["Name"] = stack.channels
    if stack.colors:
        metadata["Channel"]["Color"] = [
            int.from_bytes(color_bytes(c) + b"\xff", signed=True) for c in stack.colors
        ]
    if placed := [axis for axis in "ZYX" if axis in stack.origin and axis in stack.units]:
        places = [stack.position({"Z": z}) for z in range(stack.sizes.get("Z", 1))]
        repeats = stack.sizes.get("T", 1) * stack.sizes.get("C", 1)
        planes = places * repeats
        metadata["Plane"] = {}
        for axis in placed:
            metadata["Plane"][f"Position{axis}"] = [float(place[axis]) for place in planes]
            metadata["Plane"][f"Position{axis}Unit"] = [stack.units[axis]] * len(planes)
    return metadata
