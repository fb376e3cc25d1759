"""Colour: the hues of the shares, mixed in Oklab and set to the picture's lightness.

A hue is Oklab's a and b over its L, which stay the same as a colour is dimmed. A tint is linear
R, G and B over their luminance, less 1, so that grey is exactly 0. Both lie along a first axis.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.fusion.hues import Hue
from napari_scfnet.fusion.survey.tones import LUMA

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
    "luma": LUMA[None],
}
# sRGB is this power of its values plus this offset.
GAMMA = 2.4
OFFSET = 0.055

PALEST = 0.45  # a brighter ground pales the colours no further
DIMMEST = 0.02  # on black, colours come in up to this share
FULL_HUE = 0.33  # about that of a screen's purest colours
PUREST = 1.12  # times its own colour
TINY = 1e-6


@dataclass(frozen=True)
class Mixing:
    """A mixed hue is the sum of the shares' hues, over `spread` and `paling` times these:

    the root of their squares, and the ground's share. Were it over their sum, many stains together
    would turn grey, and none would move the colour.
    """

    spread: float
    paling: float
    faint: float  # a share below this has little colour, as it may be background
    is_even: bool  # all pure colours count alike, though a screen's cyan is weaker than its blue


ON_GREY = Mixing(spread=0.4, paling=0.8, faint=0.07, is_even=True)
ON_BLACK = Mixing(spread=0.95, paling=0.8, faint=0.03, is_even=False)
PLAIN = Mixing(spread=1, paling=0.25, faint=0.02, is_even=False)


def mix(
    shares: Sequence[Tensor], hues: Sequence[Hue], own: dict[int, Tensor], mixing: Mixing
) -> Tensor:
    """The hue of the shares together. `own` holds the R, G and B of those that bring their own."""
    mixed = shares[0].new_zeros(2, *shares[0].shape)
    squares = shares[0].new_full(shares[0].shape, TINY**2)
    ground = torch.zeros_like(squares)
    purity = torch.full_like(squares, TINY)
    for index, (share, hue) in enumerate(zip(shares, hues, strict=True)):
        if hue.is_ground:
            ground += share
            if index in own:
                mixed.addcmul_(share, hue_of(own[index]), value=mixing.paling)
    if any(hues[index].is_ground for index in own):
        mixed *= (PALEST / ground.relu()).clamp_(max=1)
    for index, (share, hue) in enumerate(zip(shares, hues, strict=True)):
        if hue.is_ground:
            continue
        amount = _eased(share - hue.background, mixing.faint)
        scale = (hue.strength if mixing.is_even else 1) / mixing.faint
        squares.addcmul_(amount, amount, value=scale**2)
        purity.add_(amount, alpha=scale * _purity(hue))
        tinge = hue_of(own[index]) if index in own else _look_up(hue, share, mixing.is_even)
        mixed.addcmul_(amount, tinge, value=scale)
    root = root_of(squares)
    divisor = ground.clamp_(0, PALEST).mul_(mixing.paling).add_(root, alpha=mixing.spread)
    if mixing.is_even and not own:  # a stain that grew purer than its own colour would change hue
        length = root_of(torch.addcmul(mixed[0].square(), mixed[1], mixed[1]))
        divisor.clamp_(min=length.mul_(root).div_(purity))
    return mixed.div_(divisor.clamp_(min=DIMMEST))


def as_light_as(grey: Tensor, hue: Tensor) -> Tensor:
    """RGB with exactly the lightness of `grey`. Where a screen cannot show it, the colour pales."""
    offset = (3 * grey).clamp_(max=OFFSET)  # near black, sRGB is no power
    lifted = offset.add_(grey)
    headroom = _gain((lifted - (1 + OFFSET)).mul_(1 / (1 + OFFSET + TINY)), -GAMMA).clamp_(min=TINY)
    # Paling in Oklab keeps the hue, and comes close. Paling the tint then makes it exact.
    tint = _tint(hue.div_(_excess(_tint(hue), headroom)))
    gains = _gain(tint.div_(_excess(tint, headroom)), 1 / GAMMA)
    return torch.addcmul(grey, lifted, gains, out=gains).clamp_(0, 1)


def as_bright_as(grey: Tensor, hue: Tensor) -> Tensor:
    """RGB whose largest is `grey`."""
    linear = _tint(hue).add_(1)
    factors = _power(linear.div_(linear.amax(0)), 1 / GAMMA)
    return torch.addcmul(grey, grey + OFFSET, factors.sub_(1)).clamp_(0, 1)


def _tint(hue: Tensor) -> Tensor:
    cones = _times("hue to cones", hue).add_(1).pow_(3).sub_(1)
    linear = _times("excess and luminance", cones)
    return linear[:3].div_(linear[3].add_(1).clamp_(min=0.05))


def _excess(tint: Tensor, headroom: Tensor) -> Tensor:
    """How many times a tint reaches past white or black; at least 1."""
    return tint.amax(0).div_(headroom).clamp_(min=tint.amin(0).neg_()).clamp_(min=1)


def hue_of(rgb: Tensor) -> Tensor:
    oklab = _times("oklab", _power(_times("cones", _linear(rgb)), 1 / 3))
    return oklab[1:] / oklab[0]


def lightness_beyond_luma(rgb: Tensor) -> Tensor:
    """By what share a colour is lighter than the grey of its luma."""
    grey = _power(_times("luminance", _linear(rgb)), 1 / GAMMA)
    return (grey / (_times("luma", rgb) + OFFSET))[0] - 1


def _eased(signal: Tensor, onset: float) -> Tensor:
    """Times `onset`: nothing below 0, a parabola up to `onset`, and then a line of slope 1."""
    below = signal.clamp(0, onset)
    return signal.sub_(below, alpha=0.5).mul_(below)


def _look_up(hue: Hue, share: Tensor, is_even: bool) -> Tensor:
    table = _table(hue, is_even, share.device)
    if table.shape[1] == 1:
        return table.view(2, 1, 1, 1)
    places = share.clamp(0, 1).mul_(table.shape[1] - 1)
    rows = places.long().clamp_(max=table.shape[1] - 2)
    return table[:, rows].lerp_(table[:, rows + 1], places - rows)


@lru_cache(256)
def _purity(hue: Hue) -> float:
    if hue.table is None:
        return FULL_HUE
    return PUREST * float(_table(hue, False, torch.device("cpu")).norm(dim=0).max())


@lru_cache(256)
def _table(hue: Hue, is_even: bool, device: torch.device) -> Tensor:
    rgb = torch.tensor(hue.table, dtype=torch.float32, device=device).T
    hues = hue_of(rgb)
    if not is_even:
        return hues
    purity = 1 - rgb.amin(0)
    return hues * (FULL_HUE * purity / hues.square().sum(0).sqrt().clamp(min=1e-3))


def _linear(rgb: Tensor) -> Tensor:
    """Up to a common factor."""
    return _power(rgb + OFFSET, GAMMA)


def root_of(squares: Tensor) -> Tensor:
    """In place. On many CPUs this is faster than `sqrt`."""
    return squares.rsqrt_().reciprocal_()


def _gain(excess: Tensor, exponent: float) -> Tensor:
    """In place: if a factor exceeds 1 by `excess`, by how much its power does."""
    return excess.log1p_().mul_(exponent / math.log(2)).exp2_().sub_(1)


def _power(values: Tensor, exponent: float) -> Tensor:
    return values.clamp(min=TINY**2).log_().mul_(exponent).exp_()


def _times(name: str, planes: Tensor) -> Tensor:
    product = _matrix(name, planes.device) @ planes.flatten(1)
    return product.view(-1, *planes.shape[1:])


@cache
def _matrix(name: str, device: torch.device) -> Tensor:
    return torch.tensor(MATRICES[name], dtype=torch.float32, device=device)
