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
from napari_scfnet.network.gains import weigh_backdrop, weigh_stains
from napari_scfnet.network.scfnet import SCFNet

MARGIN = 16  # pixels; the reach of the filters that work at full size


class NetworkMethod:
    """`style` is the survey's, and `noise` how strongly stains are denoised. The base is first."""

    margin = MARGIN

    def __init__(
        self,
        network: SCFNet,
        shadings: Sequence[Shading],
        style: Tensor | None = None,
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
        weights = {index: found for index, (found, _) in self._weigh(tile).items()}
        return partial(self._shares, weights)

    def measure_style(self, tile: Tile) -> Tensor:
        """The style of the tile's planes, as (stages, 2, sources, 1, features)."""
        config = self.network.config
        stages = config.blocks * config.snf + 1
        style = torch.zeros(stages, 2, len(self.shadings), 1, config.width, **tile.like)
        for index, (_, own) in self._weigh(tile).items():
            style[:, :, index] = own
        return style

    def _weigh(self, tile: Tile) -> dict[int, tuple[Tensor, Tensor]]:
        """By source, its weights for `bands.mix` and its style."""
        found = {}
        if self.backdrop:
            style = 1 if self.style is None else self.style[:, :, self.backdrop]
            shrunk = self._shrink(tile, self.backdrop)
            weights, used = weigh_backdrop(self.network, shrunk, tile.origin, style)
            for place, index in enumerate(self.backdrop):
                found[index] = (weights[:, place], used[:, :, place, :1])
        pixels = tile.planes * tile.shape[0] * tile.shape[1]
        at_once = max(1, devices.study_pixels(tile.device) // pixels)
        for first in range(0, len(self.stains), at_once):
            found |= self._weigh_stains(tile, self.stains[first : first + at_once])
        return found

    def _weigh_stains(self, tile: Tile, indices: list[int]) -> dict[int, tuple[Tensor, Tensor]]:
        shrunk = self._shrink(tile, indices).flatten(1, 2)[:, None]
        models = shrunk.new_tensor([self.shadings[index].tone.noise for index in indices])
        noise = models.T.repeat_interleave(tile.planes, 1)
        style: Tensor | int = len(indices)
        if self.style is not None:
            style = self.style[:, :, indices].transpose(2, 3).repeat_interleave(tile.planes, 3)
        noise = noise[:, None, :, None, None]
        weights, used = weigh_stains(self.network, shrunk, noise, tile.origin, style, self.noise)
        each_weights = weights[:, 0].split(tile.planes, 1)
        each_style = used[:, :, 0, :: tile.planes].split(1, 2)
        return dict(zip(indices, zip(each_weights, each_style, strict=True), strict=True))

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


def _smaller(parts: tuple[slice, slice], halvings: int) -> tuple[slice, slice]:
    rows, columns = (slice(part.start >> halvings, part.stop >> halvings) for part in parts)
    return rows, columns
