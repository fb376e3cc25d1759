"""Time every interface in one run, beside a peer and beside a plain copy.

    python benchmarks/speed.py [--device cuda] [--peer module:function] [--only api files ...]

A peer is a function from a (2, Y, X) float tensor in 0..1, already on the device, to the fused
tensor. It is timed at several sizes, and its best rate counts.
"""

import argparse
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import tifffile
import torch
from common import SCFNET, field, measured, seconds, table, write_large
from napari_scfnet.fusion.windows import STEP

from napari_scfnet import Stack, fuse, load_model, read, write
from napari_scfnet.formats.registry import WRITERS
from napari_scfnet.fusion import devices
from napari_scfnet.training.examples import Pool, part_of
from napari_scfnet.training.recipe import Recipe
from napari_scfnet.training.run import Run


def rate(sources: Sequence[np.ndarray] | np.ndarray, runs: int = 3, **options: Any) -> float:
    """Megapixels of result a second; the first run warms up."""
    return (
        sources[0].size
        / 1e6
        / seconds(lambda: np.asarray(fuse(list(sources), **options)), runs + 1)
    )


@torch.inference_mode()
def rate_on_device(
    function: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor, pixels: int
) -> float:
    return pixels / 1e6 / seconds(lambda: function(inputs).flatten()[0].item(), 5)


def peer_rate(name: str, device: str) -> float:
    sides = (256, 512, 1024, 2048) if device == "cpu" else (1024, 2048, 4096)
    function = pkgutil.resolve_name(name)
    return max(
        rate_on_device(function, torch.rand(2, side, side, device=device), side**2)
        for side in sides
    )


def api(args: argparse.Namespace, folder: Path) -> None:
    options = {"device": args.device, "model": args.model}
    side = args.side
    large = field(6, side)
    small = field(6, 512)
    planes = np.broadcast_to(small[:2, None, :256, :256], (2, 2000, 256, 256))
    rates = {
        f"NumPy, 2×{side}²": rate(large[:2], **options),
        f"NumPy, 6×{side}²": rate(large, 1, **options),
        f"NumPy, 2×{side}², colour": rate(large[:2], color=True, **options),
        f"NumPy, 6×{side}², colour": rate(large, 1, color=True, **options),
        f"dask, 2×{side}²": rate(
            [da.from_array(source, 1024) for source in large[:2]], 1, **options
        ),
        "NumPy, 2×2048²": rate(field(2, 2048), **options),
        "NumPy, 2×512²": rate(small[:2], **options),
        "NumPy, 6×512², colour": rate(small, color=True, **options),
        "NumPy, 2×2000×256²": rate(planes, 0, **options),
    }
    device = devices.resolve(args.device)
    network = load_model(args.model).on(device)
    count = devices.batch_size(device) // 2
    windows = torch.rand(2, count, 128, 128, device=device)
    style = network.style(windows[:, :32])
    rates["Network alone, overlap included"] = rate_on_device(
        lambda batch: network(batch, style, half=device.type == "cuda"),
        windows,
        count * STEP**2,
    )
    rates |= {name: peer_rate(name, args.device) for name in args.peer}
    first = next(iter(rates.values()))
    table(
        ["Input", "Mpx/s", "Time relative to the first"],
        [[name, r, first / r] for name, r in rates.items()],
    )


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
    for format in WRITERS:
        time = seconds(lambda format=format: job(format), 1)
        rows.append(
            [f"scfnet to {format}, relative to fusion plus copy", time, time / (fusing + copying)]
        )
    table([f"From a TIFF of 2×{side}²", "Seconds", "Ratio"], rows)


def commands(args: argparse.Namespace, folder: Path) -> None:
    small, large = (write_large(folder / f"{side}.ome.tif", side) for side in (512, args.side))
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
        pool = Pool([part_of(stacks, Settings())])
        run = Run(
            load_model(args.model).network,
            Recipe(),
            1e-3,
            (pool, pool),
            [],
            0,
            devices.resolve(args.device),
        )
        rows.append([count, *times, seconds(lambda r=run: r.step(0.5), 10)])
    table(["Sources", "Preview of 1000×800, s", "In colour, s", "Training step, s"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (api, files, commands, interactive)}
    parser = argparse.ArgumentParser(description=__doc__)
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
