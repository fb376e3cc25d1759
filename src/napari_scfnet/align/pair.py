"""What registration looks at: crops of the base and of a source, at a few planes of the grid."""

from dataclasses import dataclass

import numpy as np

from napari_scfnet.align.edges import edge_field
from napari_scfnet.align.resample import Coverage, Resampled
from napari_scfnet.core.lazy import Box, Lazy
from napari_scfnet.core.parallel import stop_if_called_off
from napari_scfnet.core.stack import Stack


@dataclass(frozen=True)
class ImagePair:
    """Its methods show the base if `move` is None, and else the source under that move."""

    base: Stack
    source: Stack
    grid: Stack
    start: np.ndarray  # from the grid to the source, by geometry alone
    planes: list[tuple[int, int]]  # indices along T and Z

    def images(
        self, area: Box, move: np.ndarray | None, shrink: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The brightness in `area` as (planes, Y, X), and its coverage."""
        stop_if_called_off()
        if move is None:
            pixels = Resampled(self.base, self.grid, np.eye(4)[None])
        else:
            pixels = Resampled(self.source, self.grid, (self.start @ move)[None])
        images = self._read(pixels, area, shrink)
        if images.ndim == 4:
            images = images[..., :3].mean(-1)
        return images, self._read(Coverage(pixels, self.grid), area, shrink)

    def edges(
        self, area: Box, move: np.ndarray | None, sigma: float, shrink: int = 1
    ) -> np.ndarray:
        """The edges of `images`, as (2, planes, Y, X)."""
        planes = zip(*self.images(area, move, shrink), strict=True)
        return np.stack([edge_field(image, coverage, sigma) for image, coverage in planes], 1)

    def _read(self, array: Lazy, area: Box, shrink: int) -> np.ndarray:
        rows, columns = (slice(part.start, part.stop, shrink) for part in area)
        planes = []
        for time, z in self.planes:
            # An axis of length 1 serves every index.
            times = _only(time % array.shape[0])
            depths = _only(z % array.shape[1])
            planes.append(array.read((times, depths, rows, columns))[0, 0])
        return np.stack(planes)


def _only(index: int) -> slice:
    return slice(index, index + 1, 1)


def area_around(point: np.ndarray, side: int, sizes: list[int]) -> Box:
    """A square of this side, as near to being centred on `point` as the image allows."""
    parts = []
    for middle, size in zip(point, sizes, strict=True):
        start = int(np.clip(middle - side / 2, 0, max(0, size - side)))
        parts.append(slice(start, int(min(start + side, size)), 1))
    return tuple(parts)


def middle_of(area: Box) -> np.ndarray:
    return np.array([(part.start + part.stop - 1) / 2 for part in area])
