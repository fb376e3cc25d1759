"""Registration: find the move that lays a source's edges on the base's, from a sample of both."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from napari_scfnet.align import information, moves
from napari_scfnet.align.edges import correlate, peak
from napari_scfnet.align.grids import volume, why_unrelated
from napari_scfnet.align.pair import ImagePair, area_around, middle_of
from napari_scfnet.align.refine import BLOCK_REACH, refine
from napari_scfnet.core.lazy import Box, extent, whole
from napari_scfnet.core.stack import Stack

CROP = 768  # pixels a side that the search looks at
SEARCH_SIDE = 200  # about what it shrinks them to
ANGLES = np.radians(np.arange(-8, 9, 2))
SCALES = (0.97, 1, 1.03)
MOST_PLANES_APART = 6
SIGMA = 1.6  # of the blur before edges are taken at full size
SURE = {"shift": 1.5, "rigid": 1.7, "affine": 1.9}  # a freer move finds more by chance
OUTLINE_SIDE = 128
SMALLEST = 32


@dataclass(frozen=True)
class Estimate:
    """`matrix` takes the base's ZYX indices to where the source shows the same point."""

    kind: str
    matrix: np.ndarray
    evidence: float
    centre: np.ndarray

    @property
    def is_sure(self) -> bool:
        return self.evidence >= SURE[self.kind]

    def record(self) -> dict[str, object]:
        plane = self.matrix[1:3, 1:3]
        shift = (self.matrix @ self.centre - self.centre)[:3]
        angle = math.atan2(plane[1, 0] - plane[0, 1], plane.trace())
        return {
            "kind": self.kind,
            "applied": self.is_sure,
            "evidence": round(self.evidence, 2),
            "shift": (shift.round(2) + 0.0).tolist(),  # the sum turns -0.0 into 0.0
            "degrees": round(math.degrees(angle), 2),
            "scale": round(math.sqrt(abs(np.linalg.det(plane))), 4),
            "matrix": self.matrix.round(7).tolist(),
        }


def register(
    base: Stack, source: Stack, grid: Stack, start: np.ndarray, kind: str, times: range
) -> Estimate:
    """Estimate a shift, rigid or affine move; it is the identity unless the evidence is strong.

    `start` maps the grid to the source by geometry alone. If that was only a guess, weak evidence
    is refused. Turns and stretches lie in the plane.
    """
    estimate = _estimate(base, source, grid, start, kind, times)
    if not estimate.is_sure and (reason := why_unrelated(grid, source)):
        raise ValueError(
            f"Cannot fuse {base.name} with {source.name}: {reason}, and the evidence is too weak "
            "to align them. Register them with another program first."
        )
    return estimate


