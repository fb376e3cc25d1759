"""The values of a source that become black and bright."""

import math

import numpy as np

from napari_scfnet.fusion.survey.floors import Background
from napari_scfnet.fusion.survey.levels import CELL, Levels, above, at, ranked
from napari_scfnet.fusion.survey.spots import spot_peaks

TAIL = 0.001  # share of the pixels that may lie beyond each end
NOISE_SPAN = 16  # a range with nothing but noise is this many deviations of it wide
SIGNAL_SPAN = 3  # and one with signal at least this many
CLEAR = 6  # deviations of a cell's noise above which it holds signal
SOFT_TISSUE = (-160.0, 240.0)  # Hounsfield units
OUTSHINING = 1.3  # a few objects that are this much brighter than the rest may roll off
ABOVE_BRIGHT = 1.3  # a cell's mean lies below its peaks
FEWEST_SPOTS = 5  # fewer may be dirt
CELLS_PER_SPOT = (4, 8)  # bright cells; from a stain of nothing but spots to one of larger things

Range = tuple[float, float]


def plain_range(levels: Levels) -> Range:
    """From the darkest to the brightest values, less outliers."""
    pixels = levels.pixels
    noise = levels.noise
    # The median filter removes hot and dead pixels, and leaves real spots.
    smooth = ranked(_median_of_three(_median_of_three(levels.values).swapaxes(1, 2)))
    signal = above(smooth, at(smooth, 0.5) + 5 * noise)
    spots = at(signal, 0.95) if len(signal) else -math.inf
    bottom = at(smooth, TAIL)
    top = max(at(smooth, 1 - TAIL), spots)
    slack = (top - bottom) / 4 + 2 * noise if top > bottom else math.inf
    low = max(at(pixels, TAIL), bottom - slack)
    high = max(min(at(pixels, 1 - TAIL), top + slack), spots)
    if at(smooth, 0.5) - bottom < 3 * noise:  # nothing lies below the background but its noise
        high = max(high, low + NOISE_SPAN * noise)
    return _apart(low, high, levels)


def stain_range(levels: Levels, background: Background, *, flatten: bool) -> Range:
    """From just above the background, or else from the darkest place, to the bright objects."""
    cells = ranked(background.evened(levels.cells) if flatten else levels.cells)
    ground = background.level
    top = at(cells, 1 - 2 * TAIL)
    clear = CLEAR * levels.noise / CELL + 2 * background.roughness
    signal = above(cells, ground + max(clear, 0.1 * (top - ground)))
    if len(signal) > 1e-5 * len(cells):
        bright = min(top - ground, OUTSHINING * (at(signal, 0.95) - ground))
        bright = max(bright, at(signal, 0.75) - ground)  # of objects too few for a percentile
        high = ground + max(ABOVE_BRIGHT * bright, SIGNAL_SPAN * levels.noise)
        bright_cells = len(above(signal, ground + bright / 2))
        high = _up_to_spots(high, bright_cells, levels, background)
    else:
        high = ground + NOISE_SPAN * levels.noise
    span = high - ground
    if not flatten:
        return _apart(at(cells, TAIL) + TAIL * span, high, levels)
    margin = min(0.01 * span + 1.5 * background.roughness + 0.1 * levels.dark_noise, 0.2 * span)
    return _apart(ground + margin, high, levels)


def uptake_range(levels: Levels) -> Range:
    """Up to the hottest places, so that a tumour is graded inside."""
    cells = ranked(levels.cells)
    return _apart(at(levels.pixels, TAIL), at(cells, 1 - TAIL / 10), levels)


def is_hounsfield(levels: Levels) -> bool:
    """Whether the values are those of a CT: much tissue around zero, and air or fat apart from it.

    A stain that has lost its background lies around zero too, but in a single hump.
    """
    pixels = levels.pixels

    def share(low: float, high: float) -> float:
        start, stop = np.searchsorted(pixels, np.array([low, high], pixels.dtype))
        return float(stop - start) / len(pixels)

    has_tissue = min(share(-130, 10), share(10, 100)) > 0.02
    is_in_scale = -3100 < at(pixels, 0) < -80 and 90 < at(pixels, 1) < 33000
    has_air = share(-1100, -650) > max(0.01, 2 * share(-600, -150))  # or lung
    is_padded_as_air = levels.padding is not None and -3100 < levels.padding < -850
    has_fat = min(share(-120, -80), share(25, 65)) > max(0.01, 1.2 * share(-50, -10))
    has_evidence = has_air or is_padded_as_air or has_fat
    return has_tissue and is_in_scale and has_evidence and levels.noise < 60


def _up_to_spots(high: float, bright_cells: int, levels: Levels, background: Background) -> float:
    """Raise the bright level to the peaks of small spots, as far as they are all that is bright."""
    span = high - background.level
    values = background.evened(levels.values)
    grain = max(levels.noise, _step(levels.pixels))  # a clump of a few counts is no spot
    peaks = spot_peaks(values, background.level, max(span, NOISE_SPAN * grain))
    if len(peaks) < FEWEST_SPOTS:
        return high
    share = float(np.interp(bright_cells / len(peaks), CELLS_PER_SPOT, (1, 0)))
    return high + share * (at(peaks, 0.85) - span)


def _step(pixels: np.ndarray) -> float:
    """From the median to the next value."""
    median = at(pixels, 0.5)
    higher = above(pixels, median)
    return at(higher, 0) - median if len(higher) else 0


def _apart(low: float, high: float, levels: Levels) -> Range:
    """A range that is not empty."""
    if high > low:
        return low, high
    highest = at(levels.pixels, 1)
    return low, highest if highest > low else low + max(abs(low), 1)


def _median_of_three(values: np.ndarray) -> np.ndarray:
    if values.shape[1] < 3:
        return values
    before = values[:, :-2]
    here = values[:, 1:-1]
    after = values[:, 2:]
    median = np.maximum(before, here)
    np.minimum(median, after, out=median)
    return np.maximum(median, np.minimum(before, here), out=median)
