"""Improve a rigid or affine move that is nearly right, by correlating small blocks."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy import ndimage, optimize

from napari_scfnet.align import moves
from napari_scfnet.align.edges import correlate
from napari_scfnet.align.pair import ImagePair
from napari_scfnet.core.lazy import Box, extent

BLOCK = 48  # pixels a side
BLOCK_REACH = 6  # how far a block may be off


def refine(
    pair: ImagePair, areas: list[Box], move: np.ndarray, kind: str, sigma: float
) -> np.ndarray:
    """Add to `move` the further one under which the blocks in `areas` agree best in sum."""
    found = [block for area in areas for block in _correlate_blocks(pair, area, move, sigma)]
    centres = np.array([centre for centre, _ in found])
    scores = np.array([block_scores for _, block_scores in found])
    middle = centres.mean(0)
    arms = centres - middle
    radius = max(abs(arms).max(), 1)  # it makes each parameter a distance in pixels
    total = abs(scores.sum(0)).max() or 1
    splines = ndimage.spline_filter(scores.astype(float), mode="nearest")

    def disagreement(parameters: np.ndarray) -> float:
        linear = _linear_part(parameters[2:] / radius)
        offsets = arms @ linear.T - arms + parameters[:2] + BLOCK_REACH
        places = [np.arange(len(scores)), *offsets.T]
        agreement = ndimage.map_coordinates(splines, places, prefilter=False, mode="nearest")
        return -100 * float(agreement.sum() / total)

    count = 3 if kind == "rigid" else 6
    bounds = [(-BLOCK_REACH, BLOCK_REACH)] * count
    best = optimize.minimize(disagreement, np.zeros(count), bounds=bounds).x
    linear = _linear_part(best[2:] / radius)
    return np.asarray(move @ moves.shift(0, *best[:2]) @ moves.around(middle, linear))


def _correlate_blocks(
    pair: ImagePair, area: Box, move: np.ndarray, sigma: float
) -> Iterator[tuple[list[float], np.ndarray]]:
    """For each block, its centre and its agreement with the source at each offset."""
    fixed = _pad_plane(pair.edges(area, None, sigma), 0, BLOCK)
    moving = _pad_plane(pair.edges(area, move, sigma), BLOCK_REACH, BLOCK_REACH + BLOCK)
    wide = BLOCK + 2 * BLOCK_REACH
    height, width = extent(area)
    for y, x in itertools.product(range(0, height, BLOCK), range(0, width, BLOCK)):
        block = _pad_plane(fixed[..., y : y + BLOCK, x : x + BLOCK], BLOCK_REACH, BLOCK_REACH)
        surroundings = moving[..., y : y + wide, x : x + wide]
        centre = [area[0].start + y + (BLOCK - 1) / 2, area[1].start + x + (BLOCK - 1) / 2]
        yield centre, correlate(block, surroundings, BLOCK_REACH).sum(0)


def _pad_plane(edges: np.ndarray, before: int, after: int) -> np.ndarray:
    return np.pad(edges, [(0, 0), (0, 0), (before, after), (before, after)])


def _linear_part(values: np.ndarray) -> np.ndarray:
    """The 2×2 matrix of an angle, or of four departures from the identity."""
    return np.eye(2) + values.reshape(2, 2) if len(values) == 4 else moves.rotation(values[0])
