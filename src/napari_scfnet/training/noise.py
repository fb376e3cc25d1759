"""Noise to add to stains, from which the network learns what noise is."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.training.crops import PER_IMAGE
from napari_scfnet.training.targets import blur

DEVIATIONS = (0.008, 0.55)  # at a brightness of 1, for a general model
OWN_SHARES = (0.4, 1.0)  # the variance that is added to a lab's images, over their own
MISJUDGED = 0.25  # by how much, as a logarithm, a survey may miss the variance
TINY = 1e-8


@dataclass(frozen=True)
class Noise:
    """Added noise as (1, windows, Y, X), and all that a survey would then measure."""

    added: Tensor
    own_share: Tensor  # the variance that the stains had already, over that of `added`
    model: Tensor  # (2, 1, windows, 1, 1): the variance at black, and what a brightness of 1 adds


def draw_noise(stains: Tensor, own: np.ndarray, rng: np.random.Generator, general: bool) -> Noise:
    """`stains` is (1, windows, Y, X), and `own` the (images, 2) noise that they hold."""
    images = len(own)

    def per_window(values: np.ndarray) -> Tensor:
        repeated = np.repeat(values, PER_IMAGE, 0).T
        return stains.new_tensor(repeated)[..., None, :, None, None]

    added = own * rng.uniform(*OWN_SHARES, (images, 1))
    if general:
        added = np.maximum(added, _any_camera(images, rng))
    level = blur(stains, 1.5).relu()
    own_variance = _variance(per_window(own), level)
    added_variance = _variance(per_window(added), level)

    random = torch.Generator().manual_seed(int(rng.integers(2**62)))
    grain = torch.randn(stains.shape, generator=random).to(stains.device)
    measured = np.ones((images, 1))
    if general:
        measured = np.exp(rng.uniform(-MISJUDGED, MISJUDGED, (images, 1)))
        # Demosaicing, compression and resampling leave noise that is coarser than a pixel.
        coarse = blur(grain, rng.uniform(0.4, 0.75))
        is_coarse = per_window(rng.random(images) < 0.2) > 0
        grain = torch.where(is_coarse, coarse / coarse.std(), grain)
    finest = _finest_variance(grain)
    model = per_window(measured * own) + per_window(measured * added) * finest
    return Noise(grain * added_variance.sqrt(), own_variance / added_variance, model)


def _any_camera(images: int, rng: np.random.Generator) -> np.ndarray:
    """From read noise alone to photon noise alone."""
    least, most = np.log(DEVIATIONS)
    variance = np.exp(2 * rng.uniform(least, most, images))
    read_share = rng.uniform(-0.1, 1.3, images).clip(0.02, 1) ** 2
    return variance[:, None] * np.stack([read_share, 1 - read_share], 1)


def _variance(model: Tensor, level: Tensor) -> Tensor:
    return model[0] + model[1] * level + TINY


def _finest_variance(grain: Tensor) -> Tensor:
    """Of each window's finest diagonal detail, which is what a survey goes by."""
    rows = grain[..., ::2, :] - grain[..., 1::2, :]
    detail = (rows[..., ::2] - rows[..., 1::2]) / 2
    return detail.square().mean((-2, -1), keepdim=True)
