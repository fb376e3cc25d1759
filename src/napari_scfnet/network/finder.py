"""A small U-Net that finds the things that a lab has shown it, and what is done with them.

It only chooses. Objects get a higher gain than their surroundings, and debris gives way to a
weighted mean of the pixels around it.
"""

from typing import cast

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from napari_scfnet.network import bands

WIDTHS = (16, 24, 32, 48)  # of the features, from half of the image's size down to a sixteenth
SURROUNDS = (2, 3)  # halvings of that half size, against which the plain opinion sees contrast
REACH = 96  # pixels around a place on which its logit depends
DOUBT = -2.0  # the logit of an untrained finder, which finds nothing
FAINT = 0.12  # brightness above which a finder sees ratios rather than differences

LEVEL = 0.5  # in a grey result, objects lie above this and all else below
SQUEEZE = 0.44  # the share of its contrast that the picture keeps, on either side of that
CRISPNESS = 0.7

FILL_HALVINGS = 4
FILL_STEPS = 3  # at the coarsest size, for things that are wider than its pixels
FILL_REACH = 96  # pixels


class Finder(nn.Module):
    """From (planes, inputs, Y, X) brightness to (planes, Y, X) logits; both sides divide by 16.

    It has two opinions. A plain one goes by the brightness in and around a pixel, and so carries
    over to other images even from very few. The U-Net's knows shapes, and has the share `depth`.
    """

    depth: Tensor
    offset: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.plain = nn.Sequential(
            _mixing((1 + len(SURROUNDS)) * inputs, WIDTHS[0]), nn.ReLU(), _head(1)
        )
        finer = (4 * inputs, *WIDTHS)
        self.down = nn.ModuleList(
            nn.Conv2d(finer[level], width, 3, 2 if level else 1, 1)
            for level, width in enumerate(WIDTHS)
        )
        self.across = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for width in WIDTHS[1:])
        self.up = nn.ModuleList(map(_mixing, WIDTHS[1:], WIDTHS))
        self.merge = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for width in WIDTHS[:-1])
        self.head = _head(4)
        self.register_buffer("depth", torch.ones(()))
        self.register_buffer("offset", torch.zeros(()))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, planes: Tensor) -> Tensor:
        return torch.lerp(*self.opinions(planes), self.depth) + self.offset

    def opinions(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The plain one's logits, and the U-Net's."""
        compressed = (planes * (1 / FAINT)).asinh().sub_(1)
        return self._plainly(compressed), self._deeply(compressed)

    def _plainly(self, planes: Tensor) -> Tensor:
        half = bands.halve(planes)
        contrasts = [2 * (half - bands.blur(half, halvings)) for halvings in SURROUNDS]
        features = torch.cat([half, *contrasts], 1).contiguous(memory_format=torch.channels_last)
        return bands.double(self.plain(features)[:, 0])

    def _deeply(self, planes: Tensor) -> Tensor:
        features = F.pixel_unshuffle(planes, 2).contiguous(memory_format=torch.channels_last)
        features = self.down[0](features).relu_()
        finer = []
        for down, across in zip(self.down[1:], self.across, strict=True):
            finer.append(features)
            features = down(features).relu_()
            features = features + across(features).relu_()
        for level in reversed(range(len(finer))):
            from_below = F.interpolate(self.up[level](features), scale_factor=2, mode="bilinear")
            features = self.merge[level](from_below.add_(finer[level])).relu_()
        return F.pixel_shuffle(self.head(features), 2)[:, 0]


def stand_out(grey: Tensor, logits: Tensor) -> Tensor:
    """The picture, dimmed below `LEVEL` around the objects and lit above it within them."""
    sureness = 2 * (2 * CRISPNESS * logits).sigmoid() - 1
    dimmed = SQUEEZE * grey
    lit = dimmed + (1 - SQUEEZE)
    return LEVEL + sureness.relu() * (lit - LEVEL) + sureness.clamp(max=0) * (LEVEL - dimmed)


def without(planes: Tensor, logits: Tensor) -> Tensor:
    """The planes with what was found filled from around it. All other pixels stay as they are."""
    return fill(planes, known(logits))


def known(logits: Tensor) -> Tensor:
    """From 0 on debris to 1 beside it."""
    return (-logits / 2).clamp_(0, 1)


def fill(planes: Tensor, known: Tensor, halvings: int = FILL_HALVINGS) -> Tensor:
    """As far as `known` falls below 1, a pixel becomes a mean of the nearest that are known."""
    weights = known + 1e-6
    if not halvings:
        for _ in range(FILL_STEPS):
            around = _box_mean(weights)
            planes = torch.lerp(_box_mean(planes * weights) / around, planes, known)
            known = (4 * around).clamp(max=1)
            weights = known + 1e-6
        return planes
    around = bands.halve(weights)
    smaller = bands.halve(planes * weights) / around
    estimate = bands.double(fill(smaller, (2 * around).clamp(max=1), halvings - 1))
    return torch.lerp(estimate, planes, known)


def _box_mean(planes: Tensor) -> Tensor:
    flat = planes.reshape(-1, *planes.shape[-2:])
    return F.avg_pool2d(F.pad(flat, (1, 1, 1, 1), "replicate"), 3, 1).view(planes.shape)


def _head(outputs: int) -> nn.Conv2d:
    layer = _mixing(WIDTHS[0], outputs)
    nn.init.zeros_(layer.weight)
    nn.init.constant_(cast(Tensor, layer.bias), DOUBT)
    return layer


def _mixing(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1)
