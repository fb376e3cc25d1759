"""Frequency bands of (..., Y, X) planes, as a Laplacian pyramid.

The filters are sums of slices, which on single planes is several times faster than a convolution.
"""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

LATTICE = 16
"""Planes begin and end on multiples of this, so that every tile has the same pyramid."""


def halve(planes: Tensor) -> Tensor:
    """Blur by 1, 3, 3, 1 along both axes, and keep every second pixel."""
    padded = _padded(planes)
    outer = padded[..., :-3:2, :] + padded[..., 3::2, :]
    inner = padded[..., 1:-2:2, :] + padded[..., 2:-1:2, :]
    rows = outer.add_(inner, alpha=3)
    outer = rows[..., :-3:2] + rows[..., 3::2]
    inner = rows[..., 1:-2:2] + rows[..., 2:-1:2]
    return outer.add_(inner, alpha=3).mul_(1 / 64)


def double(planes: Tensor) -> Tensor:
    """Interpolate linearly to twice the size."""
    padded = _padded(planes)
    middle = padded[..., 1:-1]
    left = middle.lerp(padded[..., :-2], 0.25)
    right = middle.lerp(padded[..., 2:], 0.25)
    # As the two parts of a complex number, they interleave twice as fast as by `stack`.
    wide = torch.view_as_real(torch.complex(left, right)).flatten(-2)
    places = wide.new_tensor([[0.25], [0.75]])
    between = torch.lerp(wide[..., :-1, None, :], wide[..., 1:, None, :], places)
    return between.flatten(-3, -2)[..., 1:-1, :]


def blur(planes: Tensor, halvings: int = 1) -> Tensor:
    """What is left of the planes without their finest bands."""
    return double(blur(halve(planes), halvings - 1)) if halvings else planes


def shrink(planes: Tensor, halvings: int) -> Tensor:
    """The planes at a smaller size, stacked on the strength of each band that this took.

    The coarsest of those bands comes first.
    """
    strengths: list[Tensor] = []
    for _ in range(halvings):
        smaller = halve(planes)
        band = double(smaller).sub_(planes).abs_()
        strengths = [halve(strength) for strength in (band, *strengths)]
        planes = smaller
    return torch.stack([planes, *strengths])


def mix(planes: Tensor, weights: Tensor) -> Tensor:
    """The sum of a pyramid's levels, each times its weight.

    `weights` has a small plane for each level from the finest on. Its last plane is no weight,
    but the sum of all the levels from that size down.
    """
    if len(weights) == 1:
        return weights[0]
    weight = weights[0]
    for _ in weights[1:]:
        weight = double(weight)
    coarser = mix(halve(planes), weights[1:]) if len(weights) > 2 else weights[1]
    return double(coarser).addcmul_(weight, planes)


def _padded(planes: Tensor) -> Tensor:
    flat = planes.reshape(-1, *planes.shape[-2:])
    padded = F.pad(flat, (1, 1, 1, 1), "replicate")
    return padded.view(*planes.shape[:-2], *padded.shape[-2:])
