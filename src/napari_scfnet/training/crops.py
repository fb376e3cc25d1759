"""The pixels that a training step starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_scfnet.network.windows import WINDOW
from napari_scfnet.training.augment import retone, turn

PER_IMAGE = 2  # windows, over which an image's style is pooled
PLANES = 8  # images times sources in one step
GENERAL_BACKDROP_PLANES = 8
GENERAL_STAINS = 8


@dataclass(frozen=True)
class Crop:
    """Brightness as the network takes it: the backdrop's sources, the base first, then stains."""

    planes: np.ndarray  # (sources, Y, X); once windows are cut, (sources, windows, Y, X)
    backdrop: int  # how many of the sources belong to it
    noise: np.ndarray  # (sources, 2): the variance at black, and what a brightness of 1 adds


Draw = Callable[[], Crop]


def own_images(draw: Draw, rng: np.random.Generator) -> list[Crop]:
    """Windows of a lab's images, only turned and flipped."""
    first = draw()
    count = max(1, PLANES // len(first.planes))
    crops = [first, *(draw() for _ in range(count - 1))]
    return [windows_of(crop, rng) for crop in crops]


def mixed_images(draw: Draw, rng: np.random.Generator) -> list[Crop]:
    """Windows for a model that must serve any modalities: a backdrop beside unrelated stains."""
    rivals = 3 if rng.random() < 0.25 else 2
    count = round(GENERAL_BACKDROP_PLANES / rivals)
    images = []
    for _ in range(count):
        backdrop = _backdrop(draw, rivals, rng)
        stains = [_stain(draw, rng) for _ in range(round(GENERAL_STAINS / count))]
        planes = np.concatenate([backdrop, *(stain.planes for stain in stains)])
        noise = np.concatenate([np.zeros((rivals, 2)), *(stain.noise for stain in stains)])
        images.append(Crop(planes, rivals, noise))
    return images


def _backdrop(draw: Draw, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly sources that compete as a backdrop; at times any, as when a kind is mistaken."""
    crop = draw()
    while crop.backdrop < 2 and (len(crop.planes) < 2 or rng.random() > 0.1):
        crop = draw()
    base, *others = windows_of(crop, rng).planes
    planes = [base, *rng.permutation(others)]
    while len(planes) < count:
        planes.append(windows_of(draw(), rng).planes[-1])
    planes = planes[:count]
    if rng.random() < 0.15:
        planes = list(rng.permutation(planes))
    return np.stack([retone(plane.clip(0, 1), rng) for plane in planes])


def _stain(draw: Draw, rng: np.random.Generator) -> Crop:
    """One stain at another brightness, and often on a background that was left in."""
    crop = draw()
    while crop.backdrop == len(crop.planes):
        crop = draw()
    index = int(rng.integers(crop.backdrop, len(crop.planes)))
    single = Crop(crop.planes[[index]], 0, crop.noise[[index]])
    gain = float(np.exp(rng.uniform(-0.7, 0.4)))
    if rng.random() < 0.08:
        gain *= rng.choice([0.05, 3])
    offset = rng.uniform(0, 0.35) if rng.random() < 0.4 else rng.uniform(-0.05, 0)
    planes = gain * windows_of(single, rng).planes + offset
    return Crop(planes.astype(np.float32), 0, single.noise * [gain**2, gain])


def windows_of(crop: Crop, rng: np.random.Generator) -> Crop:
    """`PER_IMAGE` windows at random places, turned and flipped."""
    missing = [(0, max(0, WINDOW - side)) for side in crop.planes.shape[1:]]
    planes = np.pad(crop.planes, [(0, 0), *missing], "reflect") if np.any(missing) else crop.planes
    corners = rng.integers(np.subtract(planes.shape[1:], WINDOW - 1), size=(PER_IMAGE, 2))
    windows = [turn(planes[:, y : y + WINDOW, x : x + WINDOW], rng) for y, x in corners]
    return replace(crop, planes=np.stack(windows, 1))
