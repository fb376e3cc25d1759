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

from napari_scfnet.core.padding import Padding
from napari_scfnet.formats.dicom.fragments import Fragments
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
    "DimensionIndexValues": "FrameContentSequence",
    "InStackPositionNumber": "FrameContentSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "RowPositionInTotalImagePixelMatrix": "PlanePositionSlideSequence",
    "ColumnPositionInTotalImagePixelMatrix": "PlanePositionSlideSequence",
    "ZOffsetInSlideCoordinateSystem": "PlanePositionSlideSequence",
    "OpticalPathIdentifier": "OpticalPathIdentificationSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
}
CODECS: dict[str, Any] = {  # those that pydicom has no decoder for
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
    uid.HTJ2KLossless: imagecodecs.jpeg2k_decode,
    uid.HTJ2KLosslessRPCL: imagecodecs.jpeg2k_decode,
    uid.HTJ2K: imagecodecs.jpeg2k_decode,
}
INDICES = (  # what orders frames, the most binding first
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "DimensionIndexValues",
    "ImageIndex",
    "PhaseVector",
    "TimeSliceVector",
    "TimeSlotVector",
    "FrameReferenceTime",
    "TriggerTime",
    "NominalCardiacTriggerDelayTime",
)
# Frames that differ in one of these show different things, and not one thing at different times.
CONTRASTS = (
    "EchoNumbers",
    "EffectiveEchoTime",
    "ComplexImageComponent",
    "EnergyWindowVector",
    "DetectorVector",
)
VECTORS = [keyword for keyword in (*INDICES, *CONTRASTS) if keyword.endswith("Vector")]
MR_COMPONENTS = ("P", "PHASE", "R", "REAL", "I", "IMAGINARY")  # in ImageType; else the magnitude
PIXEL_VRS = (b"OB", b"OW", b"OF", b"OD", b"UN")
LEAST_HOUNSFIELD = -1024
MOST_HOUNSFIELD = 3071
AIR = -1000
CENTIMETRES = 3  # an ultrasound region's code for its unit


