"""Rebuild the shipped model from openly licensed train splits and simulated specimens.

    python scripts/build_model.py PAIRS [--steps N] [--without fpe|snf|saf] [--output FILE]

PAIRS is a folder of image sets with a `sets.json`; docs/model-card.md names those that are used.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import dyes
import numpy as np
import specimens

from napari_scfnet import Settings, Stack, read, train
from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.lazy import whole
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.network.catalog import SHIPPED
from napari_scfnet.network.config import GENERAL

STEPS = 8000
SIMULATED = 320
COPIES = {"cell_painting": 8, "ms_brain": 60, "sts_petct": 5}  # of each image, beside those

Example = list[Stack]


def real(folder: Path) -> Iterator[Example]:
    """Every image of every open train split, on one grid and scaled to about 0..1."""
    for name, about in json.loads((folder / "sets.json").read_text("utf-8")).items():
        split = folder / name / "train"
        for first in sorted((split / about["base"]).glob("*")) if about["open"] else []:
            paths = [first, *(split / other / first.name for other in about["others"])]
            scene = make_scene([read(path) for path in paths], Settings(base=0))
            volumes = [source.read(whole(scene.shape))[0][0] for source in scene.sources]
            if about["kind"] == "microscopy":  # transmitted light has no gains to learn
                example = of_kind(Kind.STAIN, [scaled(stain, 10, 99.5) for stain in volumes[1:]])
            else:
                example = of_kind(Kind.ANATOMY, [scaled(v, 0.1, 99.9).clip(0, 1) for v in volumes])
            yield from [example] * COPIES[name]


def simulated(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Stains without noise, overlapping objects as two cameras see them, and heads."""
    for index in range(count):
        if index % 8 < 4:
            yield of_kind(Kind.STAIN, [dyes.stain(rng), dyes.stain(rng)])
        else:
            simulate = specimens.head if index % 16 in (7, 14, 15) else specimens.leaves
            yield of_kind(Kind.ANATOMY, simulate(rng)[0].values())


def of_kind(kind: Kind, images: Iterable[np.ndarray]) -> Example:
    return [Stack(image, kinds=[kind]) for image in images]


def scaled(values: np.ndarray, low_percentile: float, high_percentile: float) -> np.ndarray:
    low, high = np.percentile(values, (low_percentile, high_percentile))
    return ((values - low) / (high - low)).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", nargs="*", choices=("fpe", "snf", "saf"), default=[])
    parser.add_argument("--output", type=Path, default=SHIPPED / "general.safetensors")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    model = train(
        [*real(args.pairs), *simulated(SIMULATED, rng)],
        validation=list(simulated(48, rng)),
        start=replace(GENERAL, **dict.fromkeys(args.without, False)),
        steps=args.steps,
        seed=args.seed,
        general=True,
        reconstruction=0.1,
        ranges=(0, 1),
        flatten=False,
        watch=lambda update: print("step, loss:", update.history.validation[-1], flush=True),
    )
    model.about["data"] = "Open train splits and simulated specimens; see docs/model-card.md"
    model.save(args.output, overwrite=True)


if __name__ == "__main__":
    main()
