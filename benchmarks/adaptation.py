"""What training on a lab's own images gains, and what its controls do.

python benchmarks/adaptation.py PAIRS [--only sets noise painting huge] [--split test]

`--effort 0.1` shortens every training to a tenth.
"""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import (
    Tiled,
    add_pairs_argument,
    add_split_argument,
    cases,
    field,
    measured,
    stretched,
    table,
)

from napari_scfnet import Painting, Stack, load_model, train
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.network.model import Model
from napari_scfnet.quality.comparison import assess, fusion_of
from napari_scfnet.training.examples import Pool, part_of
from napari_scfnet.training.recipe import Recipe
from napari_scfnet.training.run import mean_loss, validation_batches

KEYS = ("kept_base", "kept", "noise", "washed", "Qabf", "VIF")


def trained(folder: Path, name: str, **options: Any) -> Model:
    return train([list(case) for case in cases(folder, name, "train")], ranges=(0, 1), **options)


def steps(args: argparse.Namespace, usual: int) -> int:
    return math.ceil(args.effort * usual)


def sets(args: argparse.Namespace) -> None:
    cpu = torch.device("cpu")

    def rows() -> Iterator[list[object]]:
        for name in ("atc", "yeast", "roadscene"):
            tests = cases(args.pairs, name, args.split, 50)
            pool = Pool([part_of(list(case), Settings(ranges=(0, 1))) for case in tests])
            batches = validation_batches(pool, Recipe(), [], cpu, 40)
            models = {
                "before": load_model("general"),
                "after": trained(args.pairs, name, minutes=2 * args.effort),
            }
            for when, model in models.items():
                loss = mean_loss(model.network, Recipe(), batches, cpu)
                scores = assess(fusion_of(model=model), tests[:5])
                yield [name, when, f"{loss:.4f}", *(scores[key] for key in KEYS)]

    table(["Set", "Model", "Loss", *KEYS], rows())


def noise(args: argparse.Namespace) -> None:
    """The same strength as a setting of `fuse`, and as one of `train`."""
    tests = cases(args.pairs, "yeast", args.split)

    def row(strength: float) -> list[float]:
        model = trained(args.pairs, "yeast", steps=steps(args, 120), noise=strength)
        when_fusing = assess(fusion_of(noise=strength), tests)
        when_training = assess(fusion_of(model=model), tests)
        both = (when_fusing, when_training)
        return [strength, *(scores[key] for scores in both for key in ("noise", "kept"))]

    header = ["Strength", "noise, fuse", "kept, fuse", "noise, train", "kept, train"]
    table(header, map(row, (0.0, 0.5, 1.0, 2.0)))


def spoiled(seed: int, artefact: str) -> tuple[np.ndarray, np.ndarray]:
    """Cells whose GFP has stripes or debris: the clean sources, and the artefact alone."""
    import specimens

    rng = np.random.default_rng(seed)
    sources, _ = specimens.cells(rng)
    clean = np.stack([stretched(sources[name]) for name in ("Phase", "GFP")])
    y, x = np.indices((512, 512))
    if artefact == "stripes":
        distance = np.min(
            [abs(y - row) for row in np.arange(30, 500, 75) + rng.integers(-15, 15, 7)], 0
        )
        return clean, 0.3 * np.exp(-(distance**2) / 4.5)
    grains = specimens.blur(1.0 * (specimens.texture(y.shape, 1.0, rng) > 0), 0.6)
    distance = np.min([np.hypot(y - cy, x - cx) for cy, cx in rng.integers(30, 480, (9, 2))], 0)
    return clean, (0.3 + 0.3 * grains) / (1 + np.exp(distance - 11))


def painting(args: argparse.Namespace) -> None:
    rows = []
    for artefact in ("stripes", "debris"):
        clean, added = spoiled(1, artefact)
        other, other_added = spoiled(2, artefact)
        labels = np.zeros(added.shape, np.uint8)
        labels[:256, :200][clean[1, :256, :200] > 0.4] = 1
        labels[:250, 100:400][added[:250, 100:400] > 0.1] = 2
        taught = train(
            [[clean[0], clean[1] + added]],
            steps=steps(args, 400),
            ranges=(0, 1),
            painting=Painting(1, labels),
        )
        sources = np.stack([other[0], (other[1] + other_added).clip(0, 1)]).astype(np.float32)
        for name, model in (("general", "general"), ("taught", taught)):
            fusion = fusion_of(model=model)
            pattern = other_added - other_added.mean()
            contrast = np.vdot(fusion(sources) - fusion(other), pattern) / np.vdot(
                sources[1] - other[1], pattern
            )
            rows.append([artefact, name, contrast, assess(fusion, [sources])["kept"]])
    table(["Artefact", "Model", "Its contrast in another image", "kept"], rows)


def huge(args: argparse.Namespace) -> None:
    program = f"import adaptation; adaptation.train_on_huge({0.5 * args.effort})"
    measured(
        sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path[:1]}; {program}", report=True
    )


def train_on_huge(minutes: float) -> None:
    started = time.perf_counter()
    first = []
    sources = [Stack(Tiled(source, 50_000)) for source in field()]
    train([sources], minutes=minutes, stop=lambda: first.append(time.perf_counter()))
    print(f"50,000×50,000: first step after {first[0] - started:.1f} s. Peak MB:")


def main() -> None:
    parts = {part.__name__: part for part in (sets, noise, painting, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--effort", type=float, default=1)
    add_split_argument(parser)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
