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
    DENSE = auto()  # no empty ground, but busiest where it is bright, as stains are
    SCENE = auto()  # large areas of all brightnesses
    STREET = auto()  # edges everywhere that are upright or level, as no specimen has them
    PICTURE = auto()  # a colour photograph, or a stained section under white light
    CT = auto()


def look_of(reading: Reading, has_range: bool) -> Look:
    levels = reading.levels
    if is_hounsfield(levels):
        return Look.CT
    cells = ranked(levels.cells)
    cell_noise = levels.noise / CELL
    if at(cells, 1) - at(cells, 0) <= 11 * cell_noise:
        if not has_range:
            return Look.BLANK
        return Look.PICTURE if reading.colorful else Look.PLAIN

    low = at(cells, 0.005)
    span = at(cells, 0.998) - low or at(cells, 1) - at(cells, 0)
    scaled = (cells - low) / span
    middle = at(scaled, 0.5)
    is_known = np.isfinite(levels.blocks)
    blocks = (levels.blocks[is_known] - low) / span
    busy, squareness = _edges((levels.cells - low) / span, levels.noise / span)
    is_ground_darkest = middle < max(3.5 * cell_noise / span, 0.1)
    is_one_hue = sum(reading.mix) > 1.4  # as a stain that was saved in its colour
    if reading.colorful and not (is_ground_darkest or is_one_hue):
        return Look.PICTURE
    if busy > 0.45 and squareness > 0.085:
        return Look.STREET

    # A scan is often masked, and then its ground is silent however grainy the body is.
    is_ground_silent = levels.noise < 0.02 * span or at(scaled, 0.2) < 0.001
    is_on_black = abs(low) < 0.02 * span and is_ground_silent
    if is_on_black and np.median(scaled[scaled > 0.15]) > 0.3:
        y, x = np.broadcast_arrays(*centres(reading.places, is_known.shape))
        if _is_solid(blocks, y[is_known], x[is_known]):
            return Look.BODY

    is_busier_where_bright = _correlation(blocks, levels.textures[is_known] / span) > 0.48
    has_empty_ground = busy < 0.92 or middle < 0.18
    is_dense_stain = is_busier_where_bright and has_empty_ground and middle < 0.46
    is_faint_stain = busy < 0.15 and middle < 0.33
    # Transmitted light is never black between its objects, however many they are.
    has_black_gaps = np.mean(scaled < 0.1) > 0.2 and low < 0.1 * span
    if is_ground_darkest or is_dense_stain or is_faint_stain or has_black_gaps:
        return Look.GLOWING_SMOOTHLY if _is_smooth(levels) else Look.GLOWING
    is_even = blocks.size and blocks.std() < 0.72 * scaled.std()
    if is_even and np.mean(scaled < 0.1) < 0.04:
        return Look.FIELD
    return Look.DENSE if is_busier_where_bright else Look.SCENE


def settle(known: Sequence[Kind | None], looks: Sequence[Look | None], base: int) -> list[Kind]:
    """Complete the kinds. One look is often open, but a microscope's channels come together."""
    light = None if Kind.LIGHT in known or Look.FIELD in looks else _likeliest_light(looks, base)
    is_microscopy = _is_microscopy(known, looks, base)

    def kind_of(index: int, look: Look | None) -> Kind:
        if look == Look.PICTURE or not is_microscopy:
            # Beside a CT, upright and level edges are those of a tracer's coarse voxels.
            glows_beside_ct = look in (Look.GLOWING, Look.STREET) and Look.CT in looks
            is_uptake = look == Look.GLOWING_SMOOTHLY or glows_beside_ct
            return Kind.UPTAKE if is_uptake and index != base else Kind.ANATOMY
        return Kind.LIGHT if look == Look.FIELD or index == light else Kind.STAIN

    return [kind or kind_of(index, looks[index]) for index, kind in enumerate(known)]


def _likeliest_light(looks: Sequence[Look | None], base: int) -> int | None:
    """Users put transmitted light first, so less evidence will do for the base."""
    if looks[base] in (Look.SCENE, Look.DENSE, Look.STREET, Look.PLAIN):
        return base
    if looks[base] != Look.BLANK and Look.SCENE in looks:
        return looks.index(Look.SCENE)
    return None


def _is_microscopy(known: Sequence[Kind | None], looks: Sequence[Look | None], base: int) -> bool:
    if Kind.LIGHT in known or Kind.STAIN in known:
        return True
    if Kind.UPTAKE in known or Look.CT in looks or known[base] == Kind.ANATOMY:
        return False
    glowing = sum(look in (Look.GLOWING, Look.GLOWING_SMOOTHLY) for look in looks)
    votes = glowing + looks.count(Look.FIELD)
    if votes > max(1, len(looks) / 2) and Look.GLOWING in looks:  # they outvote an odd one
        return True
    if looks[base] in (Look.BODY, Look.STREET):
        return False
    if looks[base] in (Look.BLANK, Look.PLAIN, Look.FIELD):
        return Look.STREET not in looks
    return Look.STREET not in looks and glowing > 0


def _edges(cells: np.ndarray, noise: float) -> tuple[float, float]:
    """The share of cells on an edge, and how far those edges keep to the axes, from −1 to 1."""
    columns = 3 * cells[:, :-2] + 10 * cells[:, 1:-1] + 3 * cells[:, 2:]
    across = (columns[..., 2:] - columns[..., :-2]) / 32
    rows = cells[:, 2:] - cells[:, :-2]
    down = (3 * rows[..., :-2] + 10 * rows[..., 1:-1] + 3 * rows[..., 2:]) / 32
    squares = across**2 + down**2
    is_edge = squares > max(0.004, noise / 2) ** 2
    if not is_edge.any():
        return 0, 0
    squares = squares[is_edge]
    squareness = 1 - 8 * ((across * down)[is_edge] / squares) ** 2
    weights = np.sqrt(np.sqrt(squares))
    return len(squares) / np.isfinite(across).sum(), float(np.average(squareness, weights=weights))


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


def _is_smooth(levels: Levels) -> bool:
    """Whether the values bend little for how steeply they rise."""
    steps = np.diff(levels.values[:, ::8], axis=2)
    bends = np.diff(steps, axis=2)
    return bool(np.nansum(abs(bends)) < 0.36 * np.nansum(abs(steps)))
