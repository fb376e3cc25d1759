"""The formats that can be read and written. Messages, dialogs and tests take their lists here."""

from typing import NamedTuple


class Reader(NamedTuple):
    module: str
    title: str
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
    "dicom": Reader("dicom.reader", "DICOM", (".dcm",), ((128, b"DICM"),)),
    "tiff": Reader(
        "tiff.reader",
        "TIFF",
        (".tif", ".tiff", ".btf", ".stk", ".lsm", ".companion.ome"),
        ((0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")),
    ),
    "zarr": Reader("zarr.reader", "zarr"),
    "nifti": Reader("nifti", "NIfTI", (".nii", ".nii.gz")),
    "picture": Reader(
        "picture", "PNG, JPEG", (".png", ".jpg", ".jpeg"), ((0, b"\x89PNG"), (0, b"\xff\xd8\xff"))
    ),
    "nd2": Reader("vendor.nd2", "ND2", (".nd2",), is_extra=True),
    "czi": Reader("vendor.czi", "CZI", (".czi",), is_extra=True),
    "lif": Reader("vendor.lif", "LIF", (".lif",), is_extra=True),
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
    lengths = {
        key: max((len(s) for s in writer.suffixes if name.lower().endswith(s)), default=0)
        for key, writer in WRITERS.items()
    }
    return sorted(filter(lengths.get, lengths), key=lambda key: -lengths[key])


ENDINGS = [  # one for each format that a name alone can choose
    suffix
    for key, writer in WRITERS.items()
    for suffix in [s for s in writer.suffixes if writers_for(s)[0] == key][:1]
]
