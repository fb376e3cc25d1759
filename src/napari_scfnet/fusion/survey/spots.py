"""Spots that are too small for local means to tell how bright they are."""

import numpy as np

from napari_scfnet.fusion.survey.levels import ranked

REACH = 3  # pixels from its peak, where a spot has faded
FADED = 0.4  # of the peak
NEIGHBOUR = 0.2  # of the peak; a hot pixel's neighbours are darker

AROUND = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


def spot_peaks(values: np.ndarray, ground: float, least: float) -> np.ndarray:
    """In order, the heights from `least` up of the peaks in (windows, Y, X) values."""
    inner = values[:, REACH:-REACH, REACH:-REACH]
    high = np.flatnonzero(inner > ground + least)
    windows, rows, columns = np.unravel_index(high, inner.shape)
    peaks = inner[windows, rows, columns] - ground

    def around(distance: int) -> np.ndarray:
        places = [(REACH + distance * down, REACH + distance * right) for down, right in AROUND]
        return np.stack([values[windows, rows + y, columns + x] for y, x in places]) - ground

    near = around(1)
    upright = near[:2].max(0)
    sideways = near[2:4].max(0)
    is_peak = peaks >= near.max(0)
    is_supported = np.minimum(upright, sideways) > NEIGHBOUR * peaks
    is_small = around(REACH).max(0) < FADED * peaks
    return ranked(peaks[is_peak & is_supported & is_small])
