"""The windows that a Fourier block sees: a lattice anchored at the image's origin, cross-faded.

Window `i` covers the pixels from `i * STEP - FADE` up to `(i + 1) * STEP`. Features are laid out
as (planes, Y, X, features), and each of their pixels covers `scale` of the image's.
"""

from functools import cache

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

WINDOW = 128
FADE = 16
STEP = WINDOW - FADE

Origin = tuple[int, int]
"""The image's row and column at which some planes begin."""


def covering(pixels: range) -> range:
    """The pixels of all windows that touch these. They may reach outside the image."""
    first = pixels.start // STEP
    last = (pixels.stop - 1 + FADE) // STEP
    return range(first * STEP - FADE, (last + 1) * STEP)


class Lattice:
    """The windows over features of one shape and place."""

    def __init__(self, features: Tensor, origin: Origin, scale: int) -> None:
        self.side = WINDOW // scale
        self.step = STEP // scale
        self.height, self.width = features.shape[1:3]
        self.top, self.bottom = self._margins(origin[0], self.height, scale)
        self.left, self.right = self._margins(origin[1], self.width, scale)

    def cut(self, features: Tensor) -> Tensor:
        """The windows as (planes, rows, columns, Y, X, features). Edges are repeated."""
        margins = (self.left, self.right, self.top, self.bottom)
        padded = F.pad(features.permute(0, 3, 1, 2), margins, "replicate")
        windows = padded.unfold(2, self.side, self.step).unfold(3, self.side, self.step)
        return windows.permute(0, 2, 3, 4, 5, 1).contiguous()

    def blend(self, windows: Tensor) -> Tensor:
        """The inverse of `cut`, in which overlapping windows fade into each other."""
        faded = windows * _fade(self.side, self.step, windows.device)
        rows = self._overlap(faded.permute(0, 1, 3, 2, 4, 5))
        features = self._overlap(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])
        return features[:, self.top : self.top + self.height, self.left : self.left + self.width]

    def _overlap(self, windows: Tensor) -> Tensor:
        """Lay (any, windows, pixels, ...) end to end, with each one's tail on the next one."""
        joined = windows[:, :, : self.step].clone(memory_format=torch.contiguous_format)
        joined[:, 1:, : self.side - self.step] += windows[:, :-1, self.step :]
        return joined.flatten(1, 2)

    @staticmethod
    def _margins(start: int, length: int, scale: int) -> tuple[int, int]:
        pixels = range(start, start + length * scale)
        covered = covering(pixels)
        return (pixels.start - covered.start) // scale, (covered.stop - pixels.stop) // scale


@cache
@torch.inference_mode(False)  # the cached tensor also serves training
def _fade(side: int, step: int, device: torch.device) -> Tensor:
    """A window's part at each of its pixels. Where windows overlap, the parts add up to 1."""
    overlap = side - step
    rise = (torch.arange(overlap, dtype=torch.float32) + 0.5) / overlap
    profile = torch.cat([rise, rise.new_ones(step - overlap), 1 - rise])
    return torch.outer(profile, profile)[..., None].to(device)
