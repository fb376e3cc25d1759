"""Random changes that teach one network to serve any modalities."""

import numpy as np


def turn(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flip and transpose the last two axes."""
    down, across = 2 * rng.integers(2, size=2) - 1
    flipped = planes[..., ::down, ::across]
    return flipped.swapaxes(-1, -2) if rng.random() < 0.5 else flipped


def retone(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give one source in 0..1 another contrast; at times invert, lift, dim or overexpose it."""
    gamma, gain = np.exp(rng.uniform(-0.3, 0.3, 2)).tolist()
    planes = planes**gamma * gain
    if rng.random() < 0.08:
        planes = 1 - planes
    if rng.random() < 0.1:
        lift = rng.uniform(0, 0.4)
        planes = lift + (1 - lift) * planes
    if rng.random() < 0.15:
        planes = planes * rng.uniform(0, 0.6)
    elif rng.random() < 0.08:
        planes = planes * rng.uniform(1.2, 2)
    return planes.clip(0, 1)
