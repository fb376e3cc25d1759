"""Read DICOM: a folder of slices, or one file with any number of frames."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import keyword_for_tag
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder, pixel_array
from pydicom.pixels.utils import get_expected_length, pixel_dtype

from napari_scfnet.formats.pixels import Decoded, check_length, check_plane
from napari_scfnet.formats.stored import Entry, Stored
from napari_scfnet.lazy import Lazy, Pieces
from napari_scfnet.stack import geometry

SAME_PLACE = 0.005  # mm
EVEN = 0.02  # share of the gap by which rounded positions may stray
GROUPS = {  # where an enhanced file keeps what a classic one has at the top
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
}


@dataclass(frozen=True)
class Frame:
    path: Path
    header: pydicom.Dataset
    start: int  # of the pixel data's tag
    index: int

    def get(self, keyword: str, default: Any = None) -> Any:
        header = self.header
        own = header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
        holders = [item for group in groups for item in group.get(GROUPS[keyword], [])]
        values = (holder.get(keyword) for holder in (*holders, header))
        return next((np.array(v, float) for v in values if v not in (None, "")), default)

    @property
    def rescale(self) -> tuple[float, float]:
        return float(self.get("RescaleSlope", 1)), float(self.get("RescaleIntercept", 0))

    @property
    def time(self) -> tuple[float, int, int]:
        return (
            float(self.get("TemporalPositionIndex", 0)),
            self.header.get("InstanceNumber") or 0,
            self.index,
        )

    def decode(self) -> Iterator[np.ndarray]:
        syntax = self.header.file_meta.TransferSyntaxUID
        if syntax.is_deflated:
            values = pixel_array(pydicom.dcmread(self.path), index=self.index)
        else:  # `pixel_array` would parse the whole header again for each frame
            with self.path.open("rb") as file:
                file.seek(self.start)
                head = file.read(8 if syntax.is_implicit_VR else 12)
                keyword = keyword_for_tag(
                    struct.unpack("<2H" if syntax.is_little_endian else ">2H", head[:4])
                )
                options = as_pixel_options(
                    self.header, pixel_keyword=keyword, pixel_vr=head[4:6].decode("latin-1")
                )
                values, _ = get_decoder(syntax).as_array(file, index=self.index, **options)
        if self.header.PhotometricInterpretation == "PALETTE COLOR":
            values = apply_color_lut(values, self.header)
        slope, intercept = self.rescale
        yield values if (slope, intercept) == (1, 0) else values * slope + intercept


def images(*paths: Path) -> list[Entry]:
    """One image for each series, and within it for each size and orientation."""
    series = defaultdict(list)
    orientations: list[np.ndarray] = []
    for frame in (frame for path in paths for frame in _frames(path)):
        header, directions = frame.header, frame.get("ImageOrientationPatient", np.zeros(6))
        way = next(
            i
            for i, seen in enumerate([*orientations, directions])
            if abs(seen - directions).max() < 0.01
        )
        if way == len(orientations):
            orientations.append(directions)
        key = header.get("SeriesInstanceUID"), header.Rows, header.Columns, way
        series[key].append(frame)
    if not series:
        raise ValueError("it is DICOM but holds no pixels")
    ordered = sorted(series.values(), key=lambda frames: frames[0].header.get("SeriesNumber") or 0)
    return [
        Entry(str(frames[0].header.get("SeriesDescription", "")), partial(_stack, frames))
        for frames in ordered
    ]


def _frames(path: Path) -> list[Frame]:
    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        start = file.tell()
    if "Rows" not in header:
        if "Image Storage" in getattr(
            header.file_meta.get("MediaStorageSOPClassUID"), "name", "Image Storage"
        ):
            raise OSError(
                f"{path.name} is truncated before its pixels, or not DICOM. Copy it again"
            )
        return []
    if "TransferSyntaxUID" not in header.file_meta:  # an old file with no preamble
        header.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    syntax = header.file_meta.TransferSyntaxUID
    if not syntax.is_deflated:
        check_length(path, start + 8 + (0 if syntax.is_compressed else get_expected_length(header)))
    count = int(header.get("NumberOfFrames") or 1)
    check_plane((count * 4096,), "u4")
    return [Frame(path, header, start, index) for index in range(count)]


def _stack(frames: list[Frame]) -> Stored:
    first, header = frames[0], frames[0].header
    directions = first.get("ImageOrientationPatient", np.array([1.0, 0, 0, 0, 1, 0])).reshape(2, 3)
    normal = np.cross(*directions)
    slices = _slices(frames, normal)
    if len({len(repeats) for repeats in slices}) > 1:
        raise ValueError(
            "some slice positions occur more often than others: files are missing or doubled"
        )
    ordered = [frame for volume in zip(*slices, strict=True) for frame in volume]
    outer = {a: n for a, n in (("T", len(slices[0])), ("Z", len(slices))) if n > 1}
    has_palette = header.PhotometricInterpretation == "PALETTE COLOR"
    plane = (
        header.Rows,
        header.Columns,
        *([3] if has_palette or header.SamplesPerPixel == 3 else []),
    )
    dtype = np.dtype(
        np.float32
        if any(f.rescale != (1, 0) for f in frames)
        else np.uint16
        if has_palette
        else pixel_dtype(header)
    )
    owner = object()

    def piece(index: int) -> Lazy:
        return Decoded((owner, index), plane, dtype, ordered[index].decode)

    about: dict[str, Any] = _geometry([repeats[0] for repeats in slices], directions, normal) | {
        "inverted": header.PhotometricInterpretation == "MONOCHROME1",
        "files": tuple(dict.fromkeys(frame.path for frame in frames)),
    }
    array = Pieces((*outer.values(), *plane), dtype, len(outer), piece)
    if len(frames) > 1 and first.get("ImagePositionPatient") is None and "FrameTime" in header:
        about["scale"]["T"], about["units"]["T"] = header.FrameTime, "ms"
        outer = {"T": len(frames)}
    return Stored(array, "".join(outer) + "YXS"[: len(plane)], about)


def _slices(frames: list[Frame], normal: np.ndarray) -> list[list[Frame]]:
    """The frames at each position along the normal, in order of time."""
    if any(frame.get("ImagePositionPatient") is None for frame in frames):
        return [[frame] for frame in sorted(frames, key=lambda frame: frame.time)]
    heights = np.array([frame.get("ImagePositionPatient") @ normal for frame in frames])
    order = np.argsort(heights)
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLACE) + 1)
    return [
        sorted((frames[index] for index in group), key=lambda frame: frame.time) for group in groups
    ]


def _geometry(slices: list[Frame], directions: np.ndarray, normal: np.ndarray) -> dict[str, Any]:
    first = slices[0]
    spacing, start = first.get("PixelSpacing"), first.get("ImagePositionPatient")
    gap = first.get("SpacingBetweenSlices", first.get("SliceThickness"))
    step, notes, uneven = normal * abs(gap or 1), [], []
    if start is not None and len(slices) > 1:
        positions = np.array([frame.get("ImagePositionPatient") for frame in slices])
        step, gaps = (positions[-1] - start) / (len(slices) - 1), np.diff(positions @ normal)
        gap = gaps.mean() if np.ptp(gaps) <= max(EVEN * gaps.mean(), 4 * SAME_PLACE) else None
        if gap is None:
            uneven = (positions @ normal).round(2).tolist()
            notes.append(
                f"The slice gaps are uneven, from {gaps.min():.4g} to {gaps.max():.4g} mm, "
                "so Z has no spacing."
            )
    rows, columns = (1, 1) if spacing is None else spacing
    affine = np.eye(4)
    affine[2::-1] = np.transpose(
        [
            step,
            directions[1] * rows,
            directions[0] * columns,
            np.zeros(3) if start is None else start,
        ]
    )
    about = geometry(affine, "mm")
    known = "Z" * bool(gap) + "YX" * (spacing is not None)
    return about | {
        "scale": {axis: about["scale"][axis] for axis in known},
        "origin": {} if start is None else about["origin"],
        "notes": tuple(notes),
        "uneven": tuple(uneven),
    }
