"""Models side by side on the train splits, to show what each of the network's modules gives.

    python scripts/build_model.py PAIRS --without fpe --output without-fpe.safetensors
    python benchmarks/ablation.py PAIRS general without-fpe.safetensors [--exposures FOLDER]

The first figures are those of picture.py, in colour, and of quality.py on the microscopy sets.
Those marked "others" are of the medical and infrared sets. With the folder that denoising.py takes,
the last column is its PSNR. Each figure is a mean over the sets that have a train split.
"""

import argparse
from pathlib import Path

import denoising
import numpy as np
import picture
from common import (
    MICROSCOPY,
    add_pairs_argument,
    as_pairs,
    cases,
    column_means,
    raw_cases,
    sets,
    table,
)

from napari_scfnet import load_model
from napari_scfnet.quality.comparison import assess, fusion_of

SPLIT = "train"
PICTURE_KEYS = ("seen", "graded", "sharp", "detail", "grain")
MICROSCOPY_KEYS = ("kept", "noise")
OTHER_KEYS = ("kept", "Qabf", "VIF")


def picture_figures(model: str, args: argparse.Namespace) -> list[float]:
    rows = []
    for name in MICROSCOPY:
        if raw := raw_cases(args.pairs, name, SPLIT, args.cases):
            prepared = [picture.prepare(sources, model) for sources in raw]
            found = picture.figures(prepared, "scfnet", color=True)
            rows.append([found[key] for key in PICTURE_KEYS])
    return column_means(rows)


def probe_figures(
    model: str, args: argparse.Namespace, names: list[str], keys: tuple[str, ...]
) -> list[float]:
    rows = []
    for name in names:
        if planes := cases(args.pairs, name, SPLIT, args.cases):
            found = assess(fusion_of(model=model), as_pairs(planes))
            rows.append([found[key] for key in keys])
    return column_means(rows)


def psnr(model: str, folder: Path) -> str:
    by_set = [list(denoising.exposures(folder, name, SPLIT)) for name in sets(folder)]
    mean = np.mean([denoising.fused_psnr(pairs, model=model) for pairs in by_set if pairs])
    return f"{mean:.2f}"


def row(model: str, args: argparse.Namespace) -> list[object]:
    others = [name for name in sets(args.pairs) if name not in MICROSCOPY]
    return [
        Path(model).stem,
        sum(weights.numel() for weights in load_model(model).network.parameters()),
        *picture_figures(model, args),
        *probe_figures(model, args, list(MICROSCOPY), MICROSCOPY_KEYS),
        *probe_figures(model, args, others, OTHER_KEYS),
        *([psnr(model, args.exposures)] if args.exposures else []),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("models", nargs="+", help="names or files")
    parser.add_argument("--exposures", type=Path, help="a folder as for denoising.py")
    parser.add_argument("--cases", type=int, default=3, help="of each set")
    args = parser.parse_args()
    for model in args.models:
        load_model(model)  # a wrong name is refused before the slow work
    header = ["Model", "Parameters", *PICTURE_KEYS, *MICROSCOPY_KEYS]
    header += [f"{key}, others" for key in OTHER_KEYS]
    if args.exposures:
        header.append("dB")
    table(header, (row(model, args) for model in args.models))


if __name__ == "__main__":
    main()
