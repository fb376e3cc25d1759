"""Random changes that teach one network to serve any pair of modalities."""

import numpy as np


def vary(patch: np.ndarray, rng: np.random.Generator, *, roles: bool) -> np.ndarray:
    """Flip a (sources, Y, X) patch and change each source's tone.

    With `roles`, sources may also be inverted, lifted or made the base.
    """
    patch = patch[..., :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    if rng.random() < 0.5:
        patch = patch.swapaxes(-1, -2)
    if roles and rng.random() < 0.15:
        patch = rng.permutation(patch)
    return np.stack([_tone(source, rng, roles) for source in patch])


def _tone(source: np.ndarray, rng: np.random.Generator, roles: bool) -> np.ndarray:
    strength = 0.3 if roles else 0.1
    gamma, gain = np.exp(rng.uniform(-strength, strength, 2)).tolist()
    source = source**gamma * gain
    if roles:
        if rng.random() < 0.08:
            source = 1 - source
        if rng.random() < 0.1:
            lift = rng.uniform(0, 0.4)
            source = lift + (1 - lift) * source
        if rng.random() < 0.1:
            source = source * rng.uniform(0, 0.6)
        elif rng.random() < 0.08:
            source = source * rng.uniform(1.2, 2)
        if rng.random() < 0.15:
            ramp = np.linspace(1, rng.uniform(0.4, 1), source.shape[-1], dtype=np.float32)
            source = source * rng.choice([ramp, ramp[::-1]])
    return source.clip(0, 1)
