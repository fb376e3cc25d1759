"""Simulated stains without any noise, from which a general model learns what signal looks like."""

import numpy as np
from specimens import blur, texture


def stain(rng: np.random.Generator, side=256) -> np.ndarray:
    """One or two kinds of structure under a lens of any sharpness, with a bright level of 1."""
    shape = (side, side)
    cells = _cells(shape, rng)
    structures = [_bodies, _outlines, _fibres, _tubules, _spots, _cytoplasm]
    dye = np.zeros(shape)
    for structure in rng.choice(structures, rng.integers(1, 3), replace=False):
        sharp = blur(structure(cells, rng), _between(0.5, 2.5, rng))
        dye += rng.uniform(0.3, 1) * sharp / max(np.percentile(sharp, 99.8), sharp.max() / 3, 1e-6)
    out_of_focus = rng.uniform(0, 1.5) ** 2 * blur(dye, _between(3, 20, rng))
    image = dye + out_of_focus * (rng.random() < 0.7)
    return (image / max(np.percentile(image, 99.8), image.max() / 3, 1e-6)).astype(np.float32)


def _between(low, high, rng):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _cells(shape, rng):
    """Smooth patches of any size and density, each of its own brightness."""
    size = _between(4, 45, rng)
    inside = texture(shape, size, rng) > rng.uniform(-0.8, 1.8)
    return inside * np.exp(rng.uniform(0, 0.7) * texture(shape, 2 * size, rng))


def _bodies(cells, rng):
    grain = texture(cells.shape, _between(0.7, 4, rng), rng)
    return cells * np.exp(rng.uniform(0, 0.35) * grain)


def _outlines(cells, rng):
    return np.hypot(*np.gradient(blur(cells, 0.6))) + rng.uniform(0, 0.1) * cells


def _cytoplasm(cells, rng):
    mottle = sum(texture(cells.shape, sigma, rng) * sigma**0.5 for sigma in (1.5, 4, 12))
    return blur(cells, _between(1, 12, rng)) * np.exp(rng.uniform(0.01, 0.09) * mottle)


def _tubules(cells, rng):
    size = _between(2, 7, rng)
    ridges = np.exp(-((size * texture(cells.shape, size, rng)) ** 2))
    is_there = texture(cells.shape, 1.5 * size, rng) > rng.uniform(-0.5, 0.8)
    return blur(cells, 3) * ridges * is_there


def _spots(cells, rng):
    places = rng.random(cells.shape) < _between(1e-4, 1e-2, rng) * (0.1 + (cells > 0))
    return blur(places * rng.lognormal(0, 0.6, cells.shape), _between(0.3, 3, rng))


def _fibres(cells, rng):
    """Bent lines of any brightness, such as neurites and actin; at times all run one way."""
    side = len(cells)
    image = np.zeros(cells.shape)
    common = rng.uniform(0, np.pi)
    spread = rng.choice([0.2, 3])
    for _ in range(int(_between(3, 120, rng))):
        turns = rng.normal(0, _between(0.002, 0.04, rng), rng.integers(80, 4 * side))
        angles = rng.normal(common, spread) + turns.cumsum()
        steps = np.stack([np.sin(angles), np.cos(angles)]) / 2
        path = rng.uniform(0, side, (2, 1)) + steps.cumsum(1)
        np.add.at(image, tuple(path.astype(int) % side), rng.lognormal(0, 0.7))
    return image
