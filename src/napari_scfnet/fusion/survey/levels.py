"""A source's sample reduced to what its statistics need: local means, and its noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CELL = 4  # pixels a side
BLOCK = 16
HOT = 6  # deviations of the noise by which a hot pixel stands above all its neighbours
NOISE_BINS = 8
MOST_DETAILS = 2**16


@dataclass(frozen=True)
class Levels:
    """`values` is (windows, Y, X), with NaN where nothing was measured and signal upward."""

    values: np.ndarray
    padding: float | None = None  # a value far below all others, which NaN has replaced

    @cached_property
    def pixels(self) -> np.ndarray:
        """The values in order."""
        return ranked(self.values)

    @cached_property
    def noise(self) -> float:
        """The deviation of the noise, from the finest diagonal detail."""
        return _deviation(ranked(self._details[0]))

    @cached_property
    def dark_noise(self) -> float:
        """The same in the darkest fifth, where there is least photon noise."""
        details, means = self._details
        return _deviation(ranked(details[means <= at(ranked(means), 0.2)]))

    @cached_property
    def cells(self) -> np.ndarray:
        """The means of small squares, without hot pixels."""
        return _means(self._cooled(), CELL)

    @cached_property
    def blocks(self) -> np.ndarray:
        """The means of larger squares."""
        return _means(self.cells, BLOCK // CELL)

    @cached_property
    def textures(self) -> np.ndarray:
        """How much the cells of each block differ."""
        centred = self.cells - np.float64(at(ranked(self.blocks), 0.5))
        variance = _means(centred**2, BLOCK // CELL) - _means(centred, BLOCK // CELL) ** 2
        return np.sqrt(variance.clip(0))

    def noise_model(self, low: float, high: float) -> tuple[float, float]:
        """For brightness in this range: the variance at black, and what a brightness of 1 adds."""
        details, means = self._details
        brightness = (means - low) / (high - low)
        order = np.argsort(brightness)[: np.isfinite(brightness).sum()]
        if len(order) < 16 * NOISE_BINS:
            return (self.noise / (high - low)) ** 2, 0.0
        brightness = brightness[order].clip(0)
        details = details[order] / (high - low)
        # The darker half makes one bin, since it is mostly background.
        half = len(order) // 2
        dark_level = float(brightness[:half].mean())
        dark = _deviation(np.sort(details[:half])) ** 2
        edges = np.linspace(brightness[half], max(at(brightness, 0.998), 0), NOISE_BINS + 1)
        ends = np.searchsorted(brightness, edges)
        slopes = []
        for part in map(slice, ends[:-1], ends[1:]):
            rise = float(brightness[part].mean()) - dark_level if part.stop > part.start else 0
            if part.stop - part.start >= 32 and rise > 0.05:
                slopes.append((_deviation(np.sort(details[part])) ** 2 - dark) / rise)
        # Edges raise the estimate and nothing lowers it, so a low one is nearest the truth.
        slope = max(0.0, float(np.percentile(slopes, 35))) if slopes else 0.0
        return max(dark - slope * dark_level, dark / 4), slope

    @cached_property
    def _details(self) -> tuple[np.ndarray, np.ndarray]:
        """The size of the diagonal detail in the middle of some cells, and those cells' means."""
        side = CELL if min(self.values.shape[1:]) >= CELL else 2
        rows = self.values.shape[1] // side * side
        columns = self.values.shape[2] // side * side
        squares = self.values[:, :rows, :columns]
        if not squares.size:
            return np.zeros(1), np.zeros(1)
        first = side // 2 - 1
        across = squares[:, first::side] - squares[:, first + 1 :: side]
        details = abs(across[..., first::side] - across[..., first + 1 :: side]) / 2
        stride = 1 + details.size // (MOST_DETAILS + 1)
        return details.ravel()[::stride], _means(squares, side).ravel()[::stride]

    def _cooled(self) -> np.ndarray:
        if min(self.values.shape[1:]) < 3:
            return self.values
        support = _lesser_neighbours(self.values)
        sideways = _lesser_neighbours(self.values.swapaxes(1, 2)).swapaxes(1, 2)
        np.maximum(support, sideways, out=support)
        # A thin line has support on both sides in one direction, and so has a real spot.
        slack = HOT * self.noise + at(self.pixels, 0.99) - at(self.pixels, 0.01)
        support += slack / 2
        return np.minimum(self.values, support, out=support) if slack else self.values


def ranked(values: np.ndarray) -> np.ndarray:
    """The finite values in order, or a single zero."""
    ordered = np.sort(values, None)
    infinity = ordered.dtype.type(np.inf)
    start = np.searchsorted(ordered, -infinity, "right")
    stop = np.searchsorted(ordered, infinity)
    return ordered[start:stop] if stop > start else np.zeros(1)


def at(ordered: np.ndarray, share: float) -> float:
    """A quantile of `ranked` values."""
    return float(ordered[round(share * (len(ordered) - 1))])


def above(ordered: np.ndarray, limit: float) -> np.ndarray:
    return ordered[np.searchsorted(ordered, ordered.dtype.type(limit), "right") :]


def _deviation(details: np.ndarray) -> float:
    """Of details in order. Edges and hot pixels are no noise."""
    cap = 3 * at(details, 0.8) or at(details, 0.9)
    return float(np.sqrt(np.mean(np.minimum(details, cap).astype(float) ** 2)))


def _lesser_neighbours(values: np.ndarray) -> np.ndarray:
    """Of the pixels above and below each one, as far as it has both."""
    lesser = np.empty_like(values)
    np.minimum(values[:, :-2], values[:, 2:], out=lesser[:, 1:-1])
    lesser[:, 0] = values[:, 1]
    lesser[:, -1] = values[:, -2]
    return lesser


def _means(values: np.ndarray, side: int) -> np.ndarray:
    """Of squares, or of as much as there is in a window that is smaller."""
    for axis in (1, 2):
        step = min(side, values.shape[axis])
        stop = values.shape[axis] // step * step
        parts = [(slice(None),) * axis + (slice(first, stop, step),) for first in range(step)]
        values = sum((values[part] for part in parts[1:]), values[parts[0]]) / step
    return values
