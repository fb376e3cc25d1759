"""What a lab has taught a model about its own sources: debris to remove, and objects to show."""

import os
from collections.abc import Sequence

import torch
from torch import Tensor

from napari_scfnet.fusion import devices
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.survey import channel_names
from napari_scfnet.fusion.tiles import Block, Tile
from napari_scfnet.network import finder
from napari_scfnet.network.config import TaughtSource
from napari_scfnet.network.finder import Finder
from napari_scfnet.network.scfnet import SCFNet


class Taught:
    """`places` are the indices, in a tile, of the sources that the network was taught on."""

    def __init__(self, network: SCFNet, places: Sequence[int]) -> None:
        self.network = network
        self.places = places
        taught = zip(places, network.config.sources, strict=True)
        self.cleaned = [place for place, source in taught if source.is_cleaned]

    def needs(self, pixels: range) -> range:
        """The pixels along an axis that a tile must hold, if its method needs these."""
        reach = finder.REACH + finder.FILL_REACH * bool(self.cleaned)
        return range(pixels.start - reach, pixels.stop + reach)

    def objects(self, tile: Tile) -> Tensor | None:
        """The logits of the objects in all of the tile, if the network finds any."""
        return None if self.network.objects is None else self._logits(self.network.objects, tile)

    def clean(self, tile: Tile) -> None:
        """Take the debris out of the tile."""
        if self.network.debris is None:
            return
        logits = self._logits(self.network.debris, tile)
        for place in self.cleaned:
            tile.change(place, lambda planes: finder.without(planes, logits))

    def _logits(self, find: Finder, tile: Tile) -> Tensor:
        logits = torch.empty(tile.planes, *tile.shape, **tile.like)
        side = 2 * devices.block_side(tile.device)
        for block in tile.blocks(tile.whole().place, finder.REACH, side):
            found = find(finder_inputs(tile, self.places, block))
            logits[:, *block.place][:, *block.inner] = found[:, *block.inner]
        return logits


def finder_inputs(tile: Tile, places: Sequence[int], block: Block) -> Tensor:
    """As (planes, inputs, Y, X): each source's brightness, followed by its R, G and B if any."""
    inputs = []
    for place in places:
        inputs.append(tile.unweighted(place, block))
        if tile.shadings[place].tone.mix:
            inputs.extend(tile.picture(place, block))
    return torch.stack(inputs, 1)


def places_in(scene: Scene, taught: Sequence[TaughtSource]) -> list[int]:
    """The index of each taught source: by name or, if either side has none, by position."""
    stacks = [source.stack for source in scene.sources]
    names: Sequence[str] = channel_names(stacks)
    wanted = [source.name for source in taught]
    if names and all(wanted):
        if set(_own_parts(names)) == set(_own_parts(wanted)) and not set(names) & set(wanted):
            names, wanted = _own_parts(names), _own_parts(wanted)
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(
                f"The model was taught on {', '.join(wanted)}, and {', '.join(missing)} is not "
                "among these sources. Choose the same channels, or another model."
            )
        places = [names.index(name) for name in wanted]
    elif len(stacks) == len(taught):
        places = list(range(len(stacks)))
    else:
        raise ValueError(
            f"The model was taught on {len(taught)} sources, and here are {len(stacks)}. "
            "Choose the same channels, or another model."
        )
    for place, source in zip(places, taught, strict=True):
        if ("S" in stacks[place].axes) != source.is_rgb:
            raise ValueError(
                f"{stacks[place].name} differs in being RGB from the source that the model was "
                "taught on. Choose another model."
            )
    return places


def _own_parts(names: Sequence[str]) -> list[str]:
    """Without the beginning and the end that all share, as layers share their well's name."""
    start = len(os.path.commonprefix(list(names)))  # noqa: RUF071
    rests = [name[start:] for name in names]
    end = len(os.path.commonprefix([rest[::-1] for rest in rests]))  # noqa: RUF071
    return [rest[: len(rest) - end] for rest in rests]
