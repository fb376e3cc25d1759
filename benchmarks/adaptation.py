"""What training for a new modality gains, and what its controls do.

python benchmarks/adaptation.py PAIRS [--only sets noise huge] [--split test]

`--effort 0.1` shortens every training to a tenth.
"""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from common import (
    Tiled,
    add_pairs_argument,
    add_split_argument,
    cases,
    field,
    measured,
    table,
)

from napari_scfnet import Stack, load_model, train
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.network.model import Model
from napari_scfnet.quality.comparison import assess, fusion_of
from napari_scfnet.training.examples import part_of
from napari_scfnet.training.goal import Course
from napari_scfnet.training.modality import Modality
from napari_scfnet.training.recipe import Recipe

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
            parts = [part_of(list(case), Settings(ranges=(0, 1))) for case in tests]
            goal = Modality(Course((parts, parts), load_model("general"), Recipe(), 0, cpu))
            models = {
                "before": load_model("general"),
                "after": trained(args.pairs, name, minutes=2 * args.effort),
            }
            for when, model in models.items():
                loss = goal.validate(model.network)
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
    parts = {part.__name__: part for part in (sets, noise, huge)}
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
