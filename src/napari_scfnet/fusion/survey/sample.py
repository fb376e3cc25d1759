"""The fixed sample of windows that stands for a whole scene."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_scfnet.core.lazy import Box, extent, whole
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.fusion.scene import Scene, Source
from napari_scfnet.network.windows import WINDOW

SAMPLED_WINDOWS = 64
NEIGHBOURHOOD = 1024  # windows within one such square are read together
PLASTIC = 1.2207440846057595  # its powers give the most even sequence of points in a cube


@dataclass(frozen=True)
class Sample:
    """Some windows of one source."""

    values: np.ndarray  # (windows, Y, X) floats with RGB last, and NaN outside its field
    places: np.ndarray  # each window's top, bottom, left and right, from −1 to 1 across the field
    even: int  # so many of the first windows are spread evenly, and the same for every source


def take_sample(
    scene: Scene, progress: Progress, count: int = SAMPLED_WINDOWS, skip: int = 0
) -> list[Sample]:
    return read_sample(scene, spread(whole(scene.shape), WINDOW, count, skip), progress)


def pool(samples: Iterable[list[Sample]]) -> list[Sample]:
    """For each source, one sample from those of several scenes."""
    return [joined(parts) for parts in zip(*samples, strict=True)]


def joined(parts: Sequence[Sample]) -> Sample:
    if len(parts) == 1:
        return parts[0]
    shape = np.max([part.values.shape for part in parts], 0)[1:3]
    values = np.concatenate([_filled(part.values, shape) for part in parts])
    return Sample(values, np.concatenate([part.places for part in parts]), len(values))


def spread(within: Box, side: int, count: int, skip: int = 0) -> list[Box]:
    """Up to `count` windows spread evenly over a TZYX box; they cover a small one whole.

    They are the next of one endless sequence, after `skip` others.
    """
    times, depth, *plane = (part.stop - part.start for part in within)
    cells = (times * depth, *(-(-n // side) for n in plane))
    if math.prod(cells) <= count:
        chosen = set(itertools.product(*map(range, cells)))
    else:
        points = (0.5 + np.arange(skip, skip + count)[:, None] / PLASTIC ** np.arange(1, 4)) % 1
        chosen = set(map(tuple, (points * cells).astype(int).tolist()))
    boxes = []
    for index, *place in sorted(chosen):
        starts = [max(0, min(i * side, n - side)) for i, n in zip(place, plane, strict=True)]
        corner = np.add([part.start for part in within], (*divmod(index, depth), *starts))
        ends = np.minimum(corner + np.array([1, 1, side, side]), [part.stop for part in within])
        boxes.append(tuple(map(slice, corner.tolist(), ends.tolist(), [1] * 4)))
    return boxes


def read_sample(scene: Scene, boxes: list[Box], progress: Progress) -> list[Sample]:
    """Each source's windows in these TZYX boxes."""
    groups = defaultdict(list)
    for box in boxes:
        cell = (box[0].start, box[1].start, *(part.start // NEIGHBOURHOOD for part in box[2:]))
        groups[cell].append(box)
    jobs = list(itertools.product(groups.values(), scene.sources))
    pixels = math.prod(scene.shape)
    windows = gather(lambda job: _read_near(*job), jobs, Phase.SURVEYING, progress, pixels)
    count = len(scene.sources)
    edges = [
        [box[2].start, box[2].stop, box[3].start, box[3].stop]
        for group in groups.values()
        for box in group
    ]
    places = 2 * np.array(edges) / np.repeat(scene.shape[2:], 2) - 1
    return [
        Sample(np.concatenate(windows[index::count]), places, len(places)) for index in range(count)
    ]


def _filled(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Windows that are smaller than others, filled up with NaN."""
    padding = [(0, 0)] * values.ndim
    padding[1:3] = [(0, missing) for missing in shape - values.shape[1:3]]
    return np.pad(values, padding, constant_values=np.nan)


def _read_near(boxes: list[Box], source: Source) -> np.ndarray:
    around = tuple(
        slice(min(p.start for p in parts), max(p.stop for p in parts), 1)
        for parts in zip(*boxes, strict=True)
    )
    values, coverage = source.read(around)
    height, width = extent(boxes[0])[2:]
    starts = [(box[2].start - around[2].start, box[3].start - around[3].start) for box in boxes]

    def cut(array: np.ndarray) -> np.ndarray:
        return np.stack([array[0, 0, y : y + height, x : x + width] for y, x in starts])

    windows = cut(values).astype(np.result_type(values.dtype, np.float32))
    if coverage is not None:
        windows[cut(coverage) == 0] = np.nan
    return windows
