"""What a fusion should look like, derived from the sources alone."""

from functools import lru_cache

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

SHOULDER = 0.6
BASE_VOTES = 1.6
OUTVOTED = 0.4
REACH = 2.0  # pixels over which a source must be the strongest


def blur(windows: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of square windows, as products with a matrix."""
    matrix = _blurring(windows.shape[-1], sigma, windows.device)
    return matrix @ windows @ matrix.T


@lru_cache(16)
def _blurring(side: int, sigma: float, device: torch.device) -> Tensor:
    places = torch.arange(side, dtype=torch.float32)
    distance = (places[:, None] - places) / sigma
    weights = torch.exp(-distance.square().clamp(max=20) / 2) * (distance.abs() < 4)
    return (weights / weights.sum(1, keepdim=True)).to(device)


def sobel(images: Tensor) -> Tensor:
    """Signed gradients along Y and X, stacked first; two pixels smaller than the images."""
    rows = images[..., :-2, :] + 2 * images[..., 1:-1, :] + images[..., 2:, :]
    columns = images[..., 2:, :] - images[..., :-2, :]
    along_y = columns[..., :-2] + 2 * columns[..., 1:-1] + columns[..., 2:]
    return torch.stack([along_y, rows[..., 2:] - rows[..., :-2]])


def denoise(windows: Tensor, strength: float) -> Tensor:
    """A local Wiener filter, with each window's noise estimated from its finest detail."""
    corners = windows[..., ::2, :] - windows[..., 1::2, :]
    finest = (corners[..., ::2] - corners[..., 1::2]).abs().flatten(-2) / 2
    noise = (strength * finest.median(-1).values[..., None, None] / 0.6745) ** 2
    smooth = blur(windows, 1.2)
    detail = windows - smooth
    return smooth + detail * F.relu(1 - noise / (blur(detail**2, 2.0) + 1e-8))


def leave_headroom(target: Tensor, headroom: float) -> Tensor:
    """Bend bright values down, so that a spot can still show on them."""
    if headroom >= 1:
        return target.clamp(0, 1)
    span = max(headroom - SHOULDER, 0.01)
    return target.clamp(0, SHOULDER) + span * torch.tanh(F.relu(target - SHOULDER) / span)


def strongest_gradient(sources: Tensor) -> Tensor:
    """At each pixel, the gradient of the source with the most contrast around it.

    Where sources run against each other, those that are outvoted count for less.
    """
    gradients = sobel(sources)
    agreement = blur((gradients * vote(gradients, 1)).sum(0), REACH)
    strength = blur(gradients.square().sum(0).sqrt(), REACH)
    winner = strength.where(agreement >= 0, OUTVOTED * strength).max(0, keepdim=True).indices
    return gradients.gather(1, winner.expand(2, 1, -1, -1, -1))[:, 0]


def vote(contrasts: Tensor, axis: int = 0) -> Tensor:
    """The sum over the sources, in which the base counts for more, so that it keeps its look."""
    return contrasts.sum(axis, keepdim=True) + (BASE_VOTES - 1) * contrasts.narrow(axis, 0, 1)
