"""A quick pass over all of a scene, for the regions that an even sample could miss.

Tissue on a hundredth of a slide, one positive well in a plate and the first frames of a bleaching
series would else lie beyond the range.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from napari_scfnet.core.lazy import Box, blocks, extent, plane_blocks, whole
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.fusion.scene import Scene, Source
from napari_scfnet.fusion.survey.levels import at, ranked
from napari_scfnet.fusion.survey.sample import Sample, joined, read_sample, spread
from napari_scfnet.network.windows import WINDOW

REGION = 512  # pixels a side
REGION_WINDOWS = (REGION // WINDOW) ** 2
READ = 1024  # at once
PATCH = 16
SUBSTANTIAL = 8  # patches; anything smaller in a region may be dirt
WHOLLY = 2**29  # pixels of a scene up to which all are read
GLANCES = 96  # regions that are read of a larger one
COARSE = 2**22  # and pixels of each of a few planes of its pyramid
BEYOND = 1.4  # how far a region must reach past a sample, from its median, to be added to it
TAIL = 0.002

BRIGHT, DARK, HIGHEST, LOWEST = range(4)


@dataclass(frozen=True, order=True)
class Find:
    """A region that stands out in one source. Of equally strong ones, the place decides."""

    strength: float
    place: tuple[int, ...]
    region: Box = field(compare=False)
    scene: Scene = field(compare=False)


Finds = list[list[Find]]
"""For each source: the regions with most that is bright, and dark, and with the two extremes."""


def scout(scene: Scene, progress: Progress, number: int = 0) -> Finds:
    """`number` is the scene's place among others."""
    finds = _best_in(scene, _boxes(scene, progress), progress)
    return [[replace(find, place=(number, *find.place)) for find in own] for own in finds]


