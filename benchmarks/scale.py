"""Memory and time on large files, and survival of kills. It needs about 20 GB in FOLDER.

python benchmarks/scale.py FOLDER [--only large region resampled bigtiff kills]
"""

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import tifffile
import zarr
from common import SCFNET, field, measured, seconds, table, write_large

from napari_scfnet import Stack, fuse, read, write


def large(folder: Path) -> None:
    rows = []
    for side in (6000, 19_000, 30_000):
        source = write_large(folder / "in.ome.tif", side)
        rows.append(
            [f"2×{side}×{side}", *measured(SCFNET, "fuse", source, "-o", folder / f"{side}.zarr")]
        )
    table(["uint16 TIFF to OME-Zarr", "Seconds", "Peak MB"], rows)


def region(folder: Path) -> None:
    rows = []
    shape = (400, 50_000, 50_000)
    chunks = (1, 1024, 1024)
    stores = [
        zarr.create_array(folder / name, shape=shape, chunks=chunks, dtype="u2") for name in "ab"
    ]
    for store, source in zip(stores, field(), strict=True):
        store[200, 20_000:21_024, 30_000:31_024] = source
    for name, sources in (("zarr", stores), ("dask", [da.from_zarr(store) for store in stores])):
        rows.append(
            [
                name,
                seconds(lambda s=sources: fuse(s)[200, 20_000:21_000, 30_000:31_000].compute(), 1),
            ]
        )
    table(["1000×1000 of a lazy 400×50,000×50,000 pair", "Seconds"], rows)


def resampled(folder: Path) -> None:
    """A binned source, and a shifted one with and without registration."""
    rows = []
    for side in (4000, 10_000):
        sources = read(write_large(folder / "in.ome.tif", side))
        base = sources.select(C=0)
        other = sources.select(C=1)
        parts = {
            "base": (base.select(Y=slice(side - 8), X=slice(side - 8)), 1),
            "shifted": (other.select(Y=slice(8, None), X=slice(8, None)), 1),
            "binned": (other.select(Y=slice(0, None, 2), X=slice(0, None, 2)), 2),
        }
        for name, (stack, step) in parts.items():
            placed = Stack(
                stack.array, scale=dict.fromkeys("YX", step), units=dict.fromkeys("YX", "µm")
            )
            write(placed, folder / f"{name}.tif", format="imagej", overwrite=True)
        for name, *options in (("shifted",), ("shifted", "--align=shift"), ("binned",)):
            command = [
                SCFNET,
                "fuse",
                folder / "base.tif",
                folder / f"{name}.tif",
                "-o",
                folder / "out.zarr",
                "--overwrite",
            ]
            rows.append([side, " ".join([name, *options]), *measured(*command, *options)])
    table(["Side", "Other source", "Seconds", "Peak MB"], rows)


def bigtiff(folder: Path) -> None:
    """Noise hardly compresses, so the file itself passes 4 GB."""
    plane = np.random.default_rng(0).integers(0, 2**16, (4096, 4096), np.uint16)
    sources = [Stack(np.broadcast_to(plane, (104, *plane.shape)))] * 2
    write(fuse(sources, method="max", ranges=(0, 65535)), folder / "big.ome.tif")
    with tifffile.TiffFile(folder / "big.ome.tif") as tiff:
        equal = sum(np.array_equal(page.asarray(), plane) for page in tiff.series[0].pages)
        table(
            ["File, GB", "BigTIFF", "Planes equal"],
            [[tiff.filehandle.size / 1e9, tiff.is_bigtiff, f"{equal} of 104"]],
        )


def kills(folder: Path) -> None:
    """Twenty runs, each killed once at a random moment after start-up and then given again."""
    source = write_large(folder / "in.ome.tif", 2560)
    output = folder / "out.zarr"
    rng = random.Random(0)
    command = [SCFNET, "fuse", source, "--tile=512", "-o"]
    whole = measured(*command, folder / "whole.zarr")[0]
    start_up = measured(*command, folder / "tiny.zarr", "--region=Y=0:1,X=0:1")[0]
    expected = read(folder / "whole.zarr")
    killed = 0
    partial = 0
    equal = 0

    def is_whole(path: Path) -> bool:
        found = read(path)
        pairs = zip((expected, *expected.levels), (found, *found.levels), strict=True)
        return all(np.array_equal(first.load(), second.load()) for first, second in pairs)

    while killed < 20:
        output = output.with_name(f"{time.monotonic_ns()}.zarr")
        with subprocess.Popen(
            [*command, output], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as process:
            time.sleep(rng.uniform(0.6 * start_up, whole))
            process.kill()
        if output.exists():  # it had finished, or must have
            partial += not is_whole(output)
            continue
        killed += 1
        measured(*command, output)
        equal += is_whole(output)
    table(["Kills", "Identical after resuming", "Partial outputs"], [[killed, equal, partial]])


def main() -> None:
    parts = {part.__name__: part for part in (large, region, resampled, bigtiff, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
