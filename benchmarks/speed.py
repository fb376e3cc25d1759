"""Time every interface in one run, beside peers and beside a plain copy.

    python benchmarks/speed.py [PAIRS] [--peer module:function]... [--only api plate ...]

With PAIRS, the parts `api` and `plate` use a real Cell Painting field, mirrored to each size, and
else simulated cells. Our rates are megapixels of result a second, with the survey.

A peer is a function from a (2, Y, X) float tensor in 0..1, already on the device, to the fused
tensor. It is timed at several sizes, before our cases and after them, and its best rate counts.
"""

import argparse
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import dask.array as da
import numpy as np
import tifffile
import torch
import zarr
from common import SCFNET, enlarged, field, measured, raw_cases, seconds, table, write_large

from napari_scfnet import Stack, fuse, fuse_batch, load_model, read, survey, train, write
from napari_scfnet.formats.registry import WRITERS
from napari_scfnet.fusion import devices
from napari_scfnet.training.examples import part_of
from napari_scfnet.training.goal import Course
from napari_scfnet.training.modality import Modality
from napari_scfnet.training.recipe import Recipe
from napari_scfnet.training.run import Run

TIMED_PIXELS = 4e6  # a small case is repeated until it has about this many
FIELD = 1080  # pixels a side on the plate
PLATE_COLUMNS = 12
SCANS = ["anatomy", "anatomy"]


def six_sources(args: argparse.Namespace) -> np.ndarray:
    if args.pairs is None:
        return field(6, 512)
    return np.stack(raw_cases(args.pairs, "cell_painting", "train", 1)[0])


def runs_for(pixels: int) -> int:
    """The first run only warms up."""
    return 1 + max(3, round(TIMED_PIXELS / pixels))


def rate(sources: Sequence[Any] | np.ndarray, **options: Any) -> float:
    pixels = sources[0].size
    time = seconds(lambda: np.asarray(fuse(list(sources), **options)), runs_for(pixels))
    return pixels / 1e6 / time


@torch.inference_mode()
def peer_rate(name: str, sources: np.ndarray, args: argparse.Namespace) -> tuple[float, int]:
    """Its best rate, and the side at which it has that."""
    function = pkgutil.resolve_name(name)
    scaled = (sources[:2] / sources[:2].max((1, 2), keepdims=True)).astype(np.float32)
    sides = (128, 256, 512, 1024, 2048) if args.device == "cpu" else (1024, 2048, 4096)
    rates = []
    for side in sides:
        if side <= args.side or side == sides[0]:
            pair = torch.from_numpy(enlarged(scaled, side)).to(args.device)
            time = seconds(lambda p=pair: function(p).flatten()[0].item(), runs_for(side**2))
            rates.append((side**2 / 1e6 / time, side))
    return max(rates)


def our_rates(sources: np.ndarray, args: argparse.Namespace) -> dict[str, float]:
    timed = partial(rate, device=args.device, model=args.model)
    even = args.side // 2
    odd = even + 63  # just past a whole number of tiles
    cases = (  # the number of sources, their side, and whether in colour
        (2, args.side, False),
        (2, args.side, True),
        (6, odd, False),
        (6, odd, True),
        (2, even, False),
        (2, odd, False),
        (2, 512, False),
        (6, 512, True),
    )
    rates = {}
    for count, side, color in cases:
        name = f"{count}×{side}², colour" if color else f"{count}×{side}²"
        rates[name] = timed(enlarged(sources[:count], side), color=color)
    rates[f"2×{args.side}², two scans"] = timed(enlarged(sources[:2], args.side), kinds=SCANS)
    lazy = [da.from_array(source, 1024) for source in enlarged(sources[:2], args.side)]
    rates[f"2×{args.side}², dask"] = timed(lazy)
    for align in ("shift", "affine"):
        base, other = enlarged(sources[:2], args.side)
        rates[f"2×{args.side}², {align}"] = timed([base, np.roll(other, 3, 0)], align=align)
    labels = sources[1] > np.percentile(sources[1], 98)
    finding = train([list(sources[:2])], masks=[labels], steps=50, device=args.device)
    rates[f"2×{args.side}², finding objects"] = timed(
        enlarged(sources[:2], args.side), model=finding
    )
    depth = args.side // 8
    planes = np.broadcast_to(sources[:2, None, :256, :256], (2, depth, 256, 256))
    rates[f"2×{depth}×256²"] = timed(planes)
    return rates


def api(args: argparse.Namespace, folder: Path) -> None:
    sources = six_sources(args)
    before = {name: peer_rate(name, sources, args) for name in args.peer}
    rates = our_rates(sources, args)
    first = next(iter(rates.values()))
    peer_rates = []
    for name in args.peer:
        best, side = max(before[name], peer_rate(name, sources, args))
        rates[f"{name}, 2×{side}²"] = best
        peer_rates.append(best)
    header = ["Input", "Mpx/s", "Rate over the first", *(f"Over {name}" for name in args.peer)]
    units = [first, *peer_rates]
    table(header, [[name, own, *(own / unit for unit in units)] for name, own in rates.items()])


def write_plate(folder: Path, sources: np.ndarray, count: int) -> list[Path]:
    """One LZW TIFF for each well, no two alike."""
    folder.mkdir()
    paths = []
    for number in range(count):
        row, column = divmod(number, PLATE_COLUMNS)
        path = folder / f"well-{row}-{column}.ome.tif"
        pixels = enlarged(np.roll(sources, number, 2), FIELD)
        tifffile.imwrite(
            path, pixels, compression="lzw", photometric="minisblack", metadata={"axes": "CYX"}
        )
        paths.append(path)
    return paths


