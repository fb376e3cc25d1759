"""The lattice of windows, anchored at the image's origin, and their cross-fade.

Window `i` covers the pixels from `i * STEP - FADE` up to `(i + 1) * STEP`.
"""

import itertools
from functools import cache

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.lazy import at_end
from napari_scfnet.network.scfnet import WINDOW

FADE = 16
STEP = WINDOW - FADE
RIM = 2  # the outermost pixels, which see the window's edge, count for nothing


def covering(part: slice) -> range:
    """The pixels of all windows that touch `part`; they may reach outside the image."""
    first, last = part.start // STEP, (part.stop - 1 + FADE) // STEP
    return range(first * STEP - FADE, (last + 1) * STEP)


def count(pixels: int) -> int:
    return (pixels - FADE) // STEP


def pixels_of(windows: slice) -> slice:
    """The part of a covering that these windows take up."""
    return slice(windows.start * STEP, windows.stop * STEP + FADE)


def cut(planes: Tensor) -> Tensor:
    """View (..., Y, X) as (..., rows, columns, WINDOW, WINDOW)."""
    return planes.unfold(-2, WINDOW, STEP).unfold(-2, WINDOW, STEP)


@cache
@torch.inference_mode(False)  # the cached tensor also serves training
def fade(device: torch.device) -> Tensor:
    """A window's share at each of its pixels; where windows overlap, the shares add up to 1."""
    ramp = (torch.arange(FADE, dtype=torch.float32) + 0.5 - RIM) / (FADE - 2 * RIM)
    rise = torch.sin(torch.pi / 2 * ramp.clamp(0, 1)) ** 2
    profile = torch.cat([rise, rise.new_ones(STEP - FADE), 1 - rise])
    return (profile[:, None] * profile).to(device)


def blend(windows: Tensor, into: Tensor) -> None:
    """Fade windows in the layout of `cut`, and add them to (..., Y, X) planes."""
    weights, target = fade(into.device), cut(into)
    # Within each of these four parts, no two windows overlap.
    for part in itertools.product([slice(STEP), slice(STEP, None)], repeat=2):
        target[at_end(*part)].addcmul_(windows[at_end(*part)], weights[part])


def mirrored(wanted: range, size: int) -> tuple[slice, np.ndarray]:
    """The pixels to read for `wanted` in an image mirrored at its border, and their order."""
    period = max(1, 2 * (size - 1))
    folded = np.arange(wanted.start, wanted.stop) % period
    indices = np.minimum(folded, period - folded)
    first = int(indices.min())
    return slice(first, int(indices.max()) + 1, 1), indices - first


def at_least(planes: np.ndarray, side: int = WINDOW) -> np.ndarray:
    """Mirror (planes, Y, X, ...) values until neither side is shorter than `side`."""
    padding = [(0, max(0, side - n) * (axis in (1, 2))) for axis, n in enumerate(planes.shape)]
    return np.pad(planes, padding, "reflect") if min(planes.shape[1:3]) < side else planes
