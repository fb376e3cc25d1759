"""The formats that can be read and written. Messages, dialogs and tests take their lists here."""

from typing import NamedTuple


class Reader(NamedTuple):
    module: str
    title: str
    libraries: tuple[str, ...]  # the packages whose errors speak of the file, and not of our code
    suffixes: tuple[str, ...] = ()
    signatures: tuple[tuple[int, bytes], ...] = ()  # bytes at an offset, which beat the suffix
    is_extra: bool = False  # its library comes with the extra of the format's name


class Writer(NamedTuple):
    module: str
    suffixes: tuple[str, ...]
    has_pyramid: bool = False
    zarr_format: int | None = None  # for a format that is the staged zarr store itself
    is_rgb8: bool = False  # it holds colour in 8 bits only


READERS = {  # by the format's name
    "dicom": Reader("dicom.reader", "DICOM", ("pydicom",), (".dcm",), ((128, b"DICM"),)),
    "tiff": Reader(
        "tiff.reader",
        "TIFF",
        ("tifffile", "imagecodecs"),
        (".tif", ".tiff", ".btf", ".stk", ".lsm", ".svs", ".qptiff", ".companion.ome"),
        ((0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")),
    ),
    "zarr": Reader("zarr.reader", "zarr", ("zarr",)),
    "nifti": Reader("nifti", "NIfTI", ("nibabel",), (".nii", ".nii.gz")),
    "picture": Reader(
        "picture",
        "PNG, JPEG",
        ("PIL",),
        (".png", ".jpg", ".jpeg"),
        ((0, b"\x89PNG"), (0, b"\xff\xd8\xff")),
    ),
    "nd2": Reader("vendor.nd2", "ND2", ("nd2",), (".nd2",), is_extra=True),
    "czi": Reader("vendor.czi", "CZI", ("pylibCZIrw",), (".czi",), is_extra=True),
    "lif": Reader("vendor.lif", "LIF", ("liffile",), (".lif",), is_extra=True),
}
WRITERS = {  # by the format's name; the longest suffix wins, and then the first to claim it
    "ome-zarr": Writer("zarr.writer", (".ome.zarr", ".zarr"), True, 3),
    "ome-zarr-0.4": Writer("zarr.writer", (".ome.zarr", ".zarr"), True, 2),
    "ome-tiff": Writer("tiff.ome_tiff", (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf"), True),
    "imagej": Writer("tiff.imagej", (".tif", ".tiff", ".imagej.tif"), is_rgb8=True),
    "nifti": Writer("nifti", (".nii.gz", ".nii"), is_rgb8=True),
    "png": Writer("picture", (".png",)),
}


def writers_for(name: str) -> list[str]:
    """The formats that a file of this name can have, its default first."""
    longest_match = {}
    for format, writer in WRITERS.items():
        lengths = [len(suffix) for suffix in writer.suffixes if name.lower().endswith(suffix)]
        if lengths:
            longest_match[format] = max(lengths)
    return sorted(longest_match, key=lambda format: -longest_match[format])


def _endings() -> list[str]:
    """One for each format that a name alone can choose."""
    endings = []
    for format, writer in WRITERS.items():
        own = [suffix for suffix in writer.suffixes if writers_for(suffix)[0] == format]
        endings += own[:1]
    return endings


ENDINGS = _endings()
