"""Rebuild a shipped model from openly licensed train splits and simulated specimens.

    python scripts/build_model.py PAIRS [--name general]

PAIRS is a folder of image sets with a `sets.json`; docs/model-card.md names those that are used.
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import specimens

from napari_scfnet import Stack, read, train
from napari_scfnet.core.lazy import whole
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.network.catalog import SHIPPED
from napari_scfnet.network.scfnet import Config

MODELS = {  # each one's shape and steps; the smaller ones are for benchmarks/frontier.py
    "general": (Config(), 5500),
    "one-block": (Config(blocks=1), 1500),
    "coarse": (Config(stem=0, blocks=1), 1500),
    "draft": (Config(stem=0, width=8, blocks=0, saf=False), 1500),
}
# A last stage for `general` gives up a little of the response for truer edges.
REFINING = {
    "steps": 2400,
    "seed": 1,
    "learning_rate": 0.008,
    "gradient": 1.7,
    "noise": 1.15,
    "steadiness": 2.2,
}
COPIES = {
    "cell_painting": 20,
    "ms_brain": 65,
    "sts_petct": 10,
}  # of each image, among 300 simulated


def real(folder: Path) -> Iterator[list[Stack]]:
    """Every image of every open train split, as a list of sources on one grid in 0..1."""
    for name, about in json.loads((folder / "sets.json").read_text("utf-8")).items():
        split = folder / name / "train"
        for first in sorted((split / about["base"]).glob("*")) if about["open"] else []:
            paths = [first, *(split / other / first.name for other in about["others"])]
            scene = make_scene([read(path) for path in paths], Settings())
            volumes = [source.read(whole(scene.shape))[0][0] for source in scene.sources]
            yield from [[Stack(stretched(volume), "ZYX") for volume in volumes]] * COPIES[name]


def simulated(count: int, rng: np.random.Generator) -> Iterator[list[Any]]:
    """Cells, overlapping objects and heads, with a few smooth fields and volumes."""
    for index in range(count):
        if index % 50 == 49:
            volume = (
                specimens.torso(rng, binning=1) if index % 100 == 49 else specimens.spheroid(rng)
            )
            yield [Stack(stretched(image), "ZYX") for image in volume[0].values()]
        elif index % 25 == 12:
            fields = (specimens.texture((256, 256), rng.uniform(20, 60), rng) for _ in range(2))
            yield [
                np.clip(rng.uniform(0.1, 0.7) + rng.uniform(0.02, 0.15) * f, 0, 1) for f in fields
            ]
        elif index % 8 < 3:
            radius, photons = np.exp(rng.uniform(np.log([8, 10]), np.log([50, 2000])))
            yield [
                stretched(image) for image in specimens.cells(rng, 256, radius, photons)[0].values()
            ]
        else:
            yield list((specimens.leaves if index % 8 < 6 else specimens.head)(rng)[0].values())


def stretched(values: np.ndarray) -> np.ndarray:
    low, high = np.percentile(values, (0.1, 99.9))
    return np.clip((values - low) / (high - low), 0, 1).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--name", choices=MODELS, default="general")
    parser.add_argument("--output", type=Path, help="instead of the package's own file")
    parser.add_argument("--first", help="the model of a first stage that is already trained")
    args = parser.parse_args()
    config, steps = MODELS[args.name]
    rng = np.random.default_rng(0)
    stage = partial(
        train,
        [*real(args.pairs), *simulated(300, rng)],
        validation=list(simulated(24, rng)),
        general=True,
        ranges=(0, 1),
        watch=lambda update: print("step, loss:", update.history.validation[-1], flush=True),
    )
    model = args.first or stage(start=config, steps=steps)
    if args.name == "general":
        model = stage(start=model, **REFINING)
    model.about["data"] = "Open train splits and simulated specimens; see docs/model-card.md"
    model.save(args.output or SHIPPED / f"{args.name}.safetensors", overwrite=True)


if __name__ == "__main__":
    main()
