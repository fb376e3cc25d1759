"""The pixels of a TIFF series, read with no file left open."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from napari_scfnet.core.lazy import Box, Lazy, Pieces, divide_up, extent, overlaps
from napari_scfnet.core.raw import Raw
from napari_scfnet.formats.pixels import Decoded, check_length, check_plane

MISSING = "some of its planes are missing. Put all the files of the set in one folder, complete"


class Page(NamedTuple):
    """Where the strips or tiles of one page lie."""

    path: Path
    offsets: Sequence[int]
    counts: Sequence[int]
    layout: tifffile.TiffPage  # the page that this one shares its shape and codec with
    jpegtables: bytes | None

    @property
    def ends(self) -> list[int]:
        return [offset + count for offset, count in zip(self.offsets, self.counts, strict=True)]


def series_pixels(
    series: tifffile.TiffPageSeries, numbers: np.ndarray | None = None
) -> tuple[Lazy, set[Path]]:
    """The array, and the files that hold it. `numbers` lays out some pages in place of all."""
    layout = series.keyframe
    stored = series.dtype.newbyteorder(layout.parent.byteorder)
    if series.dataoffset is not None:
        path = Path(layout.parent.filehandle.path)
        check_length(path, series.dataoffset + series.nbytes)
        return Raw(path, series.dataoffset, series.shape, stored), {path}
    if numbers is None:
        full_shape = series.shape
        pages = [_locate(page) for page in series]
    else:
        full_shape = numbers.shape + layout.shape
        pages = [_locate(series[int(number)]) for number in numbers.flat]
    ends: dict[Path, int] = {}
    for page in pages:
        ends[page.path] = max(ends.get(page.path, 0), *page.ends)
    for path, end in ends.items():
        check_length(path, end)
    if not (layout.is_tiled or layout.is_final):
        check_plane(layout.chunks, stored)
    if len(pages) * layout.size != math.prod(full_shape):
        raise OSError(MISSING)
    # The first `depth` axes choose a page.
    depths = range(len(full_shape) - 1)
    depth = max(depth for depth in depths if math.prod(full_shape[depth:]) == layout.size)
    shape = full_shape[depth:]
    owner = object()

    def piece(index: int) -> Lazy:
        page = pages[index]
        if page.layout.is_final and page.ends[:-1] == list(page.offsets[1:]):
            dtype = stored.newbyteorder(page.layout.parent.byteorder)
            return Raw(page.path, page.offsets[0], shape, dtype)
        if page.layout.is_tiled:
            return Tiles(page, shape)
        return Decoded((owner, index), shape, stored, lambda: _strips(page))

    array = Pieces(full_shape, stored, depth, piece) if depth else piece(0)
    return array, set(ends)


class Tiles(Lazy):
    """A tiled page, of which only the tiles that a box touches are decoded."""

    def __init__(self, page: Page, shape: Sequence[int]) -> None:
        super().__init__(shape, np.dtype(page.layout.dtype))
        self.page = page

    def read(self, box: Box) -> np.ndarray:
        layout = self.page.layout
        # tifffile's five axes are planar samples, depth, Y, X and interleaved samples.
        long_parts = iter(part for part, size in zip(box, self.shape, strict=True) if size > 1)
        wanted = tuple(next(long_parts) if size > 1 else slice(0, 1, 1) for size in layout.shaped)
        tile = (1, layout.tiledepth, layout.tilelength, layout.tilewidth, layout.shaped[4])
        sides = list(zip(layout.shaped, tile, strict=True))
        counts = [divide_up(size, side) for size, side in sides]
        starts = [range(0, size + side, side) for size, side in sides]
        values = np.empty(extent(wanted), self.dtype)
        for along_axes in itertools.product(*map(overlaps, wanted, starts)):
            place, within, target = zip(*along_axes, strict=True)
            segment = _segment(self.page, int(np.ravel_multi_index(place, counts)))
            values[target] = segment[None][within]
        return values.reshape(extent(box))


def _locate(page: tifffile.TiffPage | tifffile.TiffFrame | None) -> Page:
    if page is None or page.keyframe is None or not page.dataoffsets:
        raise OSError(MISSING)
    if "decode" not in vars(page.keyframe):  # finding the codec may read from the file
        was_closed = page.parent.filehandle.closed
        page.parent.filehandle.open()
        _ = page.keyframe.decode
        if was_closed:
            page.parent.filehandle.close()
    path = Path(page.parent.filehandle.path)
    tables = page.jpegtables or page.keyframe.jpegtables
    return Page(path, page.dataoffsets, page.databytecounts, page.keyframe, tables)


def _strips(page: Page) -> Iterator[np.ndarray]:
    return (_segment(page, index) for index in range(len(page.offsets)))


def _segment(page: Page, index: int) -> np.ndarray:
    with page.path.open("rb") as file:
        file.seek(page.offsets[index])
        data = file.read(page.counts[index])
    layout = page.layout
    values, _, shape = layout.decode(
        data or None, index, jpegtables=page.jpegtables, jpegheader=layout.jpegheader
    )
    return np.full(shape, layout.nodata, layout.dtype) if values is None else values
