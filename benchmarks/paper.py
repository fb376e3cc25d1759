"""The paper's ablations on RoadScene, and its first model applied untuned to other sets.

    python benchmarks/paper.py PAIRS [--steps 600] [--split test]

All runs use the paper's loss alone: adaptive reconstruction and gradients. Both sources count as
anatomy, since the paper has neither floors nor headroom.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from common import add_pairs_argument, add_split_argument, cases, table

from napari_scfnet import train
from napari_scfnet.network.config import GENERAL
from napari_scfnet.network.model import Model
from napari_scfnet.quality.comparison import fusion_of
from napari_scfnet.quality.scores import scores

KEYS = ("EN", "SD", "SF", "Qabf", "VIF")
SOURCES = {"ranges": (0, 1), "kinds": ["anatomy", "anatomy"]}
PAPER_LOSS = {
    "noise": 0,
    "response": 0,
    "steadiness": 0,
    "headroom": 1,
    "reconstruction": 0.15,
    "contrast": 1.3,
    "overflow": 0.5,
}
VARIANTS = {
    "As published": {},
    "Aligned to infrared": {"base": 1, "beta": "other"},
    "β = mean of infrared": {"beta": "other"},
    "β learnable": {"beta": "learned"},
    "Target by mean": {"target": "mean"},
    "A separate target per source": {"target": "separate"},
    "Without FPE": {"start": replace(GENERAL, fpe=False)},
    "Without SNF": {"start": replace(GENERAL, snf=False)},
    "Without SAF": {"start": replace(GENERAL, saf=False)},
}


def scored(model: Model, planes: list[np.ndarray], base: int = 0) -> np.ndarray:
    """The mean scores of the results as they are, then of each stretched to the full range."""
    rows = []
    for sources in planes:
        plain = fusion_of(model=model, base=base, kinds=SOURCES["kinds"])(sources)
        both = (
            scores(255 * image, 255 * sources)
            for image in (plain, (plain - plain.min()) / np.ptp(plain))
        )
        rows.append([found[key] for found in both for key in KEYS])
    return np.mean(rows, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("--steps", type=int, default=600)
    add_split_argument(parser)
    args = parser.parse_args()
    examples = [list(case) for case in cases(args.pairs, "roadscene", "train")]
    tests = cases(args.pairs, "roadscene", args.split, 50)
    header = [*KEYS, *(f"{key}, stretched" for key in KEYS)]
    models = {}

    def variant(name: str, options: dict[str, Any]) -> list[object]:
        keywords = {"start": "scratch", "base": 0} | SOURCES | PAPER_LOSS | options
        models[name] = train(examples, steps=args.steps, **keywords)
        return [name, *scored(models[name], tests, options.get("base", 0))]

    table(["Variant", *header], (variant(*item) for item in VARIANTS.items()))
    rows = []
    for name in ("mri_ct", "mri_pet", "mri_spect", "tno", "msrs"):
        if planes := cases(args.pairs, name, args.split):
            rows.append([name, *scored(models["As published"], planes)])
    table(["Set", *header], rows)


if __name__ == "__main__":
    main()
