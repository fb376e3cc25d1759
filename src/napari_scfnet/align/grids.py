"""How one Stack's pixels relate to another's, from their geometry alone."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_scfnet.align.pairing import check_pair, space_conflict
from napari_scfnet.core.axes import SPACE
from napari_scfnet.core.lazy import Blank
from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack, geometry
from napari_scfnet.core.units import ratio

SAME_PLACE = 0.01  # pixels
SIMILAR_SIZE = 0.8  # the least ratio of sides at which uncalibrated pixels are taken to be equal
SAME_FIELD = 0.05  # share by which the fields of two unplaced images may differ unremarked
MOST_ZOOM = 20  # between two unplaced images of as many pixels


def volume(stack: Stack) -> np.ndarray:
    """The sizes along Z, Y and X."""
    return np.array([stack.sizes.get(axis, 1) for axis in SPACE])


def corners(stack: Stack) -> np.ndarray:
    """The eight corner pixels as homogeneous ZYX columns."""
    return corners_of_shape(volume(stack))


def corners_of_shape(shape: Iterable[int]) -> np.ndarray:
    ends = [(0, size - 1) for size in shape]
    return np.array(list(itertools.product(*ends, [1]))).T


def common_grid(base: Stack, others: Sequence[Stack]) -> Stack:
    """The base's grid, with T and Z from the first source that has them when the base has not.

    Only the axes, shape and geometry of the returned Stack have meaning.
    """
    for first, second in itertools.combinations([base, *others], 2):
        check_pair(first, second)
    # A base that names no space agrees with all, and must not bring two that differ together.
    agreeing = [other for other in others if not space_conflict(base, other)]
    for first, second in itertools.combinations(agreeing, 2):
        if space_conflict(first, second) and (reason := why_unrelated(first, second)):
            raise _mismatch(first, second, f"{reason}. Make one of them the base, and align them")
    sizes = {a: n for a, n in base.sizes.items() if a != "S"}
    grid = base
    for axis, other in itertools.product("TZ", others):
        own = sizes.get(axis, 0)
        if own <= 1 and other.sizes.get(axis, 0) > own:
            sizes[axis] = other.sizes[axis]
            grid = _borrow(grid, other, axis)
    blank = Blank(tuple(sizes.values()), np.uint8)
    return replace(grid, array=blank, axes="".join(sizes), levels=(), palette=None, inverted=False)


def _borrow(grid: Stack, other: Stack, axis: str) -> Stack:
    """The grid with the other's geometry along T or Z."""
    are_placed = _has_origin(grid) and _has_origin(other) and _share_a_world(grid, other)
    if axis == "Z" and "Z" in other.scale and are_placed:
        return _sweep_along_z(grid, other)

    def merged(own: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        values = {letter: value for letter, value in own.items() if letter != axis}
        if axis in theirs:
            values[axis] = theirs[axis]
        return values

    return replace(
        grid,
        scale=merged(grid.scale, other.scale),
        units=merged(grid.units, other.units),
        origin=merged(grid.origin, other.origin),
        uneven=other.uneven if axis == "Z" else grid.uneven,
    )


def _sweep_along_z(plane: Stack, stack: Stack) -> Stack:
    """The plane, repeated along the stack's own direction from its first plane on."""
    unit = plane.units.get("X")
    affine = plane.affine()
    stack_affine = stack.affine(unit)
    z_step = stack_affine[:, 0]
    planes_above_first = np.linalg.solve(stack_affine, affine[:, 3])[0]
    affine[:, 0] = z_step
    affine[:, 3] -= planes_above_first * z_step
    placed = geometry(affine, unit)
    return replace(
        plane,
        scale=plane.scale | placed["scale"],
        units=plane.units | placed["units"],
        origin=plane.origin | placed["origin"],
        orientation=placed["orientation"],
    )


def pixel_map(grid: Stack, source: Stack, *, to_register: bool = False) -> np.ndarray:
    """The 4×4 matrix from the grid's ZYX indices to the source's.

    If it is only the start `to_register` from, it may be a guess: see `why_unrelated`.
    """
    if source.sizes.get("T", 1) not in (1, grid.sizes.get("T", 1)):
        raise _mismatch(grid, source, "their time points differ. Crop them to the same ones")
    matrix = _by_geometry(grid, source)
    reason = why_unrelated(grid, source)
    if not reason:
        if not to_register:
            _note_assumptions(grid, source, matrix)
        return matrix
    is_by_geometry = _share_a_world(grid, source)
    sides = np.sort([volume(grid)[1:], volume(source)[1:]], axis=0)
    if not is_by_geometry and (sides[0] < SIMILAR_SIZE * sides[1]).any():
        raise _mismatch(grid, source, f"{reason}. Calibrate both, or crop one")
    if not to_register:
        way_out = (
            "Align them"
            if space_conflict(grid, source)
            else "Align them, calibrate both, or crop one"
        )
        raise _mismatch(grid, source, f"{reason}. {way_out}")
    _check_not_crossed(grid, source, matrix)
    if is_by_geometry and _overlap(grid, source, matrix):
        return matrix
    return _centred(grid, source, matrix)


def why_unrelated(grid: Stack, source: Stack) -> str:
    """Why only a registration can tell where the source lies; empty if its geometry does."""
    conflict = space_conflict(grid, source) if _has_origin(source) else ""
    if not _share_a_world(grid, source):
        return conflict if _have_one_plane_size(grid, source) else "no pixel size relates them"
    if not conflict:
        return ""
    # Programs that resample a scan onto an atlas often leave the name of its space as it was.
    is_resampled = grid.world != source.world and is_same_grid(
        grid, source, _by_geometry(grid, source)
    )
    return "" if is_resampled else conflict


def _note_assumptions(grid: Stack, source: Stack, matrix: np.ndarray) -> None:
    both = f"{grid.name} and {source.name}"
    if _has_origin(grid) and _has_origin(source):
        if conflict := space_conflict(grid, source):
            note(f"{both} are overlaid pixel for pixel, though {conflict}.")
        return
    covered = abs(matrix[1:3, 1:3]) @ volume(grid)[1:] / volume(source)[1:]
    if abs(covered - 1).max() > SAME_FIELD:
        note(
            f"{both} cover fields of different sizes, and one states no position; "
            "their first corners are taken to meet."
        )


def _centred(grid: Stack, source: Stack, matrix: np.ndarray) -> np.ndarray:
    """The matrix, shifted by whole pixels so that the middles meet."""
    miss = (volume(source) - 1) / 2 - matrix[:3] @ [*(volume(grid) - 1) / 2, 1]
    axes = slice(0 if volume(source)[0] > 1 else 1, 3)
    centred = matrix.copy()
    centred[axes, 3] += miss[axes].round()
    return centred


def _by_geometry(grid: Stack, source: Stack) -> np.ndarray:
    is_volume = volume(source)[0] > 1
    by_geometry = _share_a_world(grid, source)
    in_depth = by_geometry and is_volume and "Z" in grid.scale and "Z" in source.scale
    if is_volume and not in_depth and not _planes_pair_up(grid, source):
        raise _mismatch(grid, source, "no plane spacing relates them. Calibrate Z, or project it")
    if not by_geometry:
        return np.eye(4)

    grid_affine = grid.affine()
    source_affine = source.affine(grid.units.get("X"))
    if not (_has_origin(grid) and _has_origin(source)):
        _check_zoom(grid, source)
        # Their outer corners meet, as those of a binned and an unbinned image do.
        unplaced = source if _has_origin(grid) else grid
        if np.array_equal(unplaced.orientation, np.eye(3)):
            spacing = np.linalg.norm(source_affine[:3, :3], axis=0)
            source_affine[:3, :3] = grid.orientation * spacing
        half_pixel = np.array([0.5 * in_depth, 0.5, 0.5])
        wider_by = (source_affine - grid_affine)[:3, :3] @ half_pixel
        source_affine[:3, 3] = grid_affine[:3, 3] + wider_by
    if in_depth:
        return np.linalg.solve(source_affine, grid_affine)
    # The grid's planes are projected onto the source's, and keep their numbers.
    grid_affine[:3, 3] -= source_affine[:3, 3]
    matrix = np.eye(4)
    matrix[1:3, 1:] = np.linalg.pinv(source_affine[:3, 1:3]) @ grid_affine[:3, 1:]
    return matrix


def _check_zoom(grid: Stack, source: Stack) -> None:
    """Refuse a pair in which one calibration is most likely a leftover, such as a print size."""
    factor = ratio(source.units.get("X"), grid.units.get("X"))
    zoom = factor * source.scale.get("X", 1) / grid.scale.get("X", 1)
    if _have_one_plane_size(grid, source) and max(zoom, 1 / zoom) > MOST_ZOOM:
        reason = "they have as many pixels, of vastly different sizes. Check their calibrations"
        raise _mismatch(grid, source, reason)


def is_same_grid(grid: Stack, source: Stack, matrix: np.ndarray) -> bool:
    depth_fits = volume(source)[0] in (1, volume(grid)[0])
    if not (depth_fits and _have_one_plane_size(grid, source)):
        return False
    displacements = (matrix - np.eye(4)) @ corners(grid)
    return bool(abs(displacements).max() < SAME_PLACE)


def check_overlap(grid: Stack, source: Stack, matrix: np.ndarray) -> None:
    """Refuse a source whose field lies wholly beside the grid's, seen from either of them."""
    _check_not_crossed(grid, source, matrix)
    if not _overlap(grid, source, matrix):
        raise _mismatch(grid, source, "they do not overlap. Check their origins and units")


def _check_not_crossed(grid: Stack, source: Stack, matrix: np.ndarray) -> None:
    if np.linalg.cond(matrix[:3, :3]) > 1e8:
        raise _mismatch(grid, source, "their planes cross at a right angle. Use volumes instead")


def _overlap(grid: Stack, source: Stack, matrix: np.ndarray) -> bool:
    axes = slice(0 if volume(source)[0] > 1 else 1, 3)  # a plane serves every Z
    to_outer_corners = np.array(list(itertools.product(*[(-0.5, 0.5)] * 3, [0]))).T
    for start, end, move in ((grid, source, matrix), (source, grid, np.linalg.inv(matrix))):
        reach = (move @ (corners(start) + to_outer_corners))[axes]
        lies_before = any(reach.max(1) <= -0.5)
        lies_after = any(reach.min(1) >= volume(end)[axes] - 0.5)
        if lies_before or lies_after:
            return False
    return True


def _have_one_plane_size(grid: Stack, source: Stack) -> bool:
    return np.array_equal(volume(grid)[1:], volume(source)[1:])


def _planes_pair_up(grid: Stack, source: Stack) -> bool:
    """Whether they have as many planes, and neither says that they lie at other heights."""
    have_heights = all(stack.uneven or "Z" in stack.units for stack in (grid, source))
    heights_differ = have_heights and grid.uneven != source.uneven
    if "Z" in grid.units and "Z" in source.units:
        step = source.scale["Z"] * ratio(source.units["Z"], grid.units["Z"])
        heights_differ = abs(step / grid.scale["Z"] - 1) * (volume(grid)[0] - 1) > 0.5
    return volume(source)[0] == volume(grid)[0] and not heights_differ


def _share_a_world(grid: Stack, source: Stack) -> bool:
    """Whether both geometries describe one world."""
    both = (grid, source)
    if any("X" in stack.units for stack in both):
        # One that was placed without a unit is taken to share the other's.
        return all(
            "X" in stack.units or (_is_moved(stack) and _has_origin(stack)) for stack in both
        )
    if all(stack.scale or stack.origin for stack in both):
        return _is_moved(grid) or _is_moved(source)
    return _is_moved(source) and not _have_one_plane_size(grid, source)


def _is_moved(stack: Stack) -> bool:
    return not np.allclose(stack.affine(), np.eye(4))


def _has_origin(stack: Stack) -> bool:
    return "X" in stack.origin or "Y" in stack.origin


def _mismatch(grid: Stack, source: Stack, reason: str) -> ValueError:
    notes = "".join(f" {text}" for text in dict.fromkeys(grid.notes + source.notes))
    return ValueError(f"Cannot fuse {_describe(grid)} with {_describe(source)}: {reason}.{notes}")


def _describe(stack: Stack) -> str:
    text = f"{stack.name} (shape {stack.shape}"
    if "X" in stack.scale:
        spacing = "×".join(f"{stack.scale[a]:.4g}" for a in SPACE if a in stack.scale)
        origin = ", ".join(f"{stack.origin.get(a, 0):.6g}" for a in SPACE if a in stack.scale)
        text += f", spacing {spacing} {stack.units.get('X', 'px')} from {origin}"
    if not np.allclose(stack.orientation, np.eye(3)):
        text += f", directions {stack.orientation.T.round(2).tolist()}"
    return text + ")"
