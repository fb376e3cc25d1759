"""The plain rules. Each gives every source's share of (sources, planes, Y, X) brightness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from napari_scfnet.fusion.tiles import Block, Tile
from napari_scfnet.network import bands

PYRAMID_BANDS = 3

Sharing = Callable[[list[Tensor], Block], list[Tensor]]
"""From each source's brightness in a block to each source's share."""


class Method(Protocol):
    @property
    def margin(self) -> int:
        """How many pixels around a block its shares depend on."""

    def needs(self, pixels: range) -> range:
        """The pixels along an axis that a tile must hold for the shares of these."""

    def study(self, tile: Tile) -> Sharing:
        """Do what needs the whole tile."""


@dataclass(frozen=True)
class Rule:
    """A method that needs nothing but a block."""

    shares: Callable[[Tensor], Tensor]
    margin: int = 0

    def needs(self, pixels: range) -> range:
        return range(pixels.start - self.margin, pixels.stop + self.margin, pixels.step)

    def study(self, tile: Tile) -> Sharing:
        return lambda planes, block: list(self.shares(torch.stack(planes)))


def brightest(planes: Tensor) -> Tensor:
    return planes * _winners(planes)


def pyramid(planes: Tensor, count: int = PYRAMID_BANDS) -> Tensor:
    """The Laplacian pyramid: the strongest source in each band, and the mean at the top."""
    if not count:
        return planes / len(planes)
    half = bands.halve(planes)
    band = planes - bands.double(half)
    return band * _winners(band.abs()) + bands.double(pyramid(half, count - 1))


def _winners(strengths: Tensor) -> Tensor:
    """1 for the strongest source at each pixel and 0 for the rest. Equals divide it."""
    is_strongest = (strengths - strengths.amax(0)).sign_().add_(1)
    return is_strongest.div_(is_strongest.sum(0))


RULES = {
    "max": Rule(brightest),
    "mean": Rule(lambda planes: planes / len(planes)),
    "add": Rule(lambda planes: planes),
    "pyramid": Rule(pyramid, margin=24),
}
