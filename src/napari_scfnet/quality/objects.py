"""The objects that are really in a stain, found in that stain alone and by no fusion's survey."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SMOOTHING = 1.5  # pixels
BLOCK = 16  # pixels a side, of which the background takes one value
WIDEST = 11  # blocks; whatever is wider in both directions is background
BRIGHT = 99.7  # the percentile of the signal that stands for a bright object
FAINTEST = 1 / 3  # of that; weaker signal is no object
EMPTY = 0.05  # of that; weaker signal is none
CLEAR = 5  # deviations of the smoothed noise that an object must exceed
PIECE = 48  # pixels a side; a sheet or a network counts once in each such square
SMALLEST = 10  # pixels in an object
CLEARANCE = 6  # pixels between any signal and the empty background


@dataclass(frozen=True)
class Objects:
    """Of one stain in one plane. All arrays are (Y, X)."""

    labels: np.ndarray  # from 1 without gaps, and 0 outside the objects
    content: np.ndarray  # what they add to the stain's background
    is_empty: np.ndarray
    bright: float  # the height of a bright one


def find_objects(planes: Sequence[np.ndarray]) -> list[Objects]:
    """For planes of one stain. They share their thresholds, so an empty one has no objects."""
    heights = [plane - _background(plane) for plane in planes]
    signals = [ndimage.gaussian_filter(height, SMOOTHING) for height in heights]
    bright = float(np.percentile(signals, BRIGHT))
    noise = _noise(np.stack(planes)) / (2 * math.sqrt(math.pi) * SMOOTHING)
    faintest = max(FAINTEST * bright, CLEAR * noise, 1e-3)
    found = []
    for height, signal in zip(heights, signals, strict=True):
        labels = _pieces(signal > faintest)
        near = ndimage.maximum_filter(labels > 0, 7).astype(np.float32)
        content = height * ndimage.uniform_filter(near, 3)
        has_signal = ndimage.uniform_filter(signal, 7) > max(EMPTY * bright, 2 * noise, 1e-3)
        is_empty = ~ndimage.maximum_filter(has_signal | (labels > 0), 2 * CLEARANCE + 1)
        found.append(Objects(labels, content, is_empty, bright))
    return found


def _background(plane: np.ndarray) -> np.ndarray:
    padded = np.pad(plane, [(0, -side % BLOCK) for side in plane.shape], "symmetric")
    rows = len(padded) // BLOCK
    medians = np.median(padded.reshape(rows, BLOCK, -1, BLOCK), (1, 3))
    # Without a margin, the opening would level a slope near the edges.
    around = np.pad(medians, WIDEST, "edge")
    opened = ndimage.grey_opening(around, WIDEST)[WIDEST:-WIDEST, WIDEST:-WIDEST]
    full = ndimage.zoom(opened, BLOCK, order=1, mode="nearest", grid_mode=True)
    return full[: plane.shape[0], : plane.shape[1]]


def _noise(planes: np.ndarray) -> float:
    """The deviation of white noise, from the median step between neighbours."""
    return 1.05 * float(np.median(abs(np.diff(planes))))


def _pieces(is_object: np.ndarray) -> np.ndarray:
    cut = is_object.copy()
    cut[PIECE::PIECE] = False
    cut[:, PIECE::PIECE] = False
    labels, _ = ndimage.label(cut)
    is_kept = np.bincount(labels.ravel()) >= SMALLEST
    is_kept[0] = False
    return (np.cumsum(is_kept) * is_kept)[labels]
