"""How well registration undoes known moves of real pairs.

    python benchmarks/registration.py PAIRS [--split test] [--cases 5]

Each other source is moved by up to 30 px, and for affine also by up to 5° and 3% in scale. The
error is the mean distance, over the middle half of the image, to the estimate for the unmoved
pair. A pair that is reported as not alignable stays where it is, and counts with that error.
"""

import argparse
import itertools
import warnings

import numpy as np
from common import add_pairs_argument, add_split_argument, as_pairs, cases, sets, table
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from napari_scfnet import Notice, Stack, fuse


def estimate(base: np.ndarray, other: np.ndarray, kind: str) -> tuple[np.ndarray, bool]:
    """The 3×3 matrix from the base's pixels to the other's, and whether it was applied."""
    if kind == "phase":
        matrix = np.eye(3)
        matrix[:2, 2] = -phase_cross_correlation(base, other, upsample_factor=10)[0]
        return matrix, True
    record = fuse([Stack(base), Stack(other)], method="max", align=kind).record
    found = record["sources"][1]["registration"][0]
    return np.array(found["matrix"])[1:, 1:], found["applied"]


def random_move(shape: tuple[int, ...], affine: bool, rng: np.random.Generator) -> np.ndarray:
    angle, scale = (np.radians(rng.uniform(-5, 5)), rng.uniform(0.97, 1.03)) if affine else (0, 1)
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = np.array(shape) / 2
    shift = rng.uniform(0, 30) * np.exp(2j * np.pi * rng.random())
    move = np.eye(3)
    move[:2] = np.column_stack([linear, centre - linear @ centre + [shift.real, shift.imag]])
    return move


def error(base: np.ndarray, other: np.ndarray, kind: str, move: np.ndarray) -> tuple[float, bool]:
    moved = ndimage.affine_transform(other, move, order=1, mode="nearest")
    (still, _), (found, applied) = (estimate(base, image, kind) for image in (other, moved))
    points = np.array(
        [*itertools.product(*(np.linspace(n / 4, 3 * n / 4, 5) for n in base.shape), [1])]
    )
    return np.linalg.norm((move @ found - still) @ points.T, axis=0).mean(), applied


def summary(name: str, trials: np.ndarray) -> list[object]:
    """A row of the table, from (pairs, kinds, 2) errors and whether each was applied."""
    row: list[object] = [name, len(trials)]
    for errors, applied in trials.transpose(1, 2, 0):
        row += [np.median(errors), np.mean(errors < 2), applied.mean()]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    add_split_argument(parser)
    parser.add_argument("--cases", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    rng = np.random.default_rng(0)
    kinds = ("shift", "phase", "affine")
    flat = [name for name, about in sets(args.pairs).items() if about["dims"] == "2d"]
    pairs = {
        name: as_pairs(cases(args.pairs, name, args.split, args.cases))[: args.cases]
        for name in flat
    }
    pairs = {name: found for name, found in pairs.items() if found}
    results = {}
    for name, found in pairs.items():
        rows = []
        for base, other in found:
            shift, affine = (random_move(base.shape, full, rng) for full in (False, True))
            rows.append([error(base, other, k, affine if k == "affine" else shift) for k in kinds])
        results[name] = np.array(rows)
    results["all"] = np.concatenate(list(results.values()))
    header = [
        "Set",
        "Pairs",
        *(f"{k}: {what}" for k in kinds for what in ("median px", "within 2 px", "applied")),
    ]
    table(header, [summary(name, trials) for name, trials in results.items()])
    everything = [pair for found in pairs.values() for pair in found]
    for kind in ("shift", "affine"):
        refused = []
        for index, (base, _) in enumerate(everything):
            other = everything[(index + len(everything) // 2) % len(everything)][1]
            common = tuple(slice(min(sides)) for sides in zip(base.shape, other.shape, strict=True))
            refused.append(not estimate(base[common], other[common], kind)[1])
        print(
            f"Unrelated pairs reported as not alignable, {kind}: {sum(refused)} of {len(refused)}"
        )


if __name__ == "__main__":
    main()
