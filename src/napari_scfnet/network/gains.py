"""From the network's logits to the gains of a source's bands, and to weights for `bands.mix`.

The functions take what `bands.shrink` made of (sources, planes, Y, X) brightness, and the
arguments of `SCFNet.forward`. They return the weights, and the style that was used.
"""

import math

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from napari_scfnet.network import bands
from napari_scfnet.network.cues import Scale, backdrop_cues, scales_of, stain_cues
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.network.windows import Origin

MAX_GAIN = 2.0
OPENNESS = 1.1  # added to a stain's logits, so that an untrained network smooths only a little
STRICTNESS = 2.5  # what is taken from them for an e-fold strength of denoising
LIFT = 0.5  # how much of their excess over the base the other sources add to the low band
HEADROOM = 0.16
PLAIN_CONTRAST = 0.18  # in the coarsest band
LIFT_ONSET = 0.15  # the excess over which that sets in, so that it leaves no crease


def weigh_backdrop(
    network: SCFNet, shrunk: Tensor, origin: Origin, style: Tensor | int
) -> tuple[Tensor, Tensor]:
    """The sources compete band by band. In the low band the base keeps its look."""
    fine, coarse = scales_of(shrunk)
    logits, style = network((backdrop_cues(fine), backdrop_cues(coarse)), origin, style)
    gains = MAX_GAIN * logits.sigmoid()
    low = coarse.level
    if network.config.kinds:
        gains = _yielding(gains, coarse.band)
        excess = (low[1:] - low[0]).relu()
        lift = excess.square() / (excess + LIFT_ONSET)
        lows = torch.cat([low[:1], lift * (LIFT / max(1, len(lift)))])
        # Bright areas come down a little, so that detail still shows on them.
        low = lows * (1 - HEADROOM * lows.sum(0).clamp(max=1.5).square())
    return _weights(gains, fine, coarse.band, low), style


def weigh_stains(
    network: SCFNet,
    shrunk: Tensor,
    noise: Tensor,
    origin: Origin,
    style: Tensor | int,
    strength: float = 1,
) -> tuple[Tensor, Tensor]:
    """Each stain stands alone against its `noise`, so they come as planes of a single source.

    No band has a higher gain than the next coarser one. A stain's share is therefore a weighted
    mean of its own pixels, which can neither ring nor sink below them.
    """
    fine, coarse = scales_of(shrunk)
    logits, style = network((stain_cues(fine, noise), stain_cues(coarse, noise)), origin, style)
    closing = STRICTNESS * math.log(strength) if strength else -math.inf
    passing = (logits[:-1] + (OPENNESS - closing)).sigmoid()
    gains = [MAX_GAIN * logits[-1].sigmoid()]
    for part in passing.flip(0):
        gains.insert(0, gains[0] * part)
    return _weights(torch.stack(gains), fine, coarse.band, coarse.level), style


def style_of(network: SCFNet, shrunk: Tensor, noise: Tensor | None, images: int) -> Tensor:
    """The style alone, of stains with this noise or of a backdrop, on windows of some images."""
    fine, coarse = (
        backdrop_cues(scale) if noise is None else stain_cues(scale, noise)
        for scale in scales_of(shrunk)
    )
    return network.encode((fine, coarse), (0, 0), images)[-1]


def _yielding(gains: Tensor, band: Tensor) -> Tensor:
    """Where a source's plain contrast is the base's reversed, the two would cancel. It yields."""
    base, others = band[:1], band[1:]
    if not len(others):
        return gains
    size = base.square() + others.square() + PLAIN_CONTRAST**2
    opposition = ((-2 * base * others).relu() / size).square()
    opposition = bands.double(F.max_pool2d(opposition, 3, 1, 1))  # out to the edges themselves
    kept = torch.lerp(gains[:, :1], gains[:, :1].clamp(min=1), opposition.amax(0))
    return torch.cat([kept, gains[:, 1:] * (1 - opposition)], 1)


def _weights(gains: Tensor, fine: Scale, coarse_band: Tensor, low: Tensor) -> Tensor:
    """A band is one level less the next, so a level's weight is its gain less the finer one's."""
    coarse_band, low = bands.double(torch.stack([coarse_band, low]))
    rest = gains[-1] * low + gains[-2] * coarse_band + gains[-3] * fine.band
    rest = rest - gains[-4] * fine.level
    return torch.cat([gains[:1], gains[:-3].diff(dim=0), rest[None]])
