"""A DICOM whole slide, whose frames are tiles and whose files are the levels of a pyramid."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pydicom

from napari_scfnet.core.contrast import white_level
from napari_scfnet.core.lazy import Box, Lazy, Overlap, Pieces, divide_up, extent, overlaps
from napari_scfnet.formats.channels import Channel, describe_channels
from napari_scfnet.formats.dicom.frame import Frame
from napari_scfnet.formats.dicom.identity import identity
from napari_scfnet.formats.pixels import Decoded
from napari_scfnet.formats.resolution import in_microns
from napari_scfnet.formats.stored import Stored

SIDE_PICTURES = ("LABEL", "OVERVIEW", "THUMBNAIL", "LOCALIZER")
MISSING = "some of its tiles are missing. Put all the files of the slide in one folder"


class _Tile(NamedTuple):
    frame: Frame
    optical_path: str
    height: float  # of its focal plane: in µm, or as an index
    top: int
    left: int


def is_slide(header: pydicom.Dataset) -> bool:
    return "TotalPixelMatrixRows" in header


def side_picture(header: pydicom.Dataset) -> str | None:
    """What a file is, if it is only a thumbnail or a photograph of the slide."""
    image_type = list(header.get("ImageType") or ())
    return next((word.lower() for word in SIDE_PICTURES if word in image_type), None)


def slide(frames: list[Frame]) -> Stored:
    by_size = defaultdict(list)
    for frame in frames:
        by_size[frame.header.TotalPixelMatrixRows].append(frame)
    full_size, *smaller = (_level(by_size[rows]) for rows in sorted(by_size, reverse=True))
    levels = [replace(level, about={}) for level in smaller if _planes(level) == _planes(full_size)]
    files = tuple(dict.fromkeys(frame.path for frame in frames))
    return replace(full_size, about=full_size.about | {"files": files}, levels=levels)


def _planes(level: Stored) -> tuple[object, ...]:
    return level.axes, level.array.shape[: level.axes.index("Y")]


def _level(frames: list[Frame]) -> Stored:
    first = frames[0]
    header = first.header
    by_plane = defaultdict(list)
    for tile in map(_placed, frames):
        by_plane[tile.optical_path, tile.height].append(tile)
    described = _all_optical_paths(frames)
    stored_paths = {path for path, _ in by_plane}
    paths = [path for path in described if path in stored_paths]
    paths += sorted(stored_paths - set(described))
    heights = sorted({height for _, height in by_plane})
    planes = [by_plane[path, height] for path in paths for height in heights]
    if _is_full(first):
        planned = len(_optical_paths(header)) * header.get("TotalPixelMatrixFocalPlanes", 1)
        counts = {len(tiles) for tiles in planes}
        if len(planes) < planned or min(counts) < math.prod(_grid(header)):
            raise OSError(MISSING)
    elif not all(planes):
        raise OSError(MISSING)

    shape = (header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns, *first.shape[2:])
    mosaics = [_Mosaic(tiles, shape) for tiles in planes]
    sizes = {"C": len(paths), "Z": len(heights)}
    outer = {axis: size for axis, size in sizes.items() if size > 1}
    array = Pieces((*outer.values(), *shape), first.dtype, len(outer), mosaics.__getitem__)
    channels = [_channel(described.get(path)) for path in paths]
    about = in_microns(_scale(first, heights)) | describe_channels(channels) | identity(header)
    about["inverted"] = header.PhotometricInterpretation == "MONOCHROME1"
    return Stored(array, "".join(outer) + "YXS"[: len(shape)], about)


def _is_full(frame: Frame) -> bool:
    """Whether the tiles cover every plane in a fixed order, and so state no positions."""
    is_declared = frame.header.get("DimensionOrganizationType") == "TILED_FULL"
    return is_declared or frame.value("RowPositionInTotalImagePixelMatrix") is None


def _grid(header: pydicom.Dataset) -> tuple[int, int]:
    rows = divide_up(header.TotalPixelMatrixRows, header.Rows)
    columns = divide_up(header.TotalPixelMatrixColumns, header.Columns)
    return rows, columns


def _optical_paths(header: pydicom.Dataset) -> dict[str, Any]:
    items = header.get("OpticalPathSequence") or [pydicom.Dataset()]
    return {str(item.get("OpticalPathIdentifier", "")): item for item in items}


def _all_optical_paths(frames: list[Frame]) -> dict[str, Any]:
    """Each file may hold its own. They go by their identifiers, whatever the files are called."""
    headers = {frame.path: frame.header for frame in frames}.values()
    by_file = sorted(map(_optical_paths, headers), key=lambda own: [(len(n), n) for n in own])
    return {name: item for own in by_file for name, item in own.items()}


def _placed(frame: Frame) -> _Tile:
    header = frame.header
    paths = list(_optical_paths(header))
    if not _is_full(frame):
        return _Tile(
            frame,
            optical_path=str(frame.value("OpticalPathIdentifier") or paths[0]),
            height=float(frame.get("ZOffsetInSlideCoordinateSystem", 0)),
            top=int(frame.value("RowPositionInTotalImagePixelMatrix")) - 1,
            left=int(frame.value("ColumnPositionInTotalImagePixelMatrix")) - 1,
        )
    number = frame.index + header.get("ConcatenationFrameOffsetNumber", 0)
    counts = (len(paths), header.get("TotalPixelMatrixFocalPlanes", 1), *_grid(header))
    if number >= math.prod(counts):
        raise ValueError("it holds more tiles than its size, planes and optical paths account for")
    path, plane, row, column = map(int, np.unravel_index(number, counts))
    return _Tile(frame, paths[path], plane, row * header.Rows, column * header.Columns)


def _scale(frame: Frame, heights: list[float]) -> dict[str, float]:
    scale = {}
    if (spacing := frame.get("PixelSpacing")) is not None:
        scale = {axis: round(1000 * step, 9) for axis, step in zip("YX", spacing, strict=True)}
    gaps = np.diff(heights)
    if _is_full(frame):
        scale["Z"] = 1000 * abs(float(frame.get("SpacingBetweenSlices", 0)))
    elif len(gaps) and np.allclose(gaps, gaps[0], rtol=0.02):
        scale["Z"] = gaps.mean()
    return scale


def _channel(optical_path: pydicom.Dataset | None) -> Channel:
    if optical_path is None:
        return Channel()
    codes = optical_path.get("IlluminationTypeCodeSequence", [])
    return Channel(
        name=str(optical_path.get("OpticalPathDescription", "")),
        methods=frozenset(str(code.get("CodeMeaning", "")) for code in codes),
    )


class _Mosaic(Lazy):
    """One plane. Where no tile was stored lies bare glass: white in colour, and else black."""

    def __init__(self, tiles: list[_Tile], shape: tuple[int, ...]) -> None:
        super().__init__(shape, tiles[0].frame.dtype)
        self.tiles = tiles
        self.starts = np.array([(tile.top, tile.left) for tile in tiles])
        self.stops = self.starts + np.array([tile.frame.shape[:2] for tile in tiles])
        self.owner = object()

    def read(self, box: Box) -> np.ndarray:
        glass = white_level(self.dtype) if self.ndim == 3 else 0
        values = np.full(extent(box), glass, self.dtype)
        starts_before = self.starts < [part.stop for part in box[:2]]
        stops_after = self.stops > [part.start for part in box[:2]]
        for index in np.flatnonzero((starts_before & stops_after).all(1)):
            rows, columns = map(_within, box[:2], self.starts[index], self.stops[index])
            if rows and columns:
                frame = self.tiles[index].frame
                tile = Decoded((self.owner, index), frame.shape, self.dtype, frame.decode)
                part = tile.read((rows.within, columns.within, *box[2:]))
                values[rows.target, columns.target] = part
        return values


def _within(part: slice, start: int, stop: int) -> Overlap | None:
    """What a slice takes from the tile between `start` and `stop`."""
    edges = [min(start, part.start), start, stop, max(stop, part.stop)]
    return next((found for found in overlaps(part, edges) if found.block == 1), None)
