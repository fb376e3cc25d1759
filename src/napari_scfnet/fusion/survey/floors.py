"""The background under a stain: its level, and the smooth floor that makes it uneven.

Places run from −1 to 1 across the field. A floor is the six coefficients of `terms`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_scfnet.fusion.survey.levels import BLOCK, Levels, at, ranked

ENVELOPE = 0.15  # the share of the blocks that may lie below the first fit
ON_IT = 0.3  # the share that must lie on a floor
BELOW_IT = 0.03  # and the most that may lie clearly below
TOLERANCE = 0.025  # of the stain's span; a block this near the floor lies on it
MOST_FALLOFF = 5  # the brightest background over the darkest; no lens is worse
SLIGHT = 0.25  # of the objects' height; a lower floor is plausible whatever its falloff
EVEN = 0.008  # of the stain's span; a lower floor is not worth taking away
FEWEST_NINTHS = 4  # of the field, that a floor must be seen in
MOST_BLOCKS = 1024  # in the first fit


@dataclass(frozen=True)
class Background:
    level: float  # the mean over the field
    roughness: float  # the deviation of the blocks that lie on it
    floor: np.ndarray | None  # how it departs from `level`; None if it is even
    places: np.ndarray  # of the sample's windows

    def evened(self, squares: np.ndarray) -> np.ndarray:
        """Take the floor from values that cover each of the sample's windows."""
        if self.floor is None:
            return squares
        return squares - height(self.floor.tolist(), *centres(self.places, squares.shape))


def terms(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """All but the first have a mean of 0 over the field."""
    return np.stack([np.ones_like(y), y, x, y * y - 1 / 3, x * x - 1 / 3, y * x], -1)


def height(floor: Sequence[float], y: Any, x: Any) -> Any:
    """The sum of `terms` times `floor`, for a column and a row of NumPy or torch."""
    mean, tilt_y, tilt_x, bend_y, bend_x, twist = floor
    along_y = (tilt_y + bend_y * y) * y + (mean - (bend_y + bend_x) / 3)
    along_x = (tilt_x + bend_x * x) * x
    return along_y + along_x + twist * y * x


def centres(places: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where (windows, rows, columns) squares lie, given each window's top, bottom, left, right."""
    top, bottom, left, right = places.T[..., None, None]
    down = (np.arange(shape[1])[:, None] + 0.5) / shape[1]
    across = (np.arange(shape[2]) + 0.5) / shape[2]
    return top + (bottom - top) * down, left + (right - left) * across


def find_background(levels: Levels, places: np.ndarray) -> Background:
    """A floor if much of the field lies on one and nothing below it; else the darkest level."""
    is_known = np.isfinite(levels.blocks)
    blocks = levels.blocks[is_known].astype(float)
    if not blocks.size:
        return Background(at(levels.pixels, 0), 0, None, places)
    darkest = float(np.percentile(blocks, 1))
    span = at(ranked(levels.cells), 0.998) - darkest
    if span <= 0:
        return Background(darkest, 0, None, places)
    tolerance = max(TOLERANCE, 3 * levels.dark_noise / BLOCK / span)
    heights = (blocks - darkest) / span
    y, x = (along[is_known] for along in np.broadcast_arrays(*centres(places, is_known.shape)))

    design = terms(y, x)
    floor = _settled(design, heights, _envelope(design, heights), tolerance)
    surface = design @ floor
    rest = heights - surface
    is_on = abs(rest) < tolerance
    if _is_background(rest, tolerance, y, x) and _is_plausible(surface, rest, darkest / span):
        departure = np.append(0, span * floor[1:])
        roughness = _roughness(rest[is_on])
        if np.ptp(surface) > max(EVEN, 3 * roughness):
            return Background(darkest + span * floor[0], span * roughness, departure, places)

    level = _settled(design[:, :1], heights, np.zeros(1), tolerance)[0]
    rest = heights - level
    roughness = _roughness(rest[abs(rest) < tolerance])
    return Background(darkest + span * level, span * roughness, None, places)


def _envelope(design: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Quantile regression, by reweighted least squares."""
    chosen = np.random.default_rng(0).permutation(len(heights))[:MOST_BLOCKS]
    design = design[chosen]
    heights = heights[chosen]
    weights = np.ones(len(heights))
    for _ in range(14):
        floor = _fit(design, heights, weights)
        rest = heights - design @ floor
        weights = np.where(rest > 0, ENVELOPE, 1 - ENVELOPE) / np.maximum(abs(rest), 0.002)
    return floor


def _settled(
    design: np.ndarray, heights: np.ndarray, floor: np.ndarray, tolerance: float
) -> np.ndarray:
    """Move a surface to the middle of the blocks near it. Faint signal above it pulls little."""
    for _ in range(3):
        rest = heights - design @ floor
        weights = (abs(rest) < tolerance) / np.maximum(abs(rest), tolerance / 8)
        floor = floor + _fit(design, rest, weights)
    return floor


def _fit(design: np.ndarray, heights: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = design.T * weights
    steadying = 1e-6 * (weights.sum() + 1) * np.eye(len(weighted))
    return np.asarray(np.linalg.solve(weighted @ design + steadying, weighted @ heights))


def _is_background(rest: np.ndarray, tolerance: float, y: np.ndarray, x: np.ndarray) -> bool:
    """Whether enough blocks lie on the surface, wherever there are any, and hardly any below."""
    is_on = abs(rest) < tolerance
    ninths = (3 * np.floor(1.5 * (y + 1)) + np.floor(1.5 * (x + 1))).astype(int)
    counts = np.bincount(ninths, minlength=9)
    on_each = np.bincount(ninths, is_on, 9) / counts.clip(1)
    needed = max(np.count_nonzero(counts) - 1, FEWEST_NINTHS)
    is_everywhere = (on_each > ON_IT / 5).sum() >= needed
    is_lowest = np.mean(rest < -2 * tolerance) < BELOW_IT
    return bool(len(rest) >= 36 and is_on.mean() > ON_IT and is_everywhere and is_lowest)


def _is_plausible(surface: np.ndarray, rest: np.ndarray, darkest: float) -> bool:
    """Whether uneven light could cause it. A steeper surface is a stain that fills the field."""
    is_gentle = darkest + surface.max() < MOST_FALLOFF * (darkest + surface.min())
    return bool(is_gentle or np.ptp(surface) < SLIGHT * rest.max())


def _roughness(rest: np.ndarray) -> float:
    """From the blocks below the surface, since those above may hold faint signal."""
    below = rest[rest < 0]
    return float(np.sqrt(np.mean(below**2))) if below.size else 0
