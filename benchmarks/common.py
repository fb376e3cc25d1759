"""What the benchmarks share: image sets, made-up inputs, clocks and tables."""

import argparse
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from napari_scfnet import read
from napari_scfnet.core.lazy import Box, Lazy, whole
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.fusion.settings import Settings

sys.path.append(str(Path(__file__).parents[1] / "scripts"))  # for the simulator
warnings.filterwarnings("ignore", "The model did not improve")

SCFNET = str(Path(sys.executable).with_name("scfnet"))
MICROSCOPY = ("atc", "cell_painting", "yeast", "saureus", "neurons")


def add_pairs_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", type=Path, help="the folder of image sets, with its sets.json")


def add_split_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=("train", "test"), default="test")


def sets(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "sets.json").read_text("utf-8"))


def paths_of(folder: Path, name: str, split: str) -> Iterator[list[Path]]:
    """For each case, the files of its sources, the base first."""
    about = sets(folder)[name]
    root = folder / name / split
    for first in sorted((root / about["base"]).glob("*")):
        stem = first.name.split(".")[0]
        yield [first, *(p for other in about["others"] for p in (root / other).glob(f"{stem}.*"))]


def stretched(values: np.ndarray) -> np.ndarray:
    low, high = np.percentile(values, (0.1, 99.9))
    return np.clip((values - low) / (high - low), 0, 1).astype(np.float32)


def load_case(paths: list[Path]) -> np.ndarray:
    """(planes, sources, Y, X) in 0..1: 8-bit luma as it is, and others by their percentiles."""
    if paths[0].name.endswith(".nii.gz"):
        scene = make_scene([read(path) for path in paths], Settings())
        return np.stack([stretched(s.read(whole(scene.shape))[0][0]) for s in scene.sources], 1)
    images = [Image.open(path) for path in paths]
    is_deep = images[0].mode not in ("L", "P", "RGB", "RGBA")
    planes = [
        stretched(np.asarray(i, float)) if is_deep else np.asarray(i.convert("L"), np.float32) / 255
        for i in images
    ]
    return np.stack(planes)[None]


def cases(
    folder: Path, name: str, split: str = "test", most: int | None = None
) -> list[np.ndarray]:
    """The set's (sources, Y, X) planes; of a volume, five from its middle half."""
    found = []
    for paths in list(paths_of(folder, name, split))[:most]:
        planes = load_case(paths)
        found += list(
            planes[np.unique(np.linspace(len(planes) // 4, 3 * len(planes) // 4, 5).astype(int))]
        )
    return found[:most]


def raw_plane(path: Path) -> np.ndarray:
    """The values in a 2-D file; of a colour picture, its luma."""
    with Image.open(path) as image:
        return np.array(image.convert("L") if image.mode in ("P", "RGB", "RGBA") else image)


def raw_cases(folder: Path, name: str, split: str, most: int | None) -> list[list[np.ndarray]]:
    """The sources of a 2-D set's first cases, unscaled and unnamed."""
    return [list(map(raw_plane, paths)) for paths in list(paths_of(folder, name, split))[:most]]


def column_means(rows: Iterable[Sequence[float]]) -> list[float]:
    """Of the figures that are known."""
    return list(np.ma.masked_invalid(list(rows)).mean(0).filled(np.nan))


def as_pairs(planes: list[np.ndarray]) -> list[np.ndarray]:
    return [case[[0, other]] for case in planes for other in range(1, len(case))]


def field(count: int = 2, side: int = 1024) -> np.ndarray:
    """Simulated cells as (count, side, side) uint16."""
    import specimens

    phase, *dyes = specimens.cells(np.random.default_rng(0), 512)[0].values()
    sources = [phase, *(np.rot90(dyes[index % 2], index // 2) for index in range(count - 1))]
    return enlarged(np.stack(sources), side)


class Tiled(Lazy):
    """A square of any size, made of copies of one image."""

    def __init__(self, image: np.ndarray, side: int) -> None:
        super().__init__((side, side), image.dtype)
        self.image = image

    def read(self, box: Box) -> np.ndarray:
        rows, columns = (np.arange(p.start, p.stop, p.step) % len(self.image) for p in box)
        return self.image.take(rows, 0).take(columns, 1)


def enlarged(sources: np.ndarray, side: int) -> np.ndarray:
    """(sources, Y, X) mirrored or cut to a square."""
    widths = [(0, max(0, side - length)) for length in sources.shape[1:]]
    return np.pad(sources, [(0, 0), *widths], "reflect")[:, :side, :side].copy()


def write_large(path: Path, side: int, count: int = 2) -> Path:
    """An uncompressed OME-TIFF of any size, written band by band."""
    offset, _ = tifffile.imwrite(
        path,
        shape=(count, side, side),
        dtype="u2",
        ome=True,
        metadata={"axes": "CYX"},
        returnoffset=True,
        photometric="minisblack",
    )
    with path.open("r+b") as file:
        file.seek(offset)
        for source in field(count):
            band = np.tile(source, -(-side // len(source)))[:, :side]
            for start in range(0, side, len(band)):
                file.write(band[: side - start].tobytes())
    return path


def seconds(job: Callable[[], object], runs: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def measured(*command: object, report: bool = False) -> tuple[float, float]:
    """Run a command, and give its seconds and its peak memory in MB (on Linux)."""
    # A child inherits its parent's peak, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    if report:
        print(done.stdout)
    return time.perf_counter() - start, float(done.stdout.split()[-1])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(_cell, row)), "|", flush=True)
    print()


def _cell(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return ""
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"