def _boxes(scene: Scene, progress: Progress) -> list[Box]:
    """A scene too large to read is judged by its pyramid, if it has one, and by many glances."""
    if math.prod(scene.shape) <= WHOLLY:
        return plane_blocks(scene.shape, READ)
    boxes = spread(whole(scene.shape), REGION, GLANCES)
    for time in {0, scene.shape[0] - 1}:
        boxes += spread((slice(time, time + 1, 1), *whole(scene.shape)[1:]), REGION, GLANCES // 8)
    if all(source.stack.levels for source in scene.sources):
        boxes += _hints(scene, progress)
    return boxes


def best(first: Finds, second: Finds) -> Finds:
    return [list(map(max, *both)) for both in zip(first, second, strict=True)]


def widened(sample: Sample, finds: list[Find], index: int) -> Sample:
    """The sample of source `index`, with the regions that reach far beyond it."""
    values = ranked(sample.values[:, ::2, ::2])
    middle = at(values, 0.5)
    up = at(values, 1 - TAIL) - middle
    down = middle - at(values, TAIL)
    wanted = {BRIGHT: finds[BRIGHT].strength - middle > BEYOND * up}
    wanted[DARK] = finds[DARK].strength + middle > BEYOND * down + up / 4
    # A few small spots count only where there is nothing else but noise.
    is_empty = max(up, down) <= 1.5 * min(up, down) and not any(wanted.values())
    wanted[HIGHEST] = is_empty and finds[HIGHEST].strength - middle > 2 * up
    wanted[LOWEST] = is_empty and finds[LOWEST].strength + middle > 2 * down
    parts = [sample]
    for kind, find in enumerate(finds):
        if wanted[kind]:
            parts.append(_busiest(find, index))
    return replace(joined(parts), even=sample.even)


def _busiest(find: Find, index: int) -> Sample:
    """A few windows of a region, repeated so that they count however small it is."""
    windows = spread(find.region, WINDOW, REGION_WINDOWS)
    (region,) = read_sample(find.scene.only([index]), windows, quiet)
    values = np.nan_to_num(region.values.reshape(len(region.values), -1), posinf=0, neginf=0)
    order = np.argsort(-values.std(1, dtype=float))
    chosen = np.resize(order[: REGION_WINDOWS // 4], REGION_WINDOWS)
    return Sample(region.values[chosen], region.places[chosen], 0)


def _best_in(scene: Scene, boxes: list[Box], progress: Progress) -> Finds:
    jobs = list(itertools.product(boxes, scene.sources))
    found = gather(partial(_look, scene), jobs, Phase.SURVEYING, progress)
    count = len(scene.sources)
    return [[max(finds) for finds in zip(*found[i::count], strict=True)] for i in range(count)]


def _look(scene: Scene, job: tuple[Box, Source]) -> list[Find]:
    """The best of each kind among the regions of a box."""
    box, source = job
    values, _ = source.read(box)
    if values.ndim == 5:
        values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
    highs = _patches(values, np.fmin, np.fmax)
    lows = -_patches(values, np.fmax, np.fmin)
    lows[highs + lows == 0] = -np.inf  # padding is no darkness
    finds = []
    for candidates in zip(*_strongest(highs, lows), strict=True):
        strength, *offsets = max(candidates)
        start = [part.start + offset for part, offset in zip(box, offsets, strict=True)]
        finds.append(Find(strength, tuple(start), _region(scene, start), scene))
    return finds


def _strongest(highs: np.ndarray, lows: np.ndarray) -> Iterator[list[tuple]]:
    """For each region, in each of the four ways: its strongest plane's strength, and its TZYX."""
    side = REGION // PATCH
    both = np.stack([highs, lows])
    for rows, columns in blocks(highs.shape[2:], (side, side)):
        ordered = np.sort(both[..., rows, columns].reshape(2, math.prod(highs.shape[:2]), -1))
        rank = min(SUBSTANTIAL, -(-ordered.shape[-1] // 16))
        strengths = np.concatenate([ordered[..., -rank], ordered[..., -1]])
        corner = (rows.start * PATCH, columns.start * PATCH)
        yield [
            (strength, *divmod(plane, highs.shape[1]), *corner)
            for strength, plane in zip(
                strengths.max(1).tolist(), strengths.argmax(1).tolist(), strict=True
            )
        ]


def _region(scene: Scene, start: list[int]) -> Box:
    """The region from about `start` on, moved to lie within the scene."""
    box = []
    for first, side, size in zip(start, (1, 1, REGION, REGION), scene.shape, strict=True):
        stop = min(first + side, size)
        box.append(slice(max(0, stop - side), stop, 1))
    return tuple(box)


def _patches(values: np.ndarray, agree: np.ufunc, extreme: np.ufunc) -> np.ndarray:
    """Each patch's extreme among the values on which two neighbours agree, as no hot pixel does."""
    missing = [(0, 0), (0, 0), *((0, -side % PATCH) for side in values.shape[2:])]
    if np.any(missing):
        values = np.pad(values, missing, "reflect")
    times, depth, rows, columns = values.shape
    pairs = agree(values[:, :, ::2, :-1], values[:, :, 1::2, 1:])
    bands = extreme.reduce(pairs.reshape(times, depth, rows // PATCH, PATCH // 2, -1), 3)
    patches = extreme.reduceat(bands, np.arange(0, columns, PATCH), 3).astype(float)
    if values.dtype.kind != "f":
        return patches
    lost = -np.inf if extreme is np.fmax else np.inf
    return np.nan_to_num(patches, nan=lost, posinf=lost, neginf=lost)


def _hints(scene: Scene, progress: Progress) -> list[Box]:
    """The regions at full size around what stands out in the pyramid."""
    small, _, step = zoom_out(scene, {}, COARSE)
    boxes = spread(whole(small.shape), READ, 16)
    hints = []
    for index, finds in enumerate(_best_in(small, boxes, progress)):
        for kind, find in enumerate(finds):
            values, _ = small.sources[index].read(find.region)
            plane = np.nan_to_num(values[0, 0].reshape(*extent(find.region)[2:], -1).max(-1))
            pixel = plane.argmax() if kind in (BRIGHT, HIGHEST) else plane.argmin()
            row, column = np.unravel_index(pixel, plane.shape)
            time, depth, top, left = (part.start for part in find.region)
            y = max(0, (top + int(row)) * step - REGION // 2)
            x = max(0, (left + int(column)) * step - REGION // 2)
            hints.append(_region(scene, [time, depth, y, x]))
    return hints
