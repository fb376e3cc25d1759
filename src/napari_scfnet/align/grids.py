"""How one Stack's pixels relate to another's, from their geometry alone."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_scfnet.core.axes import SPACE
from napari_scfnet.core.lazy import Blank
from napari_scfnet.core.stack import Stack, geometry

SAME_PLACE = 0.01  # pixels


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


def pixel_map(grid: Stack, source: Stack) -> np.ndarray:
    """The 4×4 matrix from the grid's ZYX indices to the source's."""
    if source.sizes.get("T", 1) not in (1, grid.sizes.get("T", 1)):
        raise _mismatch(grid, source, "their time points differ. Crop them to the same ones")
    is_volume = volume(source)[0] > 1
    by_geometry = _share_a_world(grid, source)
    in_depth = by_geometry and is_volume and "Z" in grid.scale and "Z" in source.scale
    if is_volume and not in_depth and not _planes_pair_up(grid, source):
        raise _mismatch(grid, source, "no plane spacing relates them. Calibrate Z, or project it")
    if not by_geometry:
        if not _have_one_plane_size(grid, source):
            raise _mismatch(grid, source, "no pixel size relates them. Calibrate both, or crop one")
        return np.eye(4)

    grid_affine = grid.affine()
    source_affine = source.affine(grid.units.get("X"))
    if not (_has_origin(grid) and _has_origin(source)):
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


def is_same_grid(grid: Stack, source: Stack, matrix: np.ndarray) -> bool:
    depth_fits = volume(source)[0] in (1, volume(grid)[0])
    if not (depth_fits and _have_one_plane_size(grid, source)):
        return False
    displacements = (matrix - np.eye(4)) @ corners(grid)
    return bool(abs(displacements).max() < SAME_PLACE)


def check_overlap(grid: Stack, source: Stack, matrix: np.ndarray) -> None:
    """Refuse a source whose field lies wholly beside the grid's, seen from either of them."""
    if np.linalg.cond(matrix[:3, :3]) > 1e8:
        raise _mismatch(grid, source, "their planes cross at a right angle. Use volumes instead")
    axes = slice(0 if volume(source)[0] > 1 else 1, 3)  # a plane serves every Z
    to_outer_corners = np.array(list(itertools.product(*[(-0.5, 0.5)] * 3, [0]))).T
    for start, end, move in ((grid, source, matrix), (source, grid, np.linalg.inv(matrix))):
        reach = (move @ (corners(start) + to_outer_corners))[axes]
        lies_before = any(reach.max(1) <= -0.5)
        lies_after = any(reach.min(1) >= volume(end)[axes] - 0.5)
        if lies_before or lies_after:
            raise _mismatch(grid, source, "they do not overlap. Check their origins and units")


def _have_one_plane_size(grid: Stack, source: Stack) -> bool:
    return np.array_equal(volume(grid)[1:], volume(source)[1:])


def _planes_pair_up(grid: Stack, source: Stack) -> bool:
    """Whether they have as many planes, and neither says that they lie at other heights."""
    have_heights = all(stack.uneven or "Z" in stack.units for stack in (grid, source))
    heights_differ = have_heights and grid.uneven != source.uneven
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
    notes = "".join(f" {note}" for note in dict.fromkeys(grid.notes + source.notes))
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