def plate(args: argparse.Namespace, folder: Path) -> None:
    """The batch, beside its three steps done field by field with a survey that is given."""
    options = {"device": args.device, "model": args.model}
    paths = write_plate(folder / "plate", six_sources(args), args.fields)
    first = list(tifffile.imread(paths[0]))
    frozen = survey(first, **options)
    fuse(first, survey=frozen, **options)  # warms up
    times = dict.fromkeys(("Reading with tifffile", "Fusing in memory", "Copying to zarr"), 0.0)
    for path in paths:
        start = perf_counter()
        sources = list(tifffile.imread(path))
        has_read = perf_counter()
        fused = fuse(sources, survey=frozen, **options)
        has_fused = perf_counter()
        zarr.create_array(folder / "copies" / path.name, data=fused, chunks=fused.shape)
        steps = np.diff([start, has_read, has_fused, perf_counter()])
        for name, step in zip(times, steps, strict=True):
            times[name] += step
    together = sum(times.values())
    start = perf_counter()
    report = fuse_batch([folder / "plate"], folder / "fused", **options)
    batch = perf_counter() - start
    if len(report.written) != len(paths):
        sys.exit(f"The batch wrote {len(report.written)} of {len(paths)} fields: {report.failed}")
    times["Those three together"] = together
    times["The batch, to OME-Zarr"] = batch
    header = [f"{len(paths)} fields of 6×{FIELD}² in LZW TIFF", "Seconds", "Ratio"]
    table(header, [[name, time, time / together] for name, time in times.items()])


def files(args: argparse.Namespace, folder: Path) -> None:
    side = 2 * args.side
    source = write_large(folder / "in.ome.tif", side)
    options = {"device": args.device, "model": args.model}
    mapped = tifffile.memmap(source, mode="r")

    def copy() -> None:
        shutil.rmtree(folder / "copy.zarr", ignore_errors=True)
        da.from_array(read(source).array, (1, 2048, 2048), name=False).to_zarr(folder / "copy.zarr")

    def job(format: str, **more: Any) -> None:
        fused = fuse(read(source), **options | more)
        path = folder / f"{format}{WRITERS[format].suffixes[0]}"
        write(fused, path, format=format, overwrite=True)

    copying = seconds(copy)
    fusing = seconds(lambda: fuse(list(mapped), **options), 2)
    rows = [["Plain dask copy to zarr", copying, ""], ["Fusion in memory", fusing, ""]]
    time = seconds(lambda: job("ome-zarr", method="max"))
    rows.append(["max to ome-zarr, relative to the copy", time, time / copying])
    frozen = survey(read(source), **options)
    surveying = seconds(lambda: survey(read(source), **options))
    rest = seconds(lambda: job("ome-zarr", survey=frozen), 2)
    rows.append(["Survey, relative to the rest of scfnet to ome-zarr", surveying, surveying / rest])
    for format in WRITERS:
        time = seconds(lambda format=format: job(format), 1)
        rows.append(
            [f"scfnet to {format}, relative to fusion plus copy", time, time / (fusing + copying)]
        )
    table([f"From a TIFF of 2×{side}²", "Seconds", "Ratio"], rows)


def commands(args: argparse.Namespace, folder: Path) -> None:
    small = write_large(folder / "small.ome.tif", 512)
    large = write_large(folder / "large.ome.tif", args.side)
    fusing = [
        SCFNET,
        "fuse",
        "--overwrite",
        f"--device={args.device}",
        f"--model={args.model}",
        "-o",
    ]
    jobs = {
        "import torch": [sys.executable, "-c", "import torch"],
        "scfnet --help": [SCFNET, "--help"],
        "scfnet info": [SCFNET, "info", small],
        "scfnet fuse, 2×512² to OME-TIFF": [*fusing, folder / "a.tif", small],
        "scfnet fuse, 2×512² to OME-Zarr": [*fusing, folder / "a.zarr", small],
        f"scfnet fuse, 2×{args.side}² to OME-Zarr": [*fusing, folder / "a.zarr", large],
    }
    table(
        ["Command", "Seconds"],
        [[name, seconds(lambda j=job: measured(*j))] for name, job in jobs.items()],
    )


def interactive(args: argparse.Namespace, folder: Path) -> None:
    from napari_scfnet import Settings
    from napari_scfnet.core.progress import quiet
    from napari_scfnet.widgets.fuse.request import FuseRequest
    from napari_scfnet.widgets.fuse.worker import FuseWorker
    from napari_scfnet.widgets.layers.view import WorldRegion

    rows = []
    view = WorldRegion({}, {"Y": (100, 900), "X": (100, 1100)}, {})
    for count in (2, 6):
        stacks = [Stack(source) for source in field(count, 2048)]
        worker = FuseWorker()
        times = []
        for color in (False, True):
            request = FuseRequest(
                stacks, Settings(color=color, model=args.model, device=args.device), 0
            )
            times.append(seconds(lambda r=request, s=worker: s.preview(r, view, quiet)))
        parts = [part_of(stacks, Settings())]
        device = devices.resolve(args.device)
        run = Run(
            Modality(Course((parts, parts), load_model(args.model), Recipe(), 0, device)), 1e-3, 0
        )
        rows.append([count, *times, seconds(lambda r=run: r.step(0.5), 10)])
    table(["Sources", "Preview of 1000×800, s", "In colour, s", "Training step, s"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (api, plate, files, commands, interactive)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="?", help="the folder of image sets")
    parser.add_argument("--fields", type=int, default=96, help="on the plate")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", default="general")
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument(
        "--side", type=int, default=4096, help="of the large image; 16384 suits a GPU"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
