"""Registration: find the move that lays a source's edges on the base's, from a sample of both."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from napari_scfnet.align import information
from napari_scfnet.align.edges import correlate, edge_field, peak
from napari_scfnet.align.grids import volume
from napari_scfnet.align.resample import Coverage, Resampled
from napari_scfnet.core.lazy import Box
from napari_scfnet.core.parallel import stop_if_called_off
from napari_scfnet.core.stack import Stack

CROP = 768  # pixels a side that the search looks at
SEARCH_SIDE = 200  # about what it shrinks them to
ANGLES = np.radians(np.arange(-8, 9, 2))
SCALES = (0.97, 1, 1.03)
MOST_PLANES_APART = 6
BLOCK, BLOCK_REACH = 48, 6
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
        return {
            "kind": self.kind,
            "applied": self.is_sure,
            "evidence": round(self.evidence, 2),
            "shift": ((self.matrix @ self.centre - self.centre)[:3].round(2) + 0.0).tolist(),
            "degrees": round(math.degrees(math.atan2(plane[1, 0] - plane[0, 1], plane.trace())), 2),
            "scale": round(math.sqrt(abs(np.linalg.det(plane))), 4),
            "matrix": self.matrix.round(7).tolist(),
        }


@dataclass(frozen=True)
class _Pair:
    """The base and a source, seen on the grid at some planes."""

    base: Stack
    source: Stack
    grid: Stack
    start: np.ndarray
    planes: list[tuple[int, int]]

    def images(
        self, area: Box, move: np.ndarray | None, shrink: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(planes, Y, X) in `area`, and their coverage: the base's, or the source's if moved."""
        stop_if_called_off()
        stack, matrix = (self.base, np.eye(4)) if move is None else (self.source, self.start @ move)
        pixels = Resampled(stack, self.grid, matrix[None])
        boxes = [
            (
                *(slice(i % n, i % n + 1, 1) for i, n in zip(place, pixels.shape, strict=False)),
                *(slice(part.start, part.stop, shrink) for part in area),
            )
            for place in self.planes
        ]
        images, coverage = (
            np.stack([lazy.read(box)[0, 0] for box in boxes])
            for lazy in (pixels, Coverage(pixels, self.grid))
        )
        return images[..., :3].mean(-1) if images.ndim == 4 else images, coverage

    def fields(
        self, area: Box, move: np.ndarray | None, sigma: float, shrink: int = 1
    ) -> np.ndarray:
        """The edges of `images`, as (2, planes, Y, X)."""
        planes = zip(*self.images(area, move, shrink), strict=True)
        return np.stack([edge_field(image, coverage, sigma) for image, coverage in planes], 1)


