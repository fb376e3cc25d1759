"""The fixed sample of windows that stands for a whole scene."""

import itertools
import math
from collections import defaultdict

import numpy as np

from napari_scfnet.core.lazy import Box, extent
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.fusion.scene import Scene, Source

NEIGHBOURHOOD = 1024  # windows within one such square are read together
PLASTIC = 1.2207440846057595  # its powers give the most even sequence of points in a cube


def spread(within: Box, side: int, count: int) -> list[Box]:
    """Up to `count` windows spread evenly over a TZYX box; they cover a small one whole."""
    times, depth, *plane = (part.stop - part.start for part in within)
    cells = (times * depth, *(-(-n // side) for n in plane))
    if math.prod(cells) <= count:
        chosen = set(itertools.product(*map(range, cells)))
    else:
        points = (0.5 + np.arange(count)[:, None] / PLASTIC ** np.arange(1, 4)) % 1
        chosen = set(map(tuple, (points * cells).astype(int).tolist()))
    boxes = []
    for index, *place in sorted(chosen):
        starts = [max(0, min(i * side, n - side)) for i, n in zip(place, plane, strict=True)]
        corner = np.add([part.start for part in within], (*divmod(index, depth), *starts))
        ends = np.minimum(corner + np.array([1, 1, side, side]), [part.stop for part in within])
        boxes.append(tuple(map(slice, corner.tolist(), ends.tolist(), [1] * 4)))
    return boxes


def read_sample(scene: Scene, boxes: list[Box], progress: Progress) -> list[np.ndarray]:
    """For each source, (windows, Y, X) floats with RGB last, and NaN outside its field."""
    groups = defaultdict(list)
    for box in boxes:
        cell = (box[0].start, box[1].start, *(part.start // NEIGHBOURHOOD for part in box[2:]))
        groups[cell].append(box)
    jobs = list(itertools.product(groups.values(), scene.sources))
    windows = gather(lambda job: _read_near(*job), jobs, Phase.SURVEYING, progress)
    count = len(scene.sources)
    return [np.concatenate(windows[index::count]) for index in range(count)]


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
