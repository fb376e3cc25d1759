"""How well a picture shows the stains' real objects, as distances in CIELAB.

A distance of about 2 can just be noticed, and black to white is 100.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from skimage.color import rgb2lab

from napari_scfnet.quality.objects import Objects, find_objects
from napari_scfnet.quality.view import Show, View

PLAINLY = 15  # the distance by which an object's removal must move its colour
VISIBLY = 7  # and its dimming to half
LEAST_EMPTY = 0.01  # the share of a view that must be empty for its background to count

Stains = dict[int, Objects]
"""A view's objects, by the index of their stain."""


@dataclass(frozen=True)
class Visibility:
    """Of one picture. By stain, how each object's colour moves, as (objects, Lab)."""

    removed: dict[int, np.ndarray]
    dimmed: dict[int, np.ndarray]
    cast: float  # the mean chroma of the empty background, or NaN if there is none


def objects_in(views: Sequence[View]) -> list[Stains]:
    """For views of one image."""
    found: list[Stains] = [{} for _ in views]
    for index in views[0].stains:
        each = find_objects([view.levels[index] for view in views])
        for stains, objects in zip(found, each, strict=True):
            stains[index] = objects
    return found


def measure(show: Show, view: View, stains: Stains) -> Visibility:
    picture = show(view.unchanged())
    removed: dict[int, np.ndarray] = {}
    dimmed: dict[int, np.ndarray] = {}
    for index, objects in stains.items():
        if not objects.labels.any():
            continue
        before = _colors_of(objects, picture)
        for moves, share in ((removed, 1), (dimmed, 0.5)):
            change = view.unchanged()
            change[index] = -share * objects.content
            moves[index] = before - _colors_of(objects, show(change))
    empty = empty_background(stains)
    if empty is None:
        return Visibility(removed, dimmed, np.nan)
    chroma = np.linalg.norm(lab(picture, empty)[:, 1:], axis=1)
    return Visibility(removed, dimmed, float(chroma.mean()))


def summarise(pictures: Sequence[Visibility]) -> dict[str, float]:
    """The shares are of the worst stain, with its objects in all pictures taken together."""
    casts = [picture.cast for picture in pictures if not np.isnan(picture.cast)]
    return {
        "seen": _worst_share([picture.removed for picture in pictures], PLAINLY),
        "graded": _worst_share([picture.dimmed for picture in pictures], VISIBLY),
        "cast": float(np.mean(casts)) if casts else np.nan,
    }


def empty_background(stains: Stains) -> np.ndarray | None:
    """Where no stain has signal. None if there is too little of that, or no stain."""
    if not stains:
        return None
    is_empty = np.logical_and.reduce([objects.is_empty for objects in stains.values()])
    return is_empty if is_empty.mean() >= LEAST_EMPTY else None


def lab(picture: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Some pixels of a grey or RGB picture, as (pixels, Lab)."""
    pixels = picture[where]
    if pixels.ndim == 1:
        pixels = np.stack([pixels] * 3, -1)
    return np.asarray(rgb2lab(pixels))


def _colors_of(objects: Objects, picture: np.ndarray) -> np.ndarray:
    """Each object's mean, as (objects, Lab)."""
    is_inside = objects.labels > 0
    owners = objects.labels[is_inside] - 1
    sums = [np.bincount(owners, channel) for channel in lab(picture, is_inside).T]
    return np.stack(sums, 1) / np.bincount(owners)[:, None]


def _worst_share(moves: Sequence[dict[int, np.ndarray]], enough: float) -> float:
    shares = []
    for index in set().union(*moves):
        own = np.concatenate([each[index] for each in moves if index in each])
        shares.append(float(np.mean(np.linalg.norm(own, axis=1) >= enough)))
    return min(shares, default=np.nan)
