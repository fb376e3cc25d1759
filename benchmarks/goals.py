"""What each goal of training gains, on other images than those that it was trained on.

    python benchmarks/goals.py PAIRS TASKS [--only objects noise removal] [--keep FOLDER]

TASKS is laid out like PAIRS, and holds the sets with masks and with long exposures. Dice is that
of one threshold after a blur of one pixel; the threshold is chosen on the train split.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    add_pairs_argument,
    add_split_argument,
    paths_of,
    raw_cases,
    raw_plane,
    sets,
    stretched,
    table,
)
from denoising import psnr
from scipy import ndimage
from skimage.color import rgb2lab

from napari_scfnet import Painting, Settings, fuse, read, survey, train
from napari_scfnet.core.lazy import whole
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.network.model import Model

Case = tuple[list[np.ndarray], np.ndarray]
Show = Callable[[list[np.ndarray]], np.ndarray]

LEVELS = np.linspace(0, 1, 256)
POSITIVE = {"ki67": 2}  # the label of the objects, in sets that have several
SIDE = 512
ROWS, COLUMNS = np.indices((SIDE, SIDE))


def trained(
    args: argparse.Namespace, name: str, examples: list, **options: Any
) -> tuple[Model, float]:
    start = time.perf_counter()
    model = train(examples, base=0, **{"minutes": args.minutes} | options)
    if args.keep:
        model.save(args.keep / f"{name}.safetensors", overwrite=True)
    return model, time.perf_counter() - start


def labelled(args: argparse.Namespace, name: str, split: str) -> list[Case]:
    folder = args.pairs if name in sets(args.pairs) else args.tasks
    found = []
    for paths in paths_of(folder, name, split):
        paths.append(paths[0].parents[1] / "mask" / paths[0].name)
        if paths[0].name.endswith(".nii.gz"):
            scene = make_scene([read(path) for path in paths], Settings(base=0))
            *sources, mask = (source.read(whole(scene.shape))[0][0] for source in scene.sources)
        else:
            *sources, mask = map(raw_plane, paths)
        found.append((sources, mask == POSITIVE[name] if name in POSITIVE else mask > 0.5))
    return found


def dice_by_level(show: Show, cases: list[Case]) -> np.ndarray:
    """For bright objects at each level, and then for dark ones."""
    rows = []
    for sources, mask in cases:
        image = ndimage.gaussian_filter(show(sources), 1, axes=(-2, -1))
        below = [np.searchsorted(np.sort(v, None), LEVELS) for v in (image[mask], image)]
        hits = np.concatenate([mask.sum() - below[0], below[0]])
        found = np.concatenate([mask.size - below[1], below[1]])
        rows.append(2 * hits / (found + mask.sum()))
    return np.mean(rows, 0)


def objects(args: argparse.Namespace) -> None:
    def row(name: str, title: str, pick: Callable = list, **options: Any) -> list[object]:
        learned, tests = (labelled(args, name, split) for split in ("train", args.split))

        def dice(show: Show) -> float:
            return dice_by_level(show, tests)[dice_by_level(show, learned).argmax()]

        examples, masks = map(list, zip(*pick(learned), strict=True))
        model, seconds = trained(args, title, examples, masks=masks, **options)
        alone = max(dice(lambda s, i=i: stretched(s[i])) for i in range(len(examples[0])))
        general, taught = (
            dice(lambda s, m=m: fuse(s, model=m, base=0, dtype="f4")) for m in ("general", model)
        )
        return [title, seconds, alone, general, taught]

    def ten_cells(cases: list[Case]) -> list[Case]:
        sources, mask = cases[0]
        cells, count = ndimage.label(mask)
        return [(sources, np.isin(cells, 1 + np.random.default_rng(0).permutation(count)[:10]))]

    def rows() -> Iterator[list[object]]:
        for name in ("sts_petct", "ms_brain", "ki67"):
            yield row(name, name)
        for name in ("yeast", "deepcell"):
            yield row(name, name, minutes=min(args.minutes, 0.6))
        yield row("deepcell", "deepcell, ten cells", ten_cells)

    table(["Set", "Seconds", "Best source", "general", "Taught"], rows())


def noise(args: argparse.Namespace) -> None:
    examples = raw_cases(args.tasks, "w2s", "train", None)
    model, seconds = trained(args, "w2s", examples, goal="noise")
    exposures = [
        (raw_plane(path), raw_plane(path.parents[1] / f"{path.parent.name}_clean" / path.name))
        for paths in paths_of(args.tasks, "w2s", args.split)
        for path in paths
    ]

    def decibels(model: object) -> float:
        options = {"model": model, "base": 0, "flatten": False, "dtype": "f4"}
        return np.mean(
            [psnr(fuse([0 * short, short], **options), long) for short, long in exposures]
        )

    before, after = model.about["scores"].values()
    rows = [
        ["general", "", decibels("general"), before["noise"], before["kept"]],
        ["Taught", seconds, decibels(model), after["noise"], after["kept"]],
    ]
    table(["Model", "Seconds", "dB", "Noise let through", "Faint spots kept"], rows)


def artefacts(kind: str, seed: int) -> list[np.ndarray]:
    """Eight of them, each as a share of a stain's range."""
    rng = np.random.default_rng(seed)
    if kind == "stripes":
        rows = 62 * np.arange(8) + rng.integers(20, size=8)
        return [0.4 * np.exp(-((ROWS - row - COLUMNS / 10) ** 2) / 4.5) for row in rows]
    distances = [np.hypot(ROWS - y, COLUMNS - x) for y, x in rng.integers(30, 480, (8, 2))]
    if kind == "specks":
        return [np.exp(-((distance / rng.uniform(2, 3.5)) ** 2) / 2) for distance in distances]
    grains = ndimage.gaussian_filter(rng.normal(size=ROWS.shape), 1) > 0
    return [0.2 * (1 + grains) * (1 - np.tanh((distance - 13) / 2)) for distance in distances]