@dataclass(frozen=True)
class Frame:
    path: Path
    header: pydicom.Dataset
    start: int  # of the pixel data's tag
    index: int
    fragments: Fragments  # shared by the frames of a file

    def get(self, keyword: str, default: Any = None) -> Any:
        """A tag's numbers."""
        value = self.value(keyword)
        return default if value is None else np.array(value, float)

    def value(self, keyword: str) -> Any:
        """A tag's value for this frame, from wherever this kind of file keeps it."""
        header = self.header
        if keyword in VECTORS:
            vector = header.get(keyword)
            return None if vector is None else np.ravel(vector)[self.index]
        holders = []
        if keyword in GROUPS:
            own = header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
            groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
            holders = [item for group in groups for item in group.get(GROUPS[keyword], [])]
        holders.append(header)
        if "SliceVector" in header:  # a SPECT volume
            holders += header.get("DetectorInformationSequence", [])
        for holder in holders:
            value = holder.get(keyword)
            if value not in (None, ""):
                return value
        return None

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

    @cached_property
    def order(self) -> tuple[Any, ...]:
        """A key that sorts the frames of one position in time, and those of none in depth."""
        indices = [np.ravel(self.get(keyword, 0)).tolist() for keyword in INDICES]
        clock = ("AcquisitionDateTime", "AcquisitionDate", "AcquisitionTime")
        acquisition = [str(self.value(keyword) or "") for keyword in clock]
        acquisition_number = float(self.get("AcquisitionNumber", 0))
        if self.position is None:  # slices are often not acquired in their order
            acquisition = []
            acquisition_number = 0
        numbers = ("InStackPositionNumber", "InstanceNumber", "ConcatenationFrameOffsetNumber")
        rest = [float(self.get(keyword, 0)) for keyword in numbers]
        return indices, acquisition, acquisition_number, rest, self.index

    @property
    def contrast(self) -> tuple[str, ...]:
        """What tells echoes, magnitude and phase, energy windows and detectors apart."""
        image_type = self.header.get("ImageType") or ()
        is_mr = self.header.get("Modality") == "MR"
        components = [word for word in MR_COMPONENTS if is_mr and word in list(image_type)]
        return *(str(self.value(keyword)) for keyword in CONTRASTS), *components

    @property
    def padding(self) -> Padding | None:
        """What fills the corners of a CT, unless tissue could have those values too."""
        stored = self.get("PixelPaddingValue")
        if stored is None or self.header.get("Modality") != "CT":
            return None
        # Some scanners store a negative value as if it had no sign.
        limits = np.array([stored, self.get("PixelPaddingRangeLimit", stored)], int)
        slope, intercept = self.rescale
        values = (limits.astype(pixel_dtype(self.header)) * slope + intercept).astype(self.dtype)
        low, high = sorted(values.tolist())
        if high < LEAST_HOUNSFIELD or low > MOST_HOUNSFIELD:
            return Padding(low, high, 0 if self.dtype.kind == "u" else AIR)
        return None

    @property
    def rescale(self) -> tuple[float, float]:
        slope = self.get("RescaleSlope", self.get("DoseGridScaling", 1))
        return float(slope), float(self.get("RescaleIntercept", 0))

    @property
    def has_palette(self) -> bool:
        return bool(self.header.PhotometricInterpretation == "PALETTE COLOR")

    @property
    def shape(self) -> tuple[int, ...]:
        plane = (self.header.Rows, self.header.Columns)
        return (*plane, 3) if self.has_palette or self.header.SamplesPerPixel == 3 else plane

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
        head = file.read(8)
        # Some compressed files leave out the VRs that their syntax demands.
        if not syntax.is_implicit_VR and head[4:6] in PIXEL_VRS:
            file.read(4)
        framing: dict[str, Any] = {"number_of_frames": _count(header)}
        if syntax.is_compressed and (table := self.fragments.table(file, _count(header))):
            framing["extended_offsets"] = table
        if syntax in CODECS:
            encoded = get_frame(file, self.index, **framing)
            values = CODECS[syntax](encoded).astype(pixel_dtype(header))
            is_jpeg = CODECS[syntax] is imagecodecs.jpeg8_decode  # it converts colour itself
            if header.PhotometricInterpretation == "YBR_FULL" and not is_jpeg:
                values = pixels.convert_color_space(values, "YBR_FULL", "RGB")
            unused = header.BitsAllocated - header.BitsStored
            return np.asarray(values << unused >> unused)  # JPEG knows no sign
        tag = struct.unpack("<2H" if syntax.is_little_endian else ">2H", head[:4])
        options = pixels.as_pixel_options(
            header, pixel_keyword=keyword_for_tag(tag), pixel_vr=head[4:6].decode("latin-1")
        )
        options |= framing
        return pixels.get_decoder(syntax).as_array(file, index=self.index, **options)[0]  # type: ignore[arg-type]


class NoPixelsError(Exception):
    """The file is a report, a spectrum or the like, which the message names."""


def frames_in(path: Path) -> list[Frame]:
    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        start = file.tell()
    if "BitsAllocated" not in header:
        kind = header.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image Storage" not in kind.name:
            raise NoPixelsError(kind.name.removesuffix(" Storage"))
        raise OSError(f"{path.name} is truncated before its pixels, or not DICOM. Copy it again")
    if "TransferSyntaxUID" not in header.file_meta:  # an old file with no preamble
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    syntax = header.file_meta.TransferSyntaxUID
    if not syntax.is_deflated:
        check_length(path, start + 8 + (0 if syntax.is_compressed else get_expected_length(header)))
    check_plane((_count(header) * 4096,), "u4")
    fragments = Fragments()
    return [Frame(path, header, start, index, fragments) for index in range(_count(header))]


def _count(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)
