"""What the network decides a gain by: a few numbers for each pixel of each source.

Planes are (sources, planes, Y, X), and so is each cue.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_scfnet.network import bands

FAINTEST = 0.002  # about the faintest contrast that matters

Cues = tuple[Tensor, ...]


@dataclass(frozen=True)
class Scale:
    """The sources at one size: their brightness, their band, and the finer bands' strengths."""

    level: Tensor
    band: Tensor
    finer: Tensor  # (bands, ...), the coarsest first


def count_cues(halvings: int) -> int:
    return 6 + 2 * halvings


def scales_of(shrunk: Tensor) -> tuple[Scale, Scale]:
    """From what `bands.shrink` gives, the scale of that size and the one of half that size."""
    level = shrunk[0]
    finer = shrunk[1:]
    half = bands.halve(level)
    band = level - bands.double(half)
    low = bands.blur(half)
    strengths = bands.halve(torch.cat([band.abs()[None], finer[:-1]]))
    return Scale(level, band, finer), Scale(low, half - low, strengths)


def backdrop_cues(scale: Scale) -> Cues:
    """A source's brightness and contrast, its rivals', and whether it is the base."""
    rival_level = scale.level.sum(0) - scale.level
    rival_band = scale.band.sum(0) - scale.band
    rival_finer = scale.finer.sum(1, keepdim=True) - scale.finer + FAINTEST
    finer = scale.finer + FAINTEST
    strength = scale.band.abs()
    rival_strength = rival_band.abs()
    is_base = torch.zeros_like(strength)
    is_base[0] = 1
    return (
        2 * scale.level - 1,
        3 * rival_level / (3 + rival_level),
        3 * scale.band / (strength + 0.15),
        3 * rival_band / (rival_strength + 0.15),
        *(90 * finer).log_(),
        *(finer / rival_finer).log_(),
        ((strength + finer[0]) / (rival_strength + rival_finer[0])).log_(),
        is_base,
    )


def stain_cues(scale: Scale, noise: Tensor) -> Cues:
    """A stain's brightness and contrast, and how far each stands out from its noise.

    `noise` is (2, ...): the variance of a pixel at black, and what a brightness of 1 adds to it.
    """
    level = scale.level.relu()
    variance = torch.addcmul(noise[0] + FAINTEST**2, noise[1], level)
    clarity = variance.rsqrt_()
    band = scale.band * clarity
    strength = band.abs()
    finer = scale.finer * clarity
    above_black = level * clarity
    return (
        4 * level / (1 + level) - 1,
        3 * above_black / (above_black + 2),
        3 * band / (strength + 0.3),
        3 * band / (strength + 3),
        *(3 * scale.finer + FAINTEST).log_().add_(3),
        *(5 * finer + 0.2).log_(),
        (0.05 * clarity).log_(),
        (-1 - 5 * noise[1].sqrt()).expand_as(level),  # in the place of the backdrop's "is base"
    )
