"""A tile's pixels on a device, and their brightness block by block.

A block is small enough for the CPU's caches, and reaches a margin beyond the part that it is for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.parallel import stop_if_called_off
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.network.bands import LATTICE

Area = tuple[range, range]
"""Rows and columns of the image."""

Pixels = tuple[np.ndarray, np.ndarray | None]
"""A source's (planes, Y, X) values, and their coverage unless that is 1 everywhere."""


@dataclass(frozen=True)
class Block:
    place: tuple[slice, slice]  # within the tile, with the margin
    inner: tuple[slice, slice]  # the part of the block that it is for

    def within(self, wanted: tuple[slice, slice]) -> tuple[slice, ...]:
        """Where the inner part lies in a part of the tile."""
        return tuple(
            slice(place.start + inner.start - part.start, place.start + inner.stop - part.start)
            for place, inner, part in zip(self.place, self.inner, wanted, strict=True)
        )


class Tile:
    """Some planes of an area. Where that reaches past the image's end, the image is mirrored."""

    def __init__(
        self,
        pixels: Sequence[Pixels],
        shadings: Sequence[Shading],
        area: Area,
        field: Sequence[int],
        device: torch.device,
    ) -> None:
        self.shadings = shadings
        self.origin = (area[0].start, area[1].start)
        self.shape = (len(area[0]), len(area[1]))
        self.planes = len(pixels[0][0])
        self.device = device
        self.like: dict[str, Any] = {"dtype": torch.float32, "device": device}
        self._pixels = pixels
        self._values: list[Tensor] = []
        self._coverages: list[Tensor | None] = []
        for (values, coverage), shading in zip(pixels, shadings, strict=True):
            self._values.append(shading.upload(mirrored(values, self.shape), device))
            if coverage is None:
                self._coverages.append(None)
            else:
                self._coverages.append(torch.tensor(mirrored(coverage, self.shape), device=device))
        self._changed: dict[int, Tensor] = {}
        self._changed_pictures: dict[int, Tensor] = {}
        self._y = _places(area[0], field[0], device)[:, None]
        self._x = _places(area[1], field[1], device)

    def blocks(self, wanted: tuple[slice, slice], margin: int, side: int = 0) -> Iterator[Block]:
        """Blocks that together are for the `wanted` part of the tile."""
        side = side or devices.block_side(self.device)
        for rows, inner_rows in _cuts(wanted[0], self.shape[0], side, margin):
            for columns, inner_columns in _cuts(wanted[1], self.shape[1], side, margin):
                stop_if_called_off()
                devices.share_cores()
                yield Block((rows, columns), (inner_rows, inner_columns))

    def whole(self) -> Block:
        everything = (slice(0, self.shape[0]), slice(0, self.shape[1]))
        return Block(everything, everything)

    def is_black(self, index: int) -> bool:
        """Whether a source is all zeros that show as black, as where a slide was not scanned."""
        values, _ = self._pixels[index]
        tone = self.shadings[index].tone
        return 0 <= tone.low < tone.high and not values[:, ::64].any() and not values.any()

    def brightness(self, index: int, block: Block) -> Tensor:
        """One source as (planes, Y, X)."""
        if index in self._changed:
            return self._changed[index][:, *block.place].clone()
        return self._shaded(self.shadings[index], index, block)

    def unweighted(self, index: int, block: Block) -> Tensor:
        """Its brightness as it would be with a weight of 1."""
        return self._shaded(replace(self.shadings[index], weight=1), index, block)

    def picture(self, index: int, block: Block) -> Tensor:
        """An RGB source's own colours, as (RGB, planes, Y, X)."""
        if index in self._changed_pictures:
            return self._changed_pictures[index][:, :, *block.place]
        values = self._values[index][:, *block.place]
        return self.shadings[index].picture(values)

    def change(self, index: int, function: Callable[[Tensor], Tensor]) -> None:
        """From now on, a source's brightness and colours are what this makes of all of them."""
        self._changed[index] = function(self.brightness(index, self.whole()))
        if self.shadings[index].tone.mix:
            self._changed_pictures[index] = function(self.picture(index, self.whole()))

    def _shaded(self, shading: Shading, index: int, block: Block) -> Tensor:
        rows, columns = block.place
        level = shading.apply(
            self._values[index][:, rows, columns], self._y[rows], self._x[columns]
        )
        if (coverage := self._coverages[index]) is not None:
            level = level * coverage[:, rows, columns]
        return level


def mirrored(planes: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Extend (planes, Y, X, ...) values at their ends, until they have at least this Y and X."""
    padding = [(0, 0)] * planes.ndim
    for axis, side in enumerate(shape, 1):
        padding[axis] = (0, max(0, side - planes.shape[axis]))
    return np.pad(planes, padding, "symmetric") if np.any(padding) else planes


def _places(pixels: range, size: int, device: torch.device) -> Tensor:
    places = (2 * np.array(pixels) + 1) / size - 1
    return torch.tensor(places.clip(-1, 1), dtype=torch.float32, device=device)


def _cuts(wanted: slice, size: int, side: int, margin: int) -> Iterator[tuple[slice, slice]]:
    """Even cuts of about `side` pixels: each with its margin, and its own part of that."""
    length = wanted.stop - wanted.start
    step = LATTICE * -(-length // (LATTICE * max(1, round(length / side))))
    alignment = LATTICE if margin else 1
    for start in range(wanted.start, wanted.stop, step):
        stop = min(start + step, wanted.stop)
        first = max(0, (start - margin) // alignment * alignment)
        last = min(size, -(-(stop + margin) // alignment) * alignment)
        yield slice(first, last), slice(start - first, stop - first)
