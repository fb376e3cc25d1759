"""Frequency bands of square windows, as a Laplacian pyramid.

Every filter is a product with two small matrices. On a window that is faster than a
one-channel convolution, forwards and backwards, on the CPU and on a GPU.
"""

from functools import cache

import torch
from torch import Tensor

HALVING_BLUR = 0.8  # pixels of the finer level
DOUBLING_BLUR = 0.9
LOW_BLUR = 1.25  # pixels of the coarsest level


@cache
@torch.inference_mode(False)  # the cached matrix also serves training
def _filter(old: int, new: int, sigma: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    """The (new, old) matrix that blurs and resizes; `sigma` counts pixels of the finer side."""
    finer = max(old, new)
    source, target = ((torch.arange(n) + 0.5) * finer / n for n in (old, new))
    distance = (target[:, None] - source) / sigma
    weights = torch.exp(-(distance**2) / 2) * (distance.abs() < 4)
    return (weights / weights.sum(1, keepdim=True)).to(device, dtype)


def resize(images: Tensor, side: int, sigma: float) -> Tensor:
    """Blur (..., n, n) images and sample them at (..., side, side)."""
    old = images.shape[-1]
    matrix = _filter(old, side, sigma, images.device, images.dtype)
    flat = images.reshape(-1, old, old)
    rows = matrix.expand(len(flat), -1, -1)
    resized = torch.bmm(rows, flat) @ matrix.T if side > old else torch.bmm(rows, flat @ matrix.T)
    return resized.view(*images.shape[:-2], side, side)


def halve(images: Tensor) -> Tensor:
    return resize(images, images.shape[-1] // 2, HALVING_BLUR)


def double(images: Tensor) -> Tensor:
    return resize(images, images.shape[-1] * 2, DOUBLING_BLUR)


def split(images: Tensor) -> tuple[list[Tensor], Tensor]:
    """The fine, middle, coarse and low bands, and the images at half size.

    The bands have 1, 1/2, 1/4 and 1/4 of the images' side.
    """
    half = halve(images)
    quarter = halve(half)
    low = resize(quarter, quarter.shape[-1], LOW_BLUR)
    return [images - double(half), half - double(quarter), quarter - low, low], half


def merge(bands: list[Tensor]) -> Tensor:
    """The inverse of `split`."""
    fine, middle, coarse, low = bands
    return double(double(coarse + low) + middle) + fine
