"""The paper's ablations on RoadScene, and its first model applied untuned to other sets.

    python benchmarks/paper.py PAIRS [--steps 600]

All runs use the paper's loss alone: adaptive reconstruction and gradients.
"""

import argparse
from typing import Any

import numpy as np
from common import add_pairs_argument, cases, table

from napari_scfnet import train
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import Config
from napari_scfnet.quality.comparison import fusion_of
from napari_scfnet.quality.scores import scores

KEYS = ("EN", "SD", "SF", "Qabf", "VIF")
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
    "Without FPE": {"start": Config(fpe=False)},
    "Without SNF": {"start": Config(snf=False)},
    "Without SAF": {"start": Config(saf=False)},
}


def scored(model: Model, planes: list[np.ndarray], base: int = 0) -> np.ndarray:
    """The mean scores of the results as they are, then of each stretched to the full range."""
    rows = []
    for sources in planes:
        plain = fusion_of(model=model, base=base)(sources)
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
    args = parser.parse_args()
    examples = [list(case) for case in cases(args.pairs, "roadscene", "train")]
    tests = cases(args.pairs, "roadscene")
    header = [*KEYS, *(f"{key}, stretched" for key in KEYS)]
    models = {}

    def variant(name: str, options: dict[str, Any]) -> list[object]:
        models[name] = train(
            examples, steps=args.steps, ranges=(0, 1), **{"start": "scratch"} | PAPER_LOSS | options
        )
        return [name, *scored(models[name], tests, options.get("base", 0))]

    table(["Variant", *header], (variant(*item) for item in VARIANTS.items()))
    others = ("mri_ct", "mri_pet", "mri_spect", "tno", "msrs")
    table(
        ["Set", *header],
        ([name, *scored(models["As published"], cases(args.pairs, name))] for name in others),
    )


if __name__ == "__main__":
    main()
