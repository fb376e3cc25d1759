"""Spots that are too small for local means to tell how bright they are."""

import numpy as np

from napari_scfnet.fusion.survey.levels import ranked

REACH = 3  # pixels from its peak, where a spot has faded
FADED = 0.4  # of the peak
NEIGHBOUR = 0.2  # of the peak; a hot pixel's neighbours are darker

AROUND = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


def spot_peaks(heights: np.ndarray, least: float) -> np.ndarray:
    """In order, the peaks above `least` in (windows, Y, X) heights above the background."""
    inner = heights[:, REACH:-REACH, REACH:-REACH]
    windows, rows, columns = np.unravel_index(np.flatnonzero(inner > least), inner.shape)
    peaks = inner[windows, rows, columns]

    def around(distance: int) -> np.ndarray:
        places = [(REACH + distance * down, REACH + distance * right) for down, right in AROUND]
        return np.stack([heights[windows, rows + y, columns + x] for y, x in places])

    near = around(1)
    upright = near[:2].max(0)
    sideways = near[2:4].max(0)
    is_peak = peaks >= near.max(0)
    is_supported = np.minimum(upright, sideways) > NEIGHBOUR * peaks
    is_small = around(REACH).max(0) < FADED * peaks
    return ranked(peaks[is_peak & is_supported & is_small])
