"""Faint marks to plant in a source: spots, filaments, rings and dim areas."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.quality.probes import ridge

MOST_MARKS = 16
SHEETS = 384


@dataclass(frozen=True)
class Marks:
    """A sheet of marks, one in each cell of a grid; all three are (..., Y, X)."""

    profile: Tensor  # 0..1
    reader: Tensor  # weights that sum a cell to its mark's contrast with the surround
    cell: Tensor  # index of each pixel's cell

    def per_cell(self, values: Tensor) -> Tensor:
        """Sum (windows, Y, X) values to (windows, MOST_MARKS)."""
        sums = values.new_zeros(len(values), MOST_MARKS)
        return sums.scatter_add(1, self.cell.flatten(1), values.flatten(1))

    def contrast(self, images: Tensor) -> Tensor:
        return self.per_cell(images * self.reader)

    def spread(self, values: Tensor) -> Tensor:
        """Give each pixel its cell's entry of (windows, MOST_MARKS) values."""
        return values.gather(1, self.cell.flatten(1)).view_as(self.profile)


def draw_marks(count: int, side: int, rng: np.random.Generator, device: torch.device) -> Marks:
    sheets = [_sheet(side, int(seed)) for seed in rng.integers(SHEETS, size=count)]
    parts = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*sheets, strict=True))
    return Marks(*parts)


@cache
def _sheet(side: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    across = int(rng.choice([4, 3, 2, 1], p=[0.3, 0.4, 0.22, 0.08]))
    size = side // across
    profile, reader = np.zeros((2, side, side), np.float32)
    cell = np.zeros((side, side), np.int64)
    for index, (row, column) in enumerate(np.ndindex(across, across)):
        box = np.s_[row * size : (row + 1) * size, column * size : (column + 1) * size]
        profile[box], reader[box] = _mark(size, rng)
        cell[box] = index
    return profile, reader, cell


def _mark(size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian ridge around a point, a line, a circle or a disc."""
    large = size > 48
    shape = rng.choice(
        ["spot", "filament", "ring", "area"],
        p=[0.2, 0.2, 0.2, 0.4] if large else [0.65, 0.2, 0.1, 0.05],
    )
    if shape == "spot":
        sigma = rng.uniform(4, size / 9) if large else 1.1 * (size / 8.8) ** (rng.random() ** 1.5)
    else:
        sigma = rng.uniform(1, 2.5)
    room = size / 2 - 4 * sigma
    extent = 0 if shape == "spot" else rng.uniform(0.5, 0.95) * room
    offset = rng.uniform(-1, 1, (2, 1, 1)) * min(room - extent, 4)
    y, x = np.indices((size, size)) - size / 2 + offset
    if shape == "filament":
        turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
        distance = np.hypot(np.maximum(abs(turned.real) - extent, 0), turned.imag)
    else:
        beyond = np.hypot(y, x) - extent
        distance = abs(beyond) if shape == "ring" else np.maximum(beyond, 0)
    return ridge(distance, sigma)
