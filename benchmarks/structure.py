"""How a picture renders fine structure, found by taking that structure out of one source."""

import itertools

import numpy as np
from scipy import ndimage

from napari_scfnet.quality.view import Show, View
from napari_scfnet.quality.visibility import Stains, Visibility, empty_background, lab

FINE = (1, 3)  # fine structure lies between these two blurs, in pixels
CALM = 5  # pixels; this blur leaves a background without its noise
WHITE = 100  # in CIELAB


def sharpness(show: Show, view: View, stains: Stains) -> float:
    """The mean over the stains. At 1, a bright object's height spans black to white."""
    contrasts = [
        np.linalg.norm(_response(show, view, index, objects.labels > 0)) * objects.bright / WHITE
        for index, objects in stains.items()
        if objects.labels.any()
    ]
    return float(np.mean(contrasts)) if contrasts else np.nan


def detail(show: Show, view: View, stains: Stains) -> float:
    """In lightness alone. At 1, the base's range spans black to white."""
    covered = [objects.labels > 0 for objects in stains.values()]
    if 0 in stains or not np.any(covered):
        return np.nan
    return float(_response(show, view, 0, np.any(covered, 0))[0] / WHITE)


def angle(picture: Visibility) -> float:
    """In degrees, between the mean moves of colour of the two stains that are most alike."""
    moves = [each.mean(0) for each in picture.removed.values()]
    directions = [move / np.linalg.norm(move) for move in moves if move.any()]
    cosines = [first @ second for first, second in itertools.combinations(directions, 2)]
    return float(np.degrees(np.arccos(min(max(cosines), 1)))) if cosines else np.nan


def grain(show: Show, view: View, stains: Stains) -> float:
    """How far the empty background's colour scatters about that with noiseless stains."""
    empty = empty_background(stains)
    if empty is None:
        return np.nan
    calming = view.unchanged()
    weights = ndimage.gaussian_filter(empty.astype(np.float32), CALM)
    for index in stains:
        level = view.levels[index]
        calm = ndimage.gaussian_filter(level * empty, CALM)[empty] / weights[empty]
        calming[index][empty] = calm - level[empty]
    moves = lab(show(view.unchanged()), empty) - lab(show(calming), empty)
    return float(np.sqrt(moves.var(0).sum()))


def _response(show: Show, view: View, index: int, where: np.ndarray) -> np.ndarray:
    """The move in L, a and b for each unit of a source's fine structure, by least squares."""
    finer, coarser = (ndimage.gaussian_filter(view.levels[index], blur) for blur in FINE)
    band = finer - coarser
    change = view.unchanged()
    change[index] = -band
    moves = lab(show(view.unchanged()), where) - lab(show(change), where)
    return band[where] @ moves / (band[where] @ band[where])
