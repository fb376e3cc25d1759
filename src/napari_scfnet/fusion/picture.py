"""From the shares to the picture, in grey or in colour.

The backdrop's shares are added up, and those of the stains are added on top. Every step rises
with each stain at the same pixel, so that more stain cannot darken anything.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from napari_scfnet.fusion import color
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.fusion.hues import Hue
from napari_scfnet.network import bands
from napari_scfnet.network.tone import WHITE_KNEE, bound, roll_off

GREY_GAIN = 1.0  # of stains on a backdrop
COLOR_GAIN = 1.25
LEAST_ROOM = 0.6  # the most that stains add to a backdrop that is bright already
KNEE = 0.82  # of the room; from here on stains roll off
COLOR_KNEE = 0.65
GREY_ROOM = 1.0
COLOR_ROOM = 0.8  # of the room; colours fade toward white
LEAST_LIFT = 0.22  # even a blue stain must lighten the picture
CROWDING = 0.6
RELIEF = 1.0
BLACKNESS = 1e4  # it takes the sources to be exactly black


class Picture:
    """`hues` is empty for grey. With `is_soft`, bright values roll off instead of clipping."""

    def __init__(self, shadings: Sequence[Shading], hues: Sequence[Hue], *, is_soft: bool) -> None:
        self.shadings = shadings
        self.hues = hues
        self.is_soft = is_soft
        self.is_shaped = shadings[0].shaped
        self.stains = [index for index, shading in enumerate(shadings) if shading.glows]
        self.backdrop = [index for index in range(len(shadings)) if index not in self.stains]
        middle = shadings[self.backdrop[0]].middle if self.backdrop else 0
        self.room = max(1 - middle, LEAST_ROOM) * (COLOR_ROOM if hues else GREY_ROOM)
        self.knee = self.room * (COLOR_KNEE if hues else KNEE)
        self.lifts = {index: GREY_GAIN for index in self.stains}
        for index in self.stains if hues else ():
            lift = max(hues[index].lightness - middle, LEAST_LIFT)
            self.lifts[index] = COLOR_GAIN * lift / len(self.stains) ** CROWDING

    def compose(self, shares: list[Tensor], planes: list[Tensor], own: dict[int, Tensor]) -> Tensor:
        """(1 or RGB, planes, Y, X) in 0..1, from each source's share and its brightness.

        `own` holds the R, G and B of the sources that bring their own colours.
        """
        shares = list(shares)
        for index in self.stains:
            shares[index] = shares[index].relu().mul_(self.shadings[index].weight)
        grey = self._backdrop(shares, planes)
        for index in set(own) & set(self.backdrop) if self.is_shaped else ():
            grey = grey + shares[index] * color.lightness_beyond_luma(own[index])
        if self.stains:
            grey = self._glow(shares, grey).add_(grey)
            light = sum((plane.abs() for plane in planes[1:]), planes[0].abs())
            grey = torch.minimum(grey, light.mul_(BLACKNESS))
        grey = roll_off(grey, WHITE_KNEE, 1) if self.is_soft else grey.clamp(0, 1)
        if not self.hues:
            return grey[None]
        tint = color.mix(shares, self.hues, own)
        return color.as_light_as(grey, tint) if self.is_shaped else color.as_bright_as(grey, tint)

    def _backdrop(self, shares: list[Tensor], planes: list[Tensor]) -> Tensor:
        if not self.backdrop:
            return shares[0].new_zeros(())
        first, *others = (shares[index] for index in self.backdrop)
        total = sum(others, first)
        if not self.is_soft:
            return total
        return bound(total, [planes[index] for index in self.backdrop])

    def _glow(self, shares: list[Tensor], backdrop: Tensor) -> Tensor:
        """What the stains add to the backdrop."""
        total = torch.zeros_like(shares[0])
        for index, lift in self.lifts.items():
            total.add_(shares[index], alpha=lift)
        glow = roll_off(total, self.knee, self.room)
        if not self.backdrop:
            return glow
        # Detail is harder to see on a bright ground, so it grows with what lies on it.
        detail = backdrop - bands.blur(backdrop, 2)
        return glow.mul_(detail.mul_(RELIEF).add_(1).clamp_(min=0.5))
