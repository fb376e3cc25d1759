"""What a model keeps of each test set: pair by pair, all sources together, and for other shapes.

python benchmarks/quality.py PAIRS [--model general] [--method scfnet] [--split test]
"""

import argparse

import numpy as np
from common import MICROSCOPY, add_pairs_argument, add_split_argument, as_pairs, cases, sets, table

from napari_scfnet.quality import probes
from napari_scfnet.quality.comparison import assess, fusion_of

KEYS = ("kept_base", "kept", "noise", "washed", "Qabf", "VIF")
Y, X = np.indices(probes.RADIUS.shape) - probes.HALF
SHAPES = {
    "filaments": [
        probes.ridge(np.hypot((abs(a) - 10).clip(0), b), 1.2) for a, b in ((X, Y), (Y, X))
    ],
    "rings": [probes.ridge(abs(probes.RADIUS - radius), 1.5) for radius in (6, 9)],
    "dim areas": [probes.ridge((probes.RADIUS - 10).clip(0), 1.5)],
}


def shapes_kept(fusion: probes.Fusion, planes: list[np.ndarray]) -> list[float]:
    plains = [fusion(sources) for sources in planes]
    return [
        np.mean(
            [
                probes.kept(fusion, sources, plain, 1, marks)
                for sources, plain in zip(planes, plains, strict=True)
            ]
        )
        for marks in SHAPES.values()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("--model", default="general")
    parser.add_argument("--method", default="scfnet")
    add_split_argument(parser)
    args = parser.parse_args()
    fusion = fusion_of(model=args.model, method=args.method)
    rows = {}
    together = []
    for name in sets(args.pairs):
        if planes := cases(args.pairs, name, args.split, 5):
            scores = assess(fusion, as_pairs(planes))
            rows[name] = [*(scores[key] for key in KEYS), *shapes_kept(fusion, as_pairs(planes))]
            if len(planes[0]) > 2:
                scores = assess(fusion, planes)
                together.append([name, len(planes[0]), *(scores[key] for key in KEYS[:4])])
    mean = np.mean(list(rows.values()), 0)
    mean[4:6] = np.mean([row[4:6] for name, row in rows.items() if name != "yeast"], 0)
    microscopy = np.mean([rows[name] for name in MICROSCOPY if name in rows], 0)
    table(
        ["Set", *KEYS, *SHAPES],
        [[name, *row] for name, row in (rows | {"Microscopy": microscopy, "All": mean}).items()],
    )
    table(["Set", "Sources", *KEYS[:4]], together)


if __name__ == "__main__":
    main()
