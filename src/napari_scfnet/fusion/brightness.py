"""Raw values to the brightness that the methods, and the trainer, take."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.survey.floors import height
from napari_scfnet.fusion.survey.tones import Tone
from napari_scfnet.network.tone import roll_off

BRIGHTEST = 16.0  # times the range; nothing beyond could still be told apart
LIGHT_MIDDLE = 0.27  # where transmitted light's median goes, so that stains have room above it
BRIGHT_LIGHT_MIDDLE = 0.45  # times the median, if that is more
LIGHT_KNEE = 0.16  # above the median
LIGHT_TOP = 0.66
LEAST_TOE = 0.05  # the slope of transmitted light at black
ROUNDING = 1e-6  # of a brightness in single precision


@dataclass(frozen=True)
class Shading:
    """How one source's values become brightness.

    It is `shaped` for a model that knows kinds. Otherwise it is clipped to 0..1.
    """

    tone: Tone
    weight: float = 1
    shaped: bool = False

    @property
    def glows(self) -> bool:
        """Whether it is denoised and laid on the backdrop. Its weight then acts afterwards."""
        return self.shaped and self.tone.kind in (Kind.STAIN, Kind.UPTAKE)

    @property
    def middle(self) -> float:
        """The median brightness."""
        return float(self._toned(torch.tensor(self.tone.middle or 0.0)))

    def upload(self, values: np.ndarray, device: torch.device) -> Tensor:
        """Values for `apply`: in their own small type, or else scaled before digits are lost."""
        is_small = values.dtype.name in ("uint8", "uint16", "int16")
        if not is_small or device.type == "mps" or self.tone.hides_zeros:
            exact = np.result_type(values.dtype, np.float32).type
            low, span = self._start_and_span()
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = (values - exact(low)) / exact(span)
            if self.tone.hides_zeros:
                is_zero = values == 0
                scaled[is_zero.all(-1) if self.tone.mix else is_zero] = np.nan
            values = scaled.clip(-BRIGHTEST, BRIGHTEST).astype(np.float32, copy=False)
        if not values.flags.behaved or min(values.strides) < 0:
            values = values.copy()
        return torch.from_numpy(values).to(device)

    def apply(self, values: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """`y` and `x` are the pixels' places in the field, from −1 to 1. NaN becomes black."""
        level = self._scaled(values)
        if self.tone.mix:
            level = level @ level.new_tensor(self.tone.mix)
        if self.glows and self.tone.floor:
            level = self._evened(level, y, x)
        if values.is_floating_point():
            level.nan_to_num_(0)
        return self._toned(level)

    def picture(self, values: Tensor) -> Tensor:
        """An RGB source's own colours, first, as shares of its full scale."""
        low, span = self._start_and_span()
        full = max(abs(self.tone.low), abs(self.tone.high))
        rgb = self._scaled(values).mul_(span / full).add_(low / full)
        return rgb.nan_to_num_(0).clamp_(0, 4).movedim(-1, 0)

    def _start_and_span(self) -> tuple[float, float]:
        """What to take from each value, or from each of R, G and B, and what to divide it by."""
        return self.tone.low / sum(self.tone.mix or [1]), self.tone.high - self.tone.low

    def _scaled(self, values: Tensor) -> Tensor:
        if values.is_floating_point():
            return values.clone(memory_format=torch.contiguous_format)
        low, span = self._start_and_span()
        return values.to(torch.float32, memory_format=torch.contiguous_format).sub_(low).div_(span)

    def _evened(self, level: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """Less the floor. A raw zero may be padding, and stays where it is."""
        floor = height(self.tone.floor, y, x)
        if not 0 <= self.tone.low < self.tone.high:
            return level.sub_(floor)
        zero = -self.tone.low / (self.tone.high - self.tone.low)
        is_measured = (level - (zero + ROUNDING)).sign_().relu_()  # faster than a mask
        return level.addcmul_(is_measured, floor, value=-1)

    def _toned(self, level: Tensor) -> Tensor:
        if self.glows:
            # Noise below black must stay, or its mean would rise.
            deviation = math.sqrt((self.tone.noise or [0])[0])
            return level.clamp_(-4 * deviation - 0.1, BRIGHTEST)
        level.clamp_(0, BRIGHTEST if self.shaped else 1)
        if self.shaped and self.tone.kind == Kind.LIGHT:
            level = _lowered(level, self.tone.middle or 0)
        if self.weight > 1:  # along a curve that keeps white at white
            return self.weight * level / (1 + (self.weight - 1) * level)
        return level if self.weight == 1 else level.mul_(self.weight)


def _lowered(level: Tensor, middle: float) -> Tensor:
    """Transmitted light with room above it. Around its median, its detail keeps its size."""
    middle = min(max(middle, 1e-3), 1)
    target = min(middle, max(LIGHT_MIDDLE, BRIGHT_LIGHT_MIDDLE * middle))
    slope = min(1, 2 * target / middle - LEAST_TOE)
    bend = (slope * middle - target) / middle**2
    toe = level.clamp(max=middle)
    lowered = toe.mul(bend).add_(slope - 2 * bend * middle).mul_(toe)
    lowered.add_(level.sub_(toe), alpha=slope)
    return roll_off(lowered, max(target, LIGHT_MIDDLE) + LIGHT_KNEE, LIGHT_TOP)
