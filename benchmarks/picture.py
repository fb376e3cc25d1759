"""The default picture of the microscopy sets, beside napari's additive blend and a careful one.

    python benchmarks/picture.py PAIRS [--model general] [--split test] [--cases 3] [--save FOLDER]

The sources are unnamed and hold their files' own values. Each stain's objects are found in that
stain alone. They are then changed, and the picture is made again under the same survey. Distances
are in CIELAB. Grey cannot tell stains apart, so it gets the base with one stain at a time.

seen: the share of the worst stain's objects whose colour moves by 15 when they are removed.
graded: the share whose colour moves by 7 when they are dimmed to half.
cast: the mean chroma of the empty background.
apart: the angle in degrees between the colours of the two stains that are most alike.
sharp: the contrast that a stain's fine structure gets within its objects.
detail: the contrast that the base's fine structure keeps under those objects.
grain: the scatter that the stains' noise causes on the empty background.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import structure
from common import (
    MICROSCOPY,
    add_pairs_argument,
    add_split_argument,
    column_means,
    raw_cases,
    table,
)

from napari_scfnet import Settings
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.quality import visibility
from napari_scfnet.quality.methods import Methods
from napari_scfnet.quality.picture import side_by_side
from napari_scfnet.quality.view import View, sample_views

KEYS = ("seen", "graded", "cast", "apart", "sharp", "detail", "grain")
PICTURES = {  # by label, the method and whether it is in colour
    "Additive blend": ("additive", True),
    "Careful blend": ("blend", True),
    "SCFNet": ("scfnet", True),
    "SCFNet, grey": ("scfnet", False),
}


@dataclass(frozen=True)
class Case:
    methods: Methods
    view: View
    stains: visibility.Stains


def prepare(sources: Sequence[np.ndarray], model: str) -> Case:
    settings = Settings(model=model)
    methods = Methods(make_scene(list(sources), settings), settings)
    view = sample_views(methods.plain_plan())[0]
    return Case(methods, view, visibility.objects_in([view])[0])


def figures(cases: Sequence[Case], method: str, *, color: bool) -> dict[str, float]:
    pictures = []
    rows = []
    for case in cases:
        scored = (case.methods.show(method, case.view, color=color), case.view, case.stains)
        picture = visibility.measure(*scored)
        pictures.append(picture)
        rows.append(
            [
                structure.angle(picture),
                structure.sharpness(*scored),
                structure.detail(*scored),
                structure.grain(*scored),
            ]
        )
    return visibility.summarise(pictures) | dict(zip(KEYS[3:], column_means(rows), strict=True))


def grey_figures(cases: Sequence[Sequence[np.ndarray]], model: str) -> dict[str, float]:
    by_stain = []
    for stain in range(1, len(cases[0])):
        pairs = [prepare([sources[0], sources[stain]], model) for sources in cases]
        by_stain.append(figures(pairs, "scfnet", color=False))
    means = column_means([row[key] for key in KEYS] for row in by_stain)
    worst = {key: np.nanmin([row[key] for row in by_stain]) for key in ("seen", "graded")}
    return dict(zip(KEYS, means, strict=True)) | worst | {"cast": np.nan}


def save(case: Case, path: Path) -> None:
    panels = [
        (label, case.methods.show(method, case.view, color=color)(case.view.unchanged()))
        for label, (method, color) in PICTURES.items()
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(side_by_side([panels]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    add_split_argument(parser)
    parser.add_argument("--model", default="general")
    parser.add_argument("--cases", type=int, default=3, help="of each set")
    parser.add_argument("--save", type=Path, help="a folder for the pictures of each first case")
    args = parser.parse_args()
    rows = {label: {} for label in PICTURES}
    for name in MICROSCOPY:
        raw = raw_cases(args.pairs, name, args.split, args.cases)
        if not raw:
            continue
        cases = [prepare(sources, args.model) for sources in raw]
        for label, (method, color) in PICTURES.items():
            found = figures(cases, method, color=True) if color else grey_figures(raw, args.model)
            rows[label][name] = [found[key] for key in KEYS]
        if args.save:
            save(cases[0], args.save / f"{name}.png")
    means = [[label, *column_means(by_set.values())] for label, by_set in rows.items()]
    table(["Mean of the sets", *KEYS], means)
    each = [[name, label, *rows[label][name]] for name in rows["SCFNet"] for label in rows]
    table(["Set", "Picture", *KEYS], each)


if __name__ == "__main__":
    main()
