"""What fills the places that were never measured, as around a CT or a mosaic."""

import numpy as np

from napari_scfnet.fusion.survey.levels import Levels, above, at

LEAST = 0.001  # share of the pixels that padding fills
SOLID = 16  # pixels a side; a power of two
STRAIGHT = 32  # pixels along an edge; a power of two
STRAY = 0.02  # share of the measured pixels that may be zero too


def without_padding(levels: Levels) -> Levels:
    """Leave out a lowest value that lies far below all others."""
    lowest = at(levels.pixels, 0)
    rest = above(levels.pixels, lowest)
    if not _may_be_padded(levels, rest):
        return levels
    gap = at(rest, LEAST) - lowest
    if gap <= 1.5 * (above(rest, rest[0])[0] - rest[0]):  # one count, as from a photon counter
        return levels
    span = at(rest, 1 - LEAST) - at(rest, LEAST)
    spread = at(rest, 0.1) - at(rest, LEAST)
    if gap <= min(span / 3, 4 * spread):  # else a camera's offset, at least, lies in between
        return levels
    return Levels(np.where(levels.values > lowest, levels.values, np.nan), padding=lowest)


def is_padded_with_zeros(levels: Levels) -> bool:
    """Whether zeros fill solid areas with straight edges. The black around a body is curved."""
    if at(levels.pixels, 0) != 0:
        return False
    rest = above(levels.pixels, 0)
    if not _may_be_padded(levels, rest):
        return False
    is_zero = levels.values == 0
    is_solid = _solid(is_zero)
    stray = np.count_nonzero(is_zero & ~is_solid)
    if stray > STRAY * len(rest) or np.count_nonzero(is_solid) <= stray:
        return False
    edges = 0
    straight = 0
    for area in (is_solid, is_solid.swapaxes(1, 2)):
        is_edge = area[:, 1:] != area[:, :-1]
        edges += int(is_edge.sum())
        straight += int(_runs(is_edge, STRAIGHT).sum())
    return straight >= 0.8 * edges


def _may_be_padded(levels: Levels, rest: np.ndarray) -> bool:
    """Whether the lowest value is common, and the `rest` are more than a mask or a few counts."""
    share = len(rest) / len(levels.pixels)
    return 0 < share < 1 - LEAST and len(np.unique(rest[:: 1 + len(rest) // 4096])) > 16


def _solid(mask: np.ndarray) -> np.ndarray:
    """The part that is wide and high. It may go on beyond its window."""
    wider = np.pad(mask, [(0, 0), (SOLID, SOLID), (SOLID, SOLID)], constant_values=True)
    is_wide = _runs(wider, SOLID)
    is_solid = _runs(is_wide.swapaxes(1, 2), SOLID).swapaxes(1, 2)
    return is_solid[:, SOLID:-SOLID, SOLID:-SOLID]


def _runs(mask: np.ndarray, length: int) -> np.ndarray:
    """The part that lies in runs of at least this length, along the last axis."""
    steps = [2**power for power in range(length.bit_length() - 1)]
    runs = mask.copy()
    for step in steps:
        runs[..., :-step] &= runs[..., step:]
        runs[..., -step:] = False
    for step in steps:
        runs[..., step:] |= runs[..., :-step]
    return runs
