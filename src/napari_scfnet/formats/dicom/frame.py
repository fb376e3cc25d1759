"""One frame of a DICOM file: where it lies, when it was taken, and its values."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import pixels, uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import get_frame
from pydicom.pixels.utils import get_expected_length, pixel_dtype

from napari_scfnet.formats.pixels import check_length, check_plane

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
CODECS: dict[str, Any] = {  # those that pydicom has no decoder for
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}
TIMES = ("TemporalPositionIndex", "TemporalPositionIdentifier", "TriggerTime", "InstanceNumber")
CENTIMETRES = 3  # an ultrasound region's code for its unit


@dataclass(frozen=True)
class Frame:
    path: Path
    header: pydicom.Dataset
    start: int  # of the pixel data's tag
    index: int

    def get(self, keyword: str, default: Any = None) -> Any:
        """A tag's numbers, from wherever this kind of file keeps them."""
        header = self.header
        own = header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
        holders = []
        if keyword in GROUPS:
            holders = [item for group in groups for item in group.get(GROUPS[keyword], [])]
        holders.append(header)
        if "SliceVector" in header:  # a SPECT volume
            holders += header.get("DetectorInformationSequence", [])
        for holder in holders:
            value = holder.get(keyword)
            if value not in (None, ""):
                return np.array(value, float)
        return default

    @cached_property
    def directions(self) -> np.ndarray:
        """Those of the rows, the columns and the normal, in the patient's X, Y and Z."""
        along, down = np.reshape(self.get("ImageOrientationPatient", [1.0, 0, 0, 0, 1, 0]), (2, 3))
        return np.array([along, down, np.cross(along, down)])

    @cached_property
    def position(self) -> np.ndarray | None:
        """SPECT volumes and dose grids state only their first frame's."""
        start = self.get("ImagePositionPatient")
        height = 0.0
        if "SliceVector" in self.header:
            number = np.ravel(self.header.SliceVector)[self.index]
            height = (number - 1) * self.get("SpacingBetweenSlices", 1)
        elif self.header.get("GridFrameOffsetVector"):
            offsets = np.ravel(self.header.GridFrameOffsetVector)
            height = offsets[self.index] - offsets[0]
        return None if start is None else start + height * self.directions[2]

    @property
    def spacing(self) -> Any:
        """Between rows and between columns, in mm; for an X-ray, at the detector."""
        regions = {
            (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
            for region in self.header.get("SequenceOfUltrasoundRegions", [])
            if region.PhysicalUnitsXDirection == region.PhysicalUnitsYDirection == CENTIMETRES
        }
        ultrasound = regions.pop() if len(regions) == 1 else None
        return self.get("PixelSpacing", self.get("ImagerPixelSpacing", ultrasound))

    @property
    def time(self) -> tuple[float, ...]:
        """A key that sorts the frames of one position."""
        return *(float(self.get(keyword, 0)) for keyword in TIMES), self.index

    @property
    def rescale(self) -> tuple[float, float]:
        slope = self.get("RescaleSlope", self.get("DoseGridScaling", 1))
        return float(slope), float(self.get("RescaleIntercept", 0))

    @property
    def has_palette(self) -> bool:
        return bool(self.header.PhotometricInterpretation == "PALETTE COLOR")

    @property
    def dtype(self) -> np.dtype:
        if self.rescale != (1, 0):
            return np.dtype(np.float32)
        if self.has_palette or self.header.get("ModalityLUTSequence"):
            return np.dtype(np.uint16)
        return pixel_dtype(self.header, as_float="PixelRepresentation" not in self.header)

    def decode(self) -> Iterator[np.ndarray]:
        with self.path.open("rb") as file:
            values = self._stored(file)
        if self.has_palette:
            values = pixels.apply_color_lut(values, self.header)
        elif self.header.get("ModalityLUTSequence"):
            values = pixels.apply_modality_lut(values, self.header)
        slope, intercept = self.rescale
        yield values if (slope, intercept) == (1, 0) else values * slope + intercept

    def _stored(self, file: IO[bytes]) -> np.ndarray:
        header = self.header
        syntax = header.file_meta.TransferSyntaxUID
        if syntax.is_deflated:
            return pixels.pixel_array(pydicom.dcmread(self.path), index=self.index)
        # `pixel_array` would parse the whole header again for each frame.
        file.seek(self.start)
        head = file.read(8 if syntax.is_implicit_VR else 12)
        if syntax in CODECS:
            encoded = get_frame(file, self.index, number_of_frames=_count(header))
            values = CODECS[syntax](encoded).astype(pixel_dtype(header))
            unused = header.BitsAllocated - header.BitsStored
            return np.asarray(values << unused >> unused)  # JPEG knows no sign
        tag = struct.unpack("<2H" if syntax.is_little_endian else ">2H", head[:4])
        options = pixels.as_pixel_options(
            header, pixel_keyword=keyword_for_tag(tag), pixel_vr=head[4:6].decode("latin-1")
        )
        return pixels.get_decoder(syntax).as_array(file, index=self.index, **options)[0]  # type: ignore[arg-type]


def frames_in(path: Path) -> list[Frame]:
    """A file's frames; a report, a spectrum or the like has none."""
    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        start = file.tell()
    if "BitsAllocated" not in header:
        kind = header.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image Storage" not in kind.name:
            return []
        raise OSError(f"{path.name} is truncated before its pixels, or not DICOM. Copy it again")
    if "TransferSyntaxUID" not in header.file_meta:  # an old file with no preamble
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    syntax = header.file_meta.TransferSyntaxUID
    if not syntax.is_deflated:
        check_length(path, start + 8 + (0 if syntax.is_compressed else get_expected_length(header)))
    check_plane((_count(header) * 4096,), "u4")
    return [Frame(path, header, start, index) for index in range(_count(header))]


def _count(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)
