"""How one Stack's pixels relate to another's, from their geometry alone."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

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
    return np.array([*itertools.product(*((0, n - 1) for n in volume(stack)), [1])]).T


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
    def merged(field: str) -> dict:
        own, theirs = getattr(grid, field), getattr(other, field)
        rest = {a: value for a, value in own.items() if a != axis}
        return rest | ({axis: theirs[axis]} if axis in theirs else {})

    are_placed = _has_origin(grid) and _has_origin(other) and _comparable(grid, other)
    if axis == "Z" and "Z" in other.scale and are_placed:
        # The base's plane is swept along the stack's own direction, from its first plane on.
        unit = grid.units.get("X")
        own, theirs = grid.affine(), other.affine(unit)
        own[:, 0] = theirs[:, 0]
        own[:, 3] -= np.linalg.solve(theirs, own[:, 3])[0] * own[:, 0]
        placed = geometry(own, unit)
        kept = {key: getattr(grid, key) | placed[key] for key in ("scale", "units", "origin")}
        return replace(grid, orientation=placed["orientation"], **kept)
    uneven = other.uneven if axis == "Z" else grid.uneven
    return replace(
        grid, scale=merged("scale"), units=merged("units"), origin=merged("origin"), uneven=uneven
    )


def pixel_map(grid: Stack, source: Stack) -> np.ndarray:
    """The 4×4 matrix from the grid's ZYX indices to the source's."""
    depth = volume(source)[0]
    by_geometry = _comparable(grid, source)
    in_depth = by_geometry and depth > 1 and "Z" in grid.scale and "Z" in source.scale
    if source.sizes.get("T", 1) not in (1, grid.sizes.get("T", 1)):
        raise _mismatch(grid, source, "their time points differ. Crop them to the same ones")
    is_placed = all(stack.uneven or "Z" in stack.units for stack in (grid, source))
    is_clash = is_placed and grid.uneven != source.uneven
    if depth > 1 and not in_depth and (depth != volume(grid)[0] or is_clash):
        raise _mismatch(grid, source, "no plane spacing relates them. Calibrate Z, or project it")
    if not by_geometry:
        if any(volume(grid)[1:] != volume(source)[1:]):
            raise _mismatch(grid, source, "no pixel size relates them. Calibrate both, or crop one")
        return np.eye(4)

    own, theirs = grid.affine(), source.affine(grid.units.get("X"))
    if not (_has_origin(grid) and _has_origin(source)):
        # Their outer corners meet, as those of a binned and an unbinned image do.
        if np.array_equal((source if _has_origin(grid) else grid).orientation, np.eye(3)):
            theirs[:3, :3] = grid.orientation * np.linalg.norm(theirs[:3, :3], axis=0)
        half = np.array([0.5 * in_depth, 0.5, 0.5])
        theirs[:3, 3] = own[:3, 3] + (theirs - own)[:3, :3] @ half
    if in_depth:
        return np.linalg.solve(theirs, own)
    own[:3, 3] -= theirs[:3, 3]
    matrix = np.eye(4)
    matrix[1:3, 1:] = np.linalg.pinv(theirs[:3, 1:3]) @ own[:3, 1:]
    return matrix


def is_same_grid(grid: Stack, source: Stack, matrix: np.ndarray) -> bool:
    (depth, *plane), (own_depth, *own_plane) = volume(grid), volume(source)
    shapes_fit = own_plane == plane and own_depth in (1, depth)
    return shapes_fit and abs((matrix - np.eye(4)) @ corners(grid)).max() < SAME_PLACE


def check_overlap(grid: Stack, source: Stack, matrix: np.ndarray) -> None:
    """Refuse a source whose field lies wholly beside the grid's, seen from either of them."""
    first = 0 if volume(source)[0] > 1 else 1
    if np.linalg.cond(matrix[:3, :3]) > 1e8:
        raise _mismatch(grid, source, "their planes cross at a right angle. Use volumes instead")
    outward = np.array([*itertools.product(*[(-0.5, 0.5)] * 3, [0])]).T
    for start, end, move in ((grid, source, matrix), (source, grid, np.linalg.inv(matrix))):
        reach = (move @ (corners(start) + outward))[first:3]
        if any(reach.max(1) <= -0.5) or any(reach.min(1) >= volume(end)[first:] - 0.5):
            raise _mismatch(grid, source, "they do not overlap. Check their origins and units")


def _comparable(grid: Stack, source: Stack) -> bool:
    """Whether both geometries describe one world."""
    both = (grid, source)
    if any("X" in stack.units for stack in both):
        # One that was placed without a unit is taken to share the other's.
        return all("X" in s.units or (_is_moved(s) and _has_origin(s)) for s in both)
    if all(stack.scale or stack.origin for stack in both):
        return _is_moved(grid) or _is_moved(source)
    return _is_moved(source) and any(volume(grid)[1:] != volume(source)[1:])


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