def _estimate(
    base: Stack, source: Stack, grid: Stack, start: np.ndarray, kind: str, times: range
) -> Estimate:
    depth, *sizes = volume(grid)
    centre = np.append((volume(grid) - 1) / 2, 1)
    if min(sizes) < SMALLEST:
        return Estimate(kind, np.eye(4), 0.0, centre)
    planes = {
        (times[len(times) * quarter // 4], int(depth * quarter // 4)) for quarter in (1, 2, 3)
    }
    pair = ImagePair(base, source, grid, start, sorted(planes))

    most_evidence = 0.0
    for area in _search_areas(sizes):
        move, evidence = _by_edges(pair, area, kind)
        if evidence >= SURE[kind]:
            return Estimate(kind, move, evidence, centre)
        most_evidence = max(most_evidence, evidence)
    if max(sizes) <= CROP:
        move, evidence = _by_outline(pair, kind)
        if evidence >= SURE[kind]:
            return Estimate(kind, move, evidence, centre)
    return Estimate(kind, np.eye(4), most_evidence, centre)


def _search_areas(sizes: list[int]) -> list[Box]:
    """The middle of the image and then, in case that is empty, eight places around it."""
    places = itertools.product((0.5, 0.2, 0.8), repeat=2)
    central_first = sorted(places, key=lambda place: -place.count(0.5))
    areas = [area_around(np.multiply(place, sizes), CROP, sizes) for place in central_first]
    return areas if max(sizes) > 2 * CROP else areas[:1]


def _by_edges(pair: ImagePair, area: Box, kind: str) -> tuple[np.ndarray, float]:
    """The move by the correlation of edges, and its evidence."""
    move = _coarse_move(pair, area, kind)
    if kind == "shift":
        offset, evidence = _remaining_offset(pair, area, move)
        return move @ moves.shift(0, *offset), evidence
    for sigma in (2, SIGMA, SIGMA):
        move = refine(pair, [area], move, kind, sigma)
    _, evidence = _remaining_offset(pair, area, move)
    if evidence >= SURE[kind]:
        move = _refine_outward(pair, area, move, kind)
    return move, evidence


def _by_outline(pair: ImagePair, kind: str) -> tuple[np.ndarray, float]:
    """The move by mutual information, and its evidence on the scale of `SURE`.

    It never scales: that would stretch a brain's uptake out to the scalp.
    """
    sizes = volume(pair.grid)[1:].tolist()
    area = whole(sizes)
    shrink = max(1, round(min(sizes) / OUTLINE_SIDE))

    def levels(move: np.ndarray | None) -> np.ndarray:
        images, _ = pair.images(area, move, shrink)
        return information.levels_of(images)

    def turn(angle: float) -> np.ndarray:
        return moves.around(middle_of(area), moves.rotation(angle))

    fixed = levels(None)
    best_angle = 0
    if kind != "shift":
        shared = [information.search(fixed, levels(turn(angle))).shared for angle in ANGLES]
        steps, _ = peak(np.array(shared))
        best_angle = (ANGLES[1] - ANGLES[0]) * steps[0]
    match = information.search(fixed, levels(turn(best_angle)))
    move = turn(best_angle) @ moves.shift(0, *(shrink * match.offset))
    return move, SURE[kind] * match.evidence


def _coarse_move(pair: ImagePair, area: Box, kind: str) -> np.ndarray:
    """The best of some plane offsets, then of some turns and scales, each at its best shift."""
    side = min(extent(area))
    most_shrink = 2 if kind == "shift" else 3
    shrink = max(1, min(round(side / SEARCH_SIDE), most_shrink))
    reach = side // (4 * shrink)
    fixed = pair.edges(area, None, 1, shrink)

    def scores_of(move: np.ndarray) -> np.ndarray:
        return correlate(fixed, pair.edges(area, move, 1, shrink), reach).sum(0)

    lift = np.eye(4)
    if min(volume(pair.base)[0], volume(pair.source)[0]) > 4:
        most_planes = min(MOST_PLANES_APART, volume(pair.grid)[0] // 4) + 1
        lifts = [moves.shift(z, 0, 0) for z in range(-most_planes, most_planes + 1)]
        by_plane = np.array([float(scores_of(move).max()) for move in lifts])
        # Focus differs between modalities, so another plane must be clearly better.
        if by_plane[1:-1].max() > 1.1 * by_plane[most_planes]:
            planes_apart, _ = peak(by_plane)
            lift = moves.shift(planes_apart[0], 0, 0)

    angles = [0] if kind == "shift" else ANGLES
    scales = SCALES if kind == "affine" else [1]
    poses = [
        lift @ moves.around(middle_of(area), scale * moves.rotation(angle))
        for angle, scale in itertools.product(angles, scales)
    ]
    attempts = ((pose, scores_of(pose)) for pose in poses)
    best_pose, best_scores = max(attempts, key=lambda attempt: attempt[1].max())
    offset, _ = peak(best_scores)
    return best_pose @ moves.shift(0, *(shrink * offset))


def _remaining_offset(pair: ImagePair, area: Box, move: np.ndarray) -> tuple[np.ndarray, float]:
    """What is left of the shift at full size, and the evidence that the source now lies right."""
    rounding = np.zeros(2)
    if np.array_equal(move[:3, :3], np.eye(3)):  # by whole pixels, interpolation blurs nothing
        rounding = move[1:3, 3].round() - move[1:3, 3]
    rounded = move.copy()
    rounded[1:3, 3] += rounding
    fixed = pair.edges(area, None, SIGMA)
    moving = pair.edges(area, rounded, SIGMA)
    reach = min(64, min(extent(area)) // 4)
    offset, evidence = peak(correlate(fixed, moving, reach).sum(0))
    if abs(offset).max() > BLOCK_REACH:  # the coarse search found another peak
        evidence = 0
    return offset + rounding, evidence


def _refine_outward(pair: ImagePair, area: Box, move: np.ndarray, kind: str) -> np.ndarray:
    """Refine on crops ever farther out, since a small error in angle grows with the distance."""
    sizes = list(volume(pair.grid)[1:])
    # In a large image the area may lie off the middle, and so farther from the opposite side.
    farthest = max(sizes) if max(sizes) > 2 * CROP else 0.4 * max(sizes)
    directions = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    reach = CROP / 2
    while reach < farthest:
        reach *= 3
        points = middle_of(area) + reach * directions
        areas = [area_around(point, CROP // 4, sizes) for point in points]
        move = refine(pair, areas, move, kind, SIGMA)
    return move
