"""Black-box probes of what a fusion keeps. Sources are (sources, Y, X) in 0..1, the base first."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch

Fusion = Callable[[np.ndarray], np.ndarray]
Mark = tuple[np.ndarray, np.ndarray]  # a profile, and the weights that read its contrast

CELL = 48  # pixels between marks
JITTER = 7  # pixels that a mark may lie off its cell's centre
HALF = 16  # pixels from a mark's centre to its edge
AMPLITUDE = 0.15
ENOUGH = 0.6  # the share of its contrast at which a mark counts as kept
GRAIN = 0.03  # the deviation of the added noise


def ridge(distance: np.ndarray, sigma: float) -> Mark:
    """A Gaussian profile over the distance from some shape, read as core minus surround."""
    profile = np.exp(-((distance / sigma) ** 2) / 2)
    core = distance <= sigma
    surround = (distance >= 3 * sigma) & (distance <= 4 * sigma)
    return profile, core / core.sum() - surround / surround.sum()


RADIUS = np.hypot(*(np.indices((2 * HALF + 1,) * 2) - HALF))
SPOTS = (ridge(RADIUS, 1.5), ridge(RADIUS, 4))


def kept(
    fusion: Fusion,
    sources: np.ndarray,
    plain: np.ndarray,
    index: int,
    marks: Sequence[Mark] = SPOTS,
) -> float:
    """The share of faint marks, planted in one source, that keep 60% of their contrast."""
    random = torch.Generator().manual_seed(0)
    source = sources[index]
    planted = sources.copy()
    readings = []
    cells = itertools.product(*(range(CELL // 2, n - CELL // 2, CELL) for n in source.shape))
    for cell, (profile, reader) in zip(cells, itertools.cycle(marks)):
        centre = tuple(
            c - JITTER + int(torch.randint(2 * JITTER, (), generator=random)) for c in cell
        )
        box = tuple(slice(c - HALF, c + HALF + 1) for c in centre)
        planted[index][box] += profile * (AMPLITUDE if source[centre] <= 0.7 else -AMPLITUDE)
        readings.append((box, reader))
    if not readings:
        return np.nan
    planted = planted.clip(0, 1)
    put = planted[index] - source
    got = fusion(planted) - plain
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = np.array(
            [np.vdot(got[box], reader) / np.vdot(put[box], reader) for box, reader in readings]
        )
    return float(np.mean(gains >= ENOUGH))


def noise(fusion: Fusion, sources: np.ndarray, plain: np.ndarray, index: int) -> float:
    """The share of white noise, added to one source, that shows as grain in the result."""
    noisy = sources.copy()
    grain = torch.randn(plain.shape, generator=torch.Generator().manual_seed(0)).numpy()
    noisy[index] = (sources[index] + GRAIN * grain).clip(0, 1)
    put = np.diff(noisy[index] - sources[index])
    got = np.diff(fusion(noisy) - plain)
    return float(np.linalg.norm(got) / np.linalg.norm(put))


def washed(plain: np.ndarray, sources: np.ndarray) -> float:
    """The share of pixels that are white although no source is."""
    return float(np.mean((255 * plain >= 254.5) & (255 * sources.max(0) < 250)))
