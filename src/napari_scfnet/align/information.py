"""Mutual information: for sources, such as PET, that share an outline but no edges."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_scfnet.align.edges import peak

LEVELS = 8
SHARED = 0.28  # of the smaller entropy, at the best offset
PROMINENT = 3.5  # times the median over all offsets


class InformationPeak(NamedTuple):
    shared: float  # the mutual information
    offset: np.ndarray
    evidence: float  # 1 or more where it can be trusted


def levels_of(images: np.ndarray) -> np.ndarray:
    """(planes, Y, X) values on a scale from 0 to the last level."""
    finite = np.nan_to_num(images.astype(float), posinf=0, neginf=0)
    smooth = ndimage.gaussian_filter(finite, (0, 1, 1))
    low, high = np.percentile(smooth, (1, 99))
    scaled = (smooth - low) / ((high - low) or 1)
    return np.asarray(scaled.clip(0, 1) * (LEVELS - 1), np.float32)


def search(fixed: np.ndarray, moving: np.ndarray) -> InformationPeak:
    """The offset of `moving` at which two sets of levels share the most information."""
    reach = min(fixed.shape[1:]) // 4
    shape = [fft.next_fast_len(size + reach) for size in fixed.shape[1:]]
    offsets = np.arange(-reach, reach + 1)
    fixed_spectra = fft.rfft2(_shares(fixed), shape)
    moving_spectra = fft.rfft2(_shares(moving), shape)
    joint = fft.irfft2(np.einsum("apyx,bpyx->abyx", fixed_spectra.conj(), moving_spectra), shape)
    shared, entropy = _information(joint[..., offsets[:, None], offsets])

    best = np.unravel_index(shared.argmax(), shared.shape)
    evidence = 0.0
    is_inside = min(best) > 0 and max(best) < 2 * reach
    if is_inside and entropy[best] > 0.1:
        share = shared[best] / entropy[best]
        prominence = shared[best] / (np.median(shared) + 1e-9)
        evidence = float(min(share / SHARED, prominence / PROMINENT))
    offset, _ = peak(shared)
    return InformationPeak(float(shared[best]), offset, evidence)


def _shares(levels: np.ndarray) -> np.ndarray:
    """How much each pixel belongs to each level, which comes first."""
    steps = np.arange(LEVELS, dtype=np.float32)[:, None, None, None]
    return np.asarray(1 - abs(levels - steps)).clip(0)


def _information(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From counts by level and level: the mutual information, and the smaller entropy."""
    joint = joint.astype(float).clip(1e-3)
    joint /= joint.sum((0, 1))
    first = _entropy(joint.sum(1, keepdims=True))
    second = _entropy(joint.sum(0, keepdims=True))
    return first + second - _entropy(joint), np.minimum(first, second)


def _entropy(chances: np.ndarray) -> np.ndarray:
    return np.asarray(-(chances * np.log(chances)).sum((0, 1)))
