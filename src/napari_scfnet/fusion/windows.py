"""The lattice of windows, anchored at the image's origin, and their cross-fade."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.lazy import at_end
from napari_scfnet.network.scfnet import WINDOW


@dataclass(frozen=True)
class Lattice:
    """Window `i` covers the pixels from `i * step - fade` up to `(i + 1) * step`."""

    window: int = WINDOW
    fade: int = 16

    @property
    def step(self) -> int:
        return self.window - self.fade

    def covering(self, part: slice) -> range:
        """The pixels of all windows that touch `part`; they may reach outside the image."""
        first, last = part.start // self.step, (part.stop - 1 + self.fade) // self.step
        return range(first * self.step - self.fade, (last + 1) * self.step)

    def count(self, length: int) -> int:
        return (length - self.fade) // self.step

    def pixels(self, windows: slice) -> slice:
        """The part of a covering that these windows take up."""
        return slice(windows.start * self.step, windows.stop * self.step + self.fade)

    def cut(self, planes: Tensor) -> Tensor:
        """View (..., Y, X) as (..., rows, columns, window, window)."""
        return planes.unfold(-2, self.window, self.step).unfold(-2, self.window, self.step)

    def weights(self, device: torch.device) -> Tensor:
        """A window's share at each of its pixels; where windows overlap, the shares add up to 1."""
        # The outermost pixels, which see the window's edge, count for nothing.
        rim = self.fade / 8
        rise = ((torch.arange(self.fade, device=device) + 0.5 - rim) / (self.fade - 2 * rim)).clamp(
            0, 1
        )
        rise = torch.sin(torch.pi / 2 * rise) ** 2
        profile = torch.cat([rise, rise.new_ones(self.step - self.fade), 1 - rise])
        return profile[:, None] * profile

    def blend(self, windows: Tensor, into: Tensor) -> None:
        """Fade windows in the layout of `cut`, and add them to (..., Y, X) planes."""
        weights, target = self.weights(into.device), self.cut(into)
        # Within each of these four parts, no two windows overlap.
        for part in itertools.product([slice(self.step), slice(self.step, None)], repeat=2):
            target[at_end(*part)].addcmul_(windows[at_end(*part)], weights[part])


def mirrored(wanted: range, size: int) -> tuple[slice, np.ndarray]:
    """The pixels to read for `wanted` in an image mirrored at its border, and their order."""
    period = max(1, 2 * (size - 1))
    folded = np.arange(wanted.start, wanted.stop) % period
    indices = np.minimum(folded, period - folded)
    first = int(indices.min())
    return slice(first, int(indices.max()) + 1, 1), indices - first
