"""Colour: the hues of the shares, mixed in Oklab and set to the picture's lightness.

A hue is Oklab's a and b over its L, which stay the same as a colour is dimmed. A tint is linear
R, G and B over their luminance, less 1, so that grey is exactly 0. Both lie along a first axis.
"""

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
    squares = torch.full_like(shares[0], TINY**2)
    ground = torch.zeros_like(squares)
    purity = torch.zeros_like(squares)
    for index, (share, hue) in enumerate(zip(shares, hues, strict=True)):
        if hue.is_ground:
            ground += share
            if index in own:
                mixed.addcmul_(share, hue_of(own[index]), value=mixing.paling)
    ground.relu_()
    if any(hues[index].is_ground for index in own):
        mixed *= (PALEST / ground).clamp_(max=1)
    for index, (share, hue) in enumerate(zip(shares, hues, strict=True)):
        if hue.is_ground:
            continue
        amount = _eased((share - hue.background).relu_(), mixing.faint)
        if hue.strength != 1 and mixing.is_even:
            amount *= hue.strength
        squares.addcmul_(amount, amount)
        purity.add_(amount, alpha=_purity(hue))
        if index in own:
            mixed.addcmul_(amount, hue_of(own[index]))
        else:
            mixed.addcmul_(amount, _look_up(hue, share, mixing.is_even))
    root = squares.sqrt_()
    divisor = torch.add(root * mixing.spread, ground.clamp_(max=PALEST), alpha=mixing.paling)
    if mixing.is_even and not own:  # a stain that grew purer than its own colour would change hue
        length = torch.addcmul(mixed[0].square(), mixed[1], mixed[1]).sqrt_()
        divisor = torch.maximum(divisor, length.mul_(root).div_(purity.add_(TINY)))
    return mixed.div_(divisor.clamp_(min=DIMMEST))


def as_light_as(grey: Tensor, hue: Tensor) -> Tensor:
    """RGB with exactly the lightness of `grey`. Where a screen cannot show it, the colour pales."""
    offset = (3 * grey).clamp_(max=OFFSET)  # near black, sRGB is no power
    lifted = offset.add_(grey)
    headroom = _power((1 + OFFSET) / (lifted + TINY), GAMMA).sub_(1).clamp_(min=TINY)
    # Paling in Oklab keeps the hue, and comes close. Paling the tint then makes it exact.
    tint = _tint(hue / _excess(_tint(hue), headroom))
    factors = _power(tint.div_(_excess(tint, headroom)).add_(1), 1 / GAMMA)
    return torch.addcmul(grey, lifted, factors.sub_(1)).clamp_(0, 1)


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
    return torch.maximum(tint.amax(0).div_(headroom), tint.amin(0).neg_()).clamp_(min=1)


def hue_of(rgb: Tensor) -> Tensor:
    oklab = _times("oklab", _power(_times("cones", _linear(rgb)), 1 / 3))
    return oklab[1:] / oklab[0]


def lightness_beyond_luma(rgb: Tensor) -> Tensor:
    """By what share a colour is lighter than the grey of its luma."""
    grey = _power(_times("luminance", _linear(rgb)), 1 / GAMMA)
    return (grey / (_times("luma", rgb) + OFFSET))[0] - 1


def _eased(signal: Tensor, onset: float) -> Tensor:
    """A parabola up to `onset`, and from there a line of slope 1."""
    below = signal.clamp(max=onset)
    return signal.sub_(below).addcmul_(below, below, value=0.5 / onset)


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


def _power(values: Tensor, exponent: float) -> Tensor:
    return values.clamp(min=TINY**2).log_().mul_(exponent).exp_()


def _times(name: str, planes: Tensor) -> Tensor:
    product = _matrix(name, planes.device) @ planes.flatten(1)
    return product.view(-1, *planes.shape[1:])


@cache
def _matrix(name: str, device: torch.device) -> Tensor:
    return torch.tensor(MATRICES[name], dtype=torch.float32, device=device)
