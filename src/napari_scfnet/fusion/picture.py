"""From the shares to the picture, in grey or in colour.

The backdrop's shares are added up, and those of the stains are added on top. Every step rises
with each stain at the same pixel, so that more stain cannot darken anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion import color
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.fusion.hues import Hue
from napari_scfnet.network import bands, finder
from napari_scfnet.network.tone import WHITE_KNEE, bound, roll_off

LEAST_ROOM = 0.6  # above a backdrop that is bright already
LEAST_WAY = 0.22  # from the backdrop's lightness to that of a stain's full colour
BEYOND_FULL = 0.1  # the most that a stain grows lighter than its full colour, and paler
UNDER_UPTAKE = 0.75  # anatomy is dimmed this much for what glows on it
LEAST_FACTOR = 0.2  # that the backdrop may put on the stains
CROWDED_LIFT = ((2, 3, 5), (1, 0.8, 0.75))  # by the number of stains, whose sum needs room
BLACKNESS = 1e10  # so large that it takes sources that are exactly black


@dataclass(frozen=True)
class Glow:
    """How stains lie on the backdrop."""

    reach: float  # the share of the room above the backdrop that they may take
    knee: float  # the share of that at which they begin to roll off
    # The next three change what they add, for each step in the backdrop's lightness.
    evening: float = 0  # more on a dark ground, and less on a bright one
    shadows: float = 0  # less on dark detail, so that it stays visible
    highlights: float = 0  # more on bright detail
    lift: float = 1  # in colour, times the way to the lightness of a stain's full colour
    crowding: float = 0  # the power of their number by which they divide that
    mixing: color.Mixing = color.PLAIN


IN_GREY = Glow(reach=1, knee=0.9, evening=0.7, shadows=0.9, highlights=0.7)
MANY_IN_GREY = replace(IN_GREY, knee=0.85)
# A colour would be dull on a dark ground, and turn white on a bright one.
IN_COLOR = Glow(
    reach=0.82,
    knee=0.65,
    evening=1.5,
    shadows=1.6,
    highlights=-0.5,
    lift=1.6,
    crowding=0.5,
    mixing=color.ON_GREY,
)
ON_BLACK = Glow(reach=0.92, knee=0.65, lift=1.35, crowding=0.15, mixing=color.ON_BLACK)
# The range of uptake ends at its hottest place, so it takes all the room and is graded throughout.
UPTAKE_IN_GREY = Glow(reach=1.5, knee=0.25, lift=0.78)  # what it never reaches leaves it graded
UPTAKE_IN_COLOR = Glow(reach=1, knee=0.85, evening=1.2, mixing=color.ON_GREY)


class Picture:
    """`hues` is empty for grey. With `is_soft`, bright values roll off instead of clipping."""

    def __init__(self, shadings: Sequence[Shading], hues: Sequence[Hue], *, is_soft: bool) -> None:
        self.shadings = shadings
        self.hues = hues
        self.is_soft = is_soft
        self.is_shaped = shadings[0].shaped
        self.stains = [index for index, shading in enumerate(shadings) if shading.glows]
        self.backdrop = [index for index in range(len(shadings)) if index not in self.stains]
        self.glow = self._choose_glow()
        self.dimming = 1.0
        self.middle = 0.0
        if self.backdrop and self.stains:
            base = shadings[self.backdrop[0]]
            if base.tone.kind == Kind.ANATOMY and not base.tone.colorful:
                self.dimming = UNDER_UPTAKE
            self.middle = base.middle * self.dimming

    def compose(
        self,
        shares: list[Tensor],
        planes: list[Tensor],
        own: dict[int, Tensor],
        objects: Tensor | None,
        inner: tuple[slice, slice],
    ) -> Tensor:
        """(1 or RGB, planes, Y, X) in 0..1, from each source's share and its brightness.

        `own` holds the R, G and B of the sources that bring their own colours, and `objects` the
        logits of what should stand out. The result is the `inner` part, without the margin.
        """
        shares = list(shares)
        for index in self.stains:
            shares[index] = _times(shares[index].relu(), self.shadings[index].weight)
        grey = self._backdrop(shares, planes, own)
        if self.stains:
            grey = self._stains(shares, grey).add_(grey)
        grey = grey[:, *inner]  # nothing from here on looks at a pixel's neighbours
        shares = [share[:, *inner] for share in shares]
        planes = [plane[:, *inner] for plane in planes]
        own = {index: rgb[:, :, *inner] for index, rgb in own.items()}
        if self.stains:
            grey = grey.clamp_(max=_ceiling(planes))
        grey = roll_off(grey, WHITE_KNEE, 1) if self.is_soft else grey.clamp(0, 1)
        if objects is not None:
            ceiling = _ceiling([plane.relu() for plane in planes])
            grey = finder.stand_out(grey, objects[:, *inner]).clamp_(max=ceiling)
        if not self.hues:
            return grey[None]
        if self.is_shaped:
            return color.as_light_as(grey, color.mix(shares, self.hues, own, self.glow.mixing))
        return color.as_bright_as(grey, color.mix(shares, self.hues, own, color.PLAIN))

    def _choose_glow(self) -> Glow:
        kinds = {self.shadings[index].tone.kind for index in self.stains}
        if self.backdrop and kinds == {Kind.UPTAKE}:
            return UPTAKE_IN_COLOR if self.hues else UPTAKE_IN_GREY
        if self.hues:
            return IN_COLOR if self.backdrop else ON_BLACK
        if len(self.stains) <= 1:
            return IN_GREY
        return replace(MANY_IN_GREY, lift=float(np.interp(len(self.stains), *CROWDED_LIFT)))

    def _backdrop(
        self, shares: list[Tensor], planes: list[Tensor], own: dict[int, Tensor]
    ) -> Tensor:
        if not self.backdrop:
            return shares[0].new_zeros(())
        first, *others = (shares[index] for index in self.backdrop)
        total = sum(others, first)
        for index in self.backdrop:
            if self.is_shaped and index in own:
                total = total + shares[index] * color.lightness_beyond_luma(own[index])
        if not self.is_soft:
            return total
        if total is not planes[self.backdrop[0]]:  # a source that is its own share cannot ring
            total = bound(total, [planes[index] for index in self.backdrop])
        return _times(total, self.dimming)

    def _stains(self, shares: list[Tensor], backdrop: Tensor) -> Tensor:
        """What the stains add to the backdrop's lightness."""
        total = self._lightness(shares)
        room = self.glow.reach * max(1 - self.middle, LEAST_ROOM)
        if self.hues:
            room = min(room, max(map(self._way, self.stains)) + BEYOND_FULL)
        added = roll_off(total, self.glow.knee * room, room)
        if not self.backdrop:
            return added
        ground = bands.blur(backdrop, 2)
        detail = backdrop - ground
        factor = detail.relu().mul_(self.glow.highlights - self.glow.shadows)
        factor.add_(detail, alpha=self.glow.shadows).sub_(ground, alpha=self.glow.evening)
        factor += 1 + self.middle * self.glow.evening
        return added.mul_(factor.clamp_(min=LEAST_FACTOR))

    def _lightness(self, shares: list[Tensor]) -> Tensor:
        """Of the stains together. Colours add as lights do, by their squares."""
        if not self.hues:
            first, *others = (shares[index] for index in self.stains)
            return _times(sum(others, first), self.glow.lift)
        squares = torch.zeros_like(shares[0])
        for index in self.stains:
            lift = self.glow.lift * self._way(index) / len(self.stains) ** self.glow.crowding
            squares.addcmul_(shares[index], shares[index], value=lift**2)
        return color.root_of(squares)

    def _way(self, index: int) -> float:
        return max(self.hues[index].lightness - self.middle, LEAST_WAY)


def _ceiling(planes: list[Tensor]) -> Tensor:
    """0 where all sources are black, and else beyond any brightness."""
    squares = planes[0].square()
    for plane in planes[1:]:
        squares.addcmul_(plane, plane)
    return squares.mul_(BLACKNESS)


def _times(values: Tensor, factor: float) -> Tensor:
    return values if factor == 1 else values * factor