def register(
    base: Stack, source: Stack, grid: Stack, start: np.ndarray, kind: str, times: range
) -> Estimate:
    """Estimate a shift, rigid or affine move; it is the identity unless the evidence is strong.

    `start` maps the grid to the source by geometry alone. Turns and stretches lie in the plane.
    """
    depth, *sides = volume(grid)
    centre = np.append((volume(grid) - 1) / 2, 1)
    planes = sorted({(times[len(times) * i // 4], int(depth * i // 4)) for i in (1, 2, 3)})
    pair, best = _Pair(base, source, grid, start, planes), 0.0
    for area in _crops(sides) if min(sides) >= SMALLEST else []:
        move = _search(pair, area, kind)
        if kind != "shift":
            for sigma in (2, 1.6, 1.6):
                move = _refine(pair, [area], move, kind, sigma)
        offset, evidence = _offset(pair, area, move)
        if evidence >= SURE[kind]:
            move = move @ _shift(0, *offset) if kind == "shift" else _extend(pair, area, move, kind)
            return Estimate(kind, move, evidence, centre)
        best = max(best, evidence)
    is_whole = SMALLEST <= min(sides) <= max(sides) <= CROP
    if is_whole and (found := _by_outline(pair, kind)):
        return Estimate(kind, *found, centre)
    return Estimate(kind, np.eye(4), best, centre)


def _by_outline(pair: _Pair, kind: str) -> tuple[np.ndarray, float] | None:
    """The move by mutual information and its evidence, if that is strong.

    It never scales: that would stretch a brain's uptake out to the scalp.
    """
    area = tuple(slice(0, int(n), 1) for n in volume(pair.grid)[1:])
    shrink = max(1, round(min(volume(pair.grid)[1:]) / OUTLINE_SIDE))
    fixed = information.levels_of(pair.images(area, None, shrink)[0])

    def attempt(angle: float) -> tuple[float, np.ndarray, float]:
        move = _about(_middle(area), _turn(angle))
        moving = information.levels_of(pair.images(area, move, shrink)[0])
        shared, offset, evidence = information.search(fixed, moving)
        return shared, move @ _shift(0, *(shrink * offset)), evidence

    angle = 0
    if kind != "shift":
        angle = (ANGLES[1] - ANGLES[0]) * peak(np.array([attempt(a)[0] for a in ANGLES]))[0][0]
    _, move, evidence = attempt(angle)
    return (move, SURE[kind] * evidence) if evidence >= 1 else None


def _crops(sides: list[int]) -> list[Box]:
    """The middle of the image and then, in case that is empty, eight places around it."""
    shares = sorted(itertools.product((0.5, 0.2, 0.8), repeat=2), key=lambda s: -s.count(0.5))
    areas = [_around(np.multiply(share, sides), CROP, sides) for share in shares]
    return areas if max(sides) > 2 * CROP else areas[:1]


def _around(point: np.ndarray, side: int, sides: list[int]) -> Box:
    starts = [
        int(np.clip(p - side / 2, 0, max(0, n - side))) for p, n in zip(point, sides, strict=True)
    ]
    return tuple(
        slice(start, int(min(start + side, n)), 1) for start, n in zip(starts, sides, strict=True)
    )


def _middle(area: Box) -> np.ndarray:
    return np.array([(part.start + part.stop - 1) / 2 for part in area])


def _shift(*offset: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def _about(point: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """The 4×4 matrix that applies a 2×2 one to the plane, around `point`."""
    matrix = _shift(0, *(point - linear @ point))
    matrix[1:3, 1:3] = linear
    return matrix


def _turn(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _linear(values: np.ndarray) -> np.ndarray:
    """The 2×2 matrix of an angle, or of four departures from the identity."""
    return np.eye(2) + values.reshape(2, 2) if len(values) == 4 else _turn(values[0])


def _search(pair: _Pair, area: Box, kind: str) -> np.ndarray:
    """The best of some plane offsets, then of some turns and scales, each at its best shift."""
    side = min(part.stop - part.start for part in area)
    shrink = max(1, min(round(side / SEARCH_SIDE), 2 if kind == "shift" else 3))
    fixed = pair.fields(area, None, 1, shrink)

    def attempt(move: np.ndarray) -> tuple[float, np.ndarray]:
        scores = correlate(fixed, pair.fields(area, move, 1, shrink), side // (4 * shrink)).sum(0)
        return float(scores.max()), move @ _shift(0, *(shrink * peak(scores)[0]))

    lift = _shift(0, 0, 0)
    if min(volume(pair.base)[0], volume(pair.source)[0]) > 4:
        reach = min(MOST_PLANES_APART, volume(pair.grid)[0] // 4) + 1
        scores = np.array([attempt(_shift(z, 0, 0))[0] for z in range(-reach, reach + 1)])
        if scores[1:-1].max() > 1.1 * scores[reach]:  # focus differs between modalities, so be wary
            lift = _shift(peak(scores)[0][0], 0, 0)
    poses = itertools.product(
        [0] if kind == "shift" else ANGLES, SCALES if kind == "affine" else [1]
    )
    attempts = (
        attempt(lift @ _about(_middle(area), scale * _turn(angle))) for angle, scale in poses
    )
    return max(attempts, key=lambda found: found[0])[1]


def _offset(pair: _Pair, area: Box, move: np.ndarray) -> tuple[np.ndarray, float]:
    """What is left of the shift at full size, and the evidence that the source now lies right."""
    reach = min(64, *((part.stop - part.start) // 4 for part in area))
    move = move.copy()
    is_shift = np.array_equal(move[:3, :3], np.eye(3))
    whole = move[1:3, 3].round() - move[1:3, 3] if is_shift else np.zeros(2)
    move[1:3, 3] += whole  # so that interpolation blurs nothing
    scores = correlate(pair.fields(area, None, 1.6), pair.fields(area, move, 1.6), reach).sum(0)
    offset, evidence = peak(scores)
    return offset + whole, evidence if abs(offset).max() <= BLOCK_REACH else 0


def _refine(pair: _Pair, areas: list[Box], move: np.ndarray, kind: str, sigma: float) -> np.ndarray:
    """Correlate small blocks, and find the further move under which they agree best in sum."""
    maps, places = [], []
    for area in areas:
        fixed, moving = (pair.fields(area, m, sigma) for m in (None, move))
        moving = np.pad(moving, [(0, 0), (0, 0), *[(BLOCK_REACH, BLOCK_REACH + BLOCK)] * 2])
        fixed, wide = np.pad(fixed, [(0, 0), (0, 0), *[(0, BLOCK)] * 2]), BLOCK + 2 * BLOCK_REACH
        for y, x in itertools.product(*(range(0, part.stop - part.start, BLOCK) for part in area)):
            block = np.pad(
                fixed[..., y : y + BLOCK, x : x + BLOCK],
                [(0, 0), (0, 0), *[(BLOCK_REACH,) * 2] * 2],
            )
            maps.append(
                correlate(block, moving[..., y : y + wide, x : x + wide], BLOCK_REACH).sum(0)
            )
            places.append(
                [area[0].start + y + (BLOCK - 1) / 2, area[1].start + x + (BLOCK - 1) / 2]
            )
    middle = np.mean(places, 0)
    arms = np.array(places) - middle
    splines = ndimage.spline_filter(np.array(maps, float), mode="nearest")
    radius, total = max(abs(arms).max(), 1), abs(np.sum(maps, 0)).max() or 1

    def disagreement(values: np.ndarray) -> float:
        offsets = arms @ _linear(values[2:] / radius).T - arms + values[:2] + BLOCK_REACH
        at = [np.arange(len(maps)), *offsets.T]
        agreement = ndimage.map_coordinates(splines, at, prefilter=False, mode="nearest")
        return -100 * float(agreement.sum() / total)

    count = 3 if kind == "rigid" else 6
    bounds = [(-BLOCK_REACH, BLOCK_REACH)] * count
    values = optimize.minimize(disagreement, np.zeros(count), bounds=bounds).x
    return np.asarray(move @ _shift(0, *values[:2]) @ _about(middle, _linear(values[2:] / radius)))


def _extend(pair: _Pair, area: Box, move: np.ndarray, kind: str) -> np.ndarray:
    """Refine on crops ever farther out, since a small error in angle grows with the distance."""
    sides, reach = list(volume(pair.grid)[1:]), CROP / 2
    while reach < max(sides) * 0.4 or (reach < max(sides) and max(sides) > 2 * CROP):
        reach *= 3
        points = (
            _middle(area) + reach * np.array(way) for way in itertools.product((-1, 0, 1), repeat=2)
        )
        move = _refine(
            pair, [_around(point, CROP // 4, sides) for point in points], move, kind, 1.6
        )
    return move
