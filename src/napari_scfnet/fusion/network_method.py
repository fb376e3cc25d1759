"""The method `scfnet`: the network studies a whole tile, and its gains make the shares."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.fusion.methods import Sharing
from napari_scfnet.fusion.tiles import Block, Tile
from napari_scfnet.network import bands
from napari_scfnet.network.gains import style_of, weigh_backdrop, weigh_stains
from napari_scfnet.network.scfnet import SCFNet

MARGIN = 16  # pixels; the reach of the filters that work at full size
NO_STYLE = torch.empty(0)  # while a survey has yet to measure it


class NetworkMethod:
    """`style` is the survey's, and `noise` how strongly stains are denoised. The base is first."""

    margin = MARGIN

    def __init__(
        self,
        network: SCFNet,
        shadings: Sequence[Shading],
        style: Tensor = NO_STYLE,
        noise: float = 1,
    ) -> None:
        self.network = network
        self.shadings = shadings
        self.style = style
        self.noise = noise
        self.stains = [index for index, shading in enumerate(shadings) if shading.glows]
        self.backdrop = [index for index in range(len(shadings)) if index not in self.stains]
        config = network.config
        if len(self.backdrop) == 1 and config.kinds and not config.lone_backdrop:
            self.backdrop = []  # it has no rival, so it is its own share

    def needs(self, pixels: range) -> range:
        return self.network.needs(pixels)

    def study(self, tile: Tile) -> Sharing:
        weights: dict[int, Tensor] = {}
        if self.backdrop:
            shrunk = self._shrink(tile, self.backdrop)
            style = self.style[:, :, self.backdrop]
            found, _ = weigh_backdrop(self.network, shrunk, tile.origin, style)
            weights.update(zip(self.backdrop, found.unbind(1), strict=True))
        # A stain's share is a mean of its own pixels, so where it is black there is none.
        shining = [index for index in self.stains if not tile.is_black(index)]
        for indices in _batches(tile, shining):
            shrunk, noise = self._side_by_side(tile, indices)
            style = self.style[:, :, indices].transpose(2, 3).repeat_interleave(tile.planes, 3)
            found, _ = weigh_stains(self.network, shrunk, noise, tile.origin, style, self.noise)
            weights.update(zip(indices, found[:, 0].split(tile.planes, 1), strict=True))
        return partial(self._shares, weights)

    def measure_style(self, tile: Tile) -> Tensor:
        """The style of the tile's planes, as (stages, 2, sources, 1, features)."""
        config = self.network.config
        stages = config.blocks * config.snf + 1
        style = torch.zeros(stages, 2, len(self.shadings), 1, config.width, **tile.like)
        if self.backdrop:
            found = style_of(self.network, self._shrink(tile, self.backdrop), None, 1)
            style[:, :, self.backdrop] = found[:, :, :, :1]
        for indices in _batches(tile, self.stains):
            found = style_of(self.network, *self._side_by_side(tile, indices), len(indices))
            style[:, :, indices, 0] = found[:, :, 0, :: tile.planes]
        return style

    def _side_by_side(self, tile: Tile, indices: list[int]) -> tuple[Tensor, Tensor]:
        """Some stains, shrunk, as the planes of a single source; and each plane's noise."""
        shrunk = self._shrink(tile, indices).flatten(1, 2)[:, None]
        models = shrunk.new_tensor([self.shadings[index].tone.noise for index in indices])
        noise = models.T.repeat_interleave(tile.planes, 1)
        return shrunk, noise[:, None, :, None, None]

    def _shrink(self, tile: Tile, indices: list[int]) -> Tensor:
        halvings = self.network.config.halvings
        shape = [side >> halvings for side in tile.shape]
        shrunk = torch.empty(1 + halvings, len(indices), tile.planes, *shape, **tile.like)
        for block in tile.blocks(tile.whole().place, MARGIN):
            place = _smaller(block.place, halvings)
            inner = _smaller(block.inner, halvings)
            for position, index in enumerate(indices):
                small = bands.shrink(tile.brightness(index, block), halvings)
                shrunk[:, position, :, *place][..., *inner] = small[..., *inner]
        return shrunk

    def _shares(
        self, weights: dict[int, Tensor], planes: list[Tensor], block: Block
    ) -> list[Tensor]:
        place = _smaller(block.place, self.network.config.halvings)
        return [
            bands.mix(plane, weights[index][..., *place]) if index in weights else plane
            for index, plane in enumerate(planes)
        ]


def _batches(tile: Tile, stains: list[int]) -> list[list[int]]:
    """The stains of a small tile go through the network together."""
    pixels = tile.planes * tile.shape[0] * tile.shape[1]
    at_once = max(1, devices.study_pixels(tile.device) // pixels)
    return [stains[first : first + at_once] for first in range(0, len(stains), at_once)]


def _smaller(parts: tuple[slice, slice], halvings: int) -> tuple[slice, slice]:
    rows, columns = (slice(part.start >> halvings, part.stop >> halvings) for part in parts)
    return rows, columns
