"""Colour: the hues of the shares, mixed in Oklab and set to the picture's lightness.

A hue is Oklab's a and b over its L, which stay the same as a colour is dimmed. A tint is linear
R, G and B over their luminance, less 1, so that grey is exactly 0. Both lie along a first axis.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.fusion.hues import Hue

# Ottosson, "A perceptual color space for image processing", 2020.
RGB_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
CONES_TO_OKLAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]])
CONES_TO_RGB = np.linalg.inv(RGB_TO_CONES)
MATRICES = {
    "cones": RGB_TO_CONES,
    "oklab": CONES_TO_OKLAB,
    "hue to cones": np.linalg.inv(CONES_TO_OKLAB)[:, 1:],
    "excess and luminance": np.vstack([(np.eye(3) - LUMINANCE), LUMINANCE]) @ CONES_TO_RGB,
    "luminance": LUMINANCE,
    "luma": np.array([[0.299, 0.587, 0.114]]),
}
# sRGB is this power of its values plus this offset.
GAMMA = 2.4
OFFSET = 0.055

NORM = 0.42
EVEN = 1.0
GREYNESS = 0.7  # how strongly a share without a hue pales the others
FAINT = 0.13  # a share below this has hardly any colour, as it may be background
DIMMEST = 0.04  # on black, colours come in up to this share
TINY = 1e-6


def mix(shares: Sequence[Tensor], hues: Sequence[Hue], own: dict[int, Tensor]) -> Tensor:
    """The tint of the shares together.

    Their hues are divided by the root of their squares and not by their sum, so that many stains
    together keep a strong colour, and each still moves it.
    """
    mixed = shares[0].new_zeros(2, *shares[0].shape)
    squares = torch.full_like(shares[0], TINY**2)
    pale = torch.zeros_like(squares)
    for index, (share, hue) in enumerate(zip(shares, hues, strict=True)):
        if hue.is_ground:
            pale.add_(share, alpha=GREYNESS)
            if index in own:
                mixed.addcmul_(share, hue_of(own[index]), value=GREYNESS)
            continue
        signal = (share - hue.background).relu_()
        amount = signal - signal.clamp(max=FAINT) * (1 - signal.clamp(max=FAINT) / (2 * FAINT))
        squares.addcmul_(amount, amount)
        mixed.addcmul_(amount, hue_of(own[index]) if index in own else _look_up(hue, share))
    mixed /= squares.sqrt_().mul_(NORM).add_(pale.relu_()).clamp_(min=DIMMEST)
    cones = _times("hue to cones", mixed).add_(1).pow_(3).sub_(1)
    linear = _times("excess and luminance", cones)
    return linear[:3].div_(linear[3].add_(1).clamp_(min=0.05))


def as_light_as(grey: Tensor, tint: Tensor) -> Tensor:
    """RGB with exactly the lightness of `grey`. Where a screen cannot show it, the colour pales."""
    lifted = grey + OFFSET
    headroom = _power((1 + OFFSET) / lifted, GAMMA).sub_(1).clamp_(min=TINY)
    excess = torch.maximum(tint.amax(0).div_(headroom), tint.amin(0).neg_()).clamp_(min=1)
    factors = _power(tint.div_(excess).add_(1), 1 / GAMMA)
    return torch.addcmul(grey, lifted, factors.sub_(1)).clamp_(0, 1)


def as_bright_as(grey: Tensor, tint: Tensor) -> Tensor:
    """RGB whose largest is `grey`."""
    linear = tint.add_(1)
    factors = _power(linear.div_(linear.amax(0)), 1 / GAMMA)
    return torch.addcmul(grey, grey + OFFSET, factors.sub_(1)).clamp_(0, 1)


def hue_of(rgb: Tensor) -> Tensor:
    oklab = _times("oklab", _power(_times("cones", _linear(rgb)), 1 / 3))
    return oklab[1:] / oklab[0]


def lightness_beyond_luma(rgb: Tensor) -> Tensor:
    """By what share a colour is lighter than the grey of its luma."""
    grey = _power(_times("luminance", _linear(rgb)), 1 / GAMMA)
    return (grey / (_times("luma", rgb) + OFFSET))[0] - 1


def _look_up(hue: Hue, share: Tensor) -> Tensor:
    table = _table(hue, share.device)
    if table.shape[1] == 1:
        return table.view(2, 1, 1, 1)
    rows = (share.clamp(0, 1) * (table.shape[1] - 1)).round_().long()
    return table[:, rows]


def _table(hue: Hue, device: torch.device) -> Tensor:
    rgb = torch.tensor(hue.table, dtype=torch.float32, device=device).T
    hues = hue_of(rgb)
    return hues * (0.33 * (1 - rgb.amin(0)) / hues.norm(dim=0).clamp(min=1e-3)) ** EVEN


def _linear(rgb: Tensor) -> Tensor:
    """Up to a common factor."""
    return _power(rgb + OFFSET, GAMMA)


def _power(values: Tensor, exponent: float) -> Tensor:
    return values.clamp(min=TINY**2).log_().mul_(exponent).exp_()


def _times(name: str, planes: Tensor) -> Tensor:
    product = _matrix(name, planes.device) @ planes.flatten(1)
    return product.view(-1, *planes.shape[1:])


@cache
def _matrix(name: str, device: torch.device) -> Tensor:
    return torch.tensor(MATRICES[name], dtype=torch.float32, device=device)
