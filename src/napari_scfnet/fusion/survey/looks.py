"""A source's kind from its pixels, where neither metadata nor its name tells."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.survey.floors import centres
from napari_scfnet.fusion.survey.levels import CELL, Levels, at, ranked
from napari_scfnet.fusion.survey.ranges import is_hounsfield
from napari_scfnet.fusion.survey.tones import Reading


class Look(Enum):
    BLANK = auto()  # nothing but noise
    PLAIN = auto()  # the same, at a brightness that the user chose
    GLOWING = auto()  # bright things on a dark ground
    GLOWING_SMOOTHLY = auto()  # the same with no fine detail
    BODY = auto()  # one solid thing on true black
    FIELD = auto()  # fine detail on an even, bright ground
    SCENE = auto()  # large areas of all brightnesses
    PICTURE = auto()  # a colour photograph, or a stained section under white light
    CT = auto()


def look_of(reading: Reading, has_range: bool) -> Look:
    """With a range that the user gave, even a blank source may be bright."""
    levels = reading.levels
    places = reading.places
    if is_hounsfield(levels):
        return Look.CT
    cells = ranked(levels.cells)
    low = at(cells, 0.005)
    middle = at(cells, 0.5)
    high = at(cells, 0.998)
    cell_noise = levels.noise / CELL
    if at(cells, 1) - at(cells, 0) <= 11 * cell_noise:
        return Look.PLAIN if has_range else Look.BLANK
    span = high - low or at(cells, 1) - at(cells, 0)
    is_known = np.isfinite(levels.blocks)
    blocks = (levels.blocks[is_known] - low) / span
    textures = levels.textures[is_known] / span
    scaled = (cells - low) / span

    is_on_black = abs(low) < 0.02 * span and levels.noise < 0.02 * span
    y, x = (along[is_known] for along in np.broadcast_arrays(*centres(places, is_known.shape)))
    is_solid = is_on_black and _is_solid(blocks, y, x)
    is_busier_where_bright = _correlation(blocks, textures) > 0.48
    is_ground_darkest = middle - low < max(3.5 * cell_noise, 0.1 * span)
    if reading.colorful and not is_ground_darkest:
        return Look.PICTURE
    if is_solid and np.median(scaled[scaled > 0.15]) > 0.3:
        return Look.BODY
    if is_ground_darkest or (is_busier_where_bright and middle - low < 0.42 * span):
        is_smooth = _fineness(levels) < 0.12
        return Look.GLOWING_SMOOTHLY if is_smooth else Look.GLOWING
    is_even = blocks.size and blocks.std() < 0.72 * scaled.std()
    return Look.FIELD if is_even and np.mean(scaled < 0.1) < 0.04 else Look.SCENE


def settle(known: Sequence[Kind | None], looks: Sequence[Look | None], base: int) -> list[Kind]:
    """Complete the kinds. A look alone is often open, but a microscope's channels come together."""
    glowing = (Look.GLOWING, Look.GLOWING_SMOOTHLY)
    is_scan = known[base] == Kind.ANATOMY or looks[base] in (Look.BODY, Look.CT)
    has_light = Kind.LIGHT in known or Look.FIELD in looks
    has_stain = Kind.STAIN in known or any(look in glowing for look in looks)
    is_microscopy = has_light or has_stain or looks[base] in (Look.BLANK, Look.PLAIN)
    if Kind.UPTAKE in known or Look.CT in looks:
        is_microscopy = False
    elif is_scan:
        is_microscopy = Kind.LIGHT in known or Kind.STAIN in known

    def kind_of(index: int, look: Look | None) -> Kind:
        if look == Look.PICTURE or not is_microscopy:
            is_uptake = look == Look.GLOWING_SMOOTHLY and index != base
            return Kind.UPTAKE if is_uptake else Kind.ANATOMY
        may_be_light = index == base and not has_light
        is_light = look == Look.FIELD or (may_be_light and look in (Look.SCENE, Look.PLAIN))
        return Kind.LIGHT if is_light else Kind.STAIN

    return [kind or kind_of(index, looks[index]) for index, kind in enumerate(known)]


def _is_solid(blocks: np.ndarray, y: np.ndarray, x: np.ndarray) -> bool:
    """Whether the bright blocks fill an ellipse of some size, and leave black around it."""
    is_bright = blocks > 0.1
    if blocks.size < 36 or not 0.12 < is_bright.mean() < 0.92:
        return False
    points = np.stack([y, x])
    offsets = points - points[:, is_bright].mean(1, keepdims=True)
    spread = np.cov(offsets[:, is_bright]) + 1e-6 * np.eye(2)
    distances = (offsets * np.linalg.solve(spread, offsets)).sum(0)
    return bool(is_bright[distances <= max(2.5, distances.min())].mean() > 0.85)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if not first.size or not first.std() * second.std():
        return 0
    return float(np.corrcoef(first, second)[0, 1])


def _fineness(levels: Levels) -> float:
    """How sharply the values bend, over how steeply they rise."""
    steps = np.diff(levels.values[:, ::4], axis=2)
    rise = float(np.nansum(abs(steps)))
    return float(np.nansum(abs(np.diff(steps, axis=2)))) / rise / 3 if rise else 1