def spoiled(sources: list[np.ndarray], added: np.ndarray) -> list[np.ndarray]:
    """With something added to the nuclear stain."""
    base, nuclear, *others = sources
    return [base, nuclear + added * np.ptp(np.percentile(nuclear, (0.1, 99.9))), *others]


def removed(model: Model, sources: list[np.ndarray], things: list, judged: slice) -> list[float]:
    """The share of their colour difference that things lose, and that by which nuclei change."""
    dirty = spoiled(sources, sum(things))
    options = {"survey": survey(dirty, base=0), "color": True, "dtype": "f4"}
    unstained = [sources[0], np.full_like(sources[1], np.percentile(sources[1], 5)), *sources[2:]]
    before, clean, bare = (rgb2lab(fuse(s, **options)) for s in (dirty, sources, unstained))
    after = rgb2lab(fuse(dirty, model=model, **options))
    cores = np.any([thing > thing.max() / 2 for thing in things[judged]], 0)
    nuclei = (ndimage.gaussian_filter(stretched(sources[1]), 2) > 0.3) & (sum(things) < 0.01)

    def distance(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> float:
        return np.linalg.norm(first - second, axis=-1)[where].mean()

    lost = 1 - distance(after, clean, cores) / distance(before, clean, cores)
    return [lost, distance(after, before, nuclei) / distance(clean, bare, nuclei)]


def removal(args: argparse.Namespace) -> None:
    painted, *_ = raw_cases(args.pairs, "cell_painting", "train", 1)
    fields = raw_cases(args.pairs, "cell_painting", args.split, 4)
    others = [[source[:SIDE, :SIDE] for source in sources] for sources in fields]

    def row(kind: str, count: int) -> list[object]:
        things = artefacts(kind, 0)
        strokes = np.any([thing > thing.max() / 4 for thing in things[:count]], 0)
        painting = Painting(1, 2 * ndimage.binary_dilation(strokes, iterations=2))
        model, seconds = trained(args, kind, [spoiled(painted, sum(things))], painting=painting)
        elsewhere = [
            removed(model, sources, artefacts(kind, seed), slice(None))
            for seed, sources in enumerate(others, 1)
        ]
        here = removed(model, painted, things, slice(count))
        return [f"{count} {kind}", seconds, *here, *np.mean(elsewhere, 0)]

    header = ["Painted", "Seconds", "They lose", "Nuclei change", "Others lose", "Nuclei there"]
    table(header, (row(*case) for case in (("specks", 4), ("stripes", 2), ("blobs", 4))))


def main() -> None:
    parts = {part.__name__: part for part in (objects, noise, removal)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--minutes", type=float, default=1.9)
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    add_split_argument(parser)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
