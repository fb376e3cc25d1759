"""Read TIFF in its dialects: OME, ImageJ, Micro-Manager, MetaMorph, LSM and plain."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_scfnet.formats import ome_xml, tiff_tags
from napari_scfnet.formats.stored import UNKNOWN, Entry, Stored, entries
from napari_scfnet.formats.tiff_pixels import series_pixels

TRUNCATED = "it is truncated: some of its pages are not there. Copy it again"


def images(path: Path) -> list[Entry]:
    found = []
    with _open(path) as (tiff, sidecars):
        all_series = tiff.series
        _check_whole(tiff)
        described = (
            ome_xml.describe_images(tiff.ome_metadata or "")
            if tiff.is_ome and all_series[0].kind in ("ome", "mmstack")
            else []
        )
        for index, series in enumerate(all_series):
            if described:
                about, stamp = described[min(index, len(described) - 1)]
            else:
                about, stamp = (
                    tiff_tags.describe(tiff, series),
                    (tiff.imagej_metadata or {}).get("Info"),
                )
            stored = _stored(tiff, series, about, sidecars)
            name, load = series.name or f"series {index}", partial(replace, stored, stamp=stamp)
            found += entries(name, stored.axes, series.shape, load)
    return found


@contextmanager
def _open(path: Path) -> Iterator[tuple[tifffile.TiffFile, list[Path]]]:
    """The file, with its companion's OME-XML if it has one; and the companion's path."""
    holder: Path | None = path
    if path.suffix.lower() != ".ome":
        with tifffile.TiffFile(path) as tiff:
            if not tiff.pages:
                raise OSError(TRUNCATED)
            name = (
                tiff.is_ome
                and not tiff.is_mmstack
                and ome_xml.metadata_file(tiff.ome_metadata or "")
            )
            if not name:
                yield tiff, []
                return
        holder = path.with_name(name)
    assert holder is not None
    xml = (
        holder.read_text("utf-8-sig")
        if holder.suffix.lower() == ".ome"
        else str(tifffile.tiffcomment(holder))
    )
    first = path if path != holder else path.with_name(ome_xml.data_files(xml)[0])
    with tifffile.TiffFile(first, omexml=xml) as tiff:
        yield tiff, [holder]


def _check_whole(tiff: tifffile.TiffFile) -> None:
    """tifffile only logs it when pages or sibling files are missing, and reads what is there."""
    series, tags = tiff.series[0], tiff.imagej_metadata or {}
    if series.kind in ("ndtiff", "mmstack", "lsm"):
        return
    if (tiff.is_ome and series.kind != "ome") or any(
        page is None for s in tiff.series if s.dataoffset is None for page in s
    ):
        names = ome_xml.data_files(tiff.ome_metadata) if tiff.ome_metadata else []
        absent = [name for name in names if not Path(tiff.filehandle.dirname, name).exists()]
        if absent and len(names) > 1:
            raise FileNotFoundError(
                f"{absent[0]}, one of its {len(names)} files, is missing. Put it in the same folder"
            )
    if series.kind == "generic" and tags.get("images", 1) > len(tiff.pages):
        raise OSError(TRUNCATED)
    if series.dataoffset is None or series.kind not in ("imagej", "shaped", "ome"):
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        following = tiff.filehandle.read(tiff.tiff.offsetsize)
        if (
            len(following) < tiff.tiff.offsetsize
            or struct.unpack(tiff.tiff.offsetformat, following)[0]
        ):
            raise OSError(TRUNCATED)


def _stored(
    tiff: tifffile.TiffFile,
    series: tifffile.TiffPageSeries,
    about: dict[str, Any],
    sidecars: list[Path],
) -> Stored:
    page, tags = series.keyframe, tiff.imagej_metadata or {}
    axes = series.axes.replace("Q", UNKNOWN).replace("I", UNKNOWN)
    # Given no axes, tifffile calls three or four planes RGB, and any last two axes Y and X.
    is_bare = series.kind == "shaped" and "axes" not in (tiff.shaped_metadata or [{}])[0]
    if is_bare and axes.endswith("SYX"):
        axes = axes.replace("S", "C")
        about = about | {
            "notes": (
                "The file calls its planes RGB, as tifffile does by default; assumed channels.",
            )
        }
    elif is_bare and series.ndim > 2 and "S" not in axes:
        axes = UNKNOWN * series.ndim
    if "S" in axes and "C" not in axes:
        samples = series.shape[axes.index("S")]
        if samples not in (3, 4) or tags.get("channels") == samples:
            axes = axes.replace("S", "C")
    arrays, files = zip(*(series_pixels(level) for level in series.levels), strict=True)
    about = about | {"files": (*sidecars, *sorted(files[0]))}
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not (
        tiff.is_imagej or (is_bare and series.dtype == bool)
    ):
        about["inverted"] = True
    # Microscopy programs store a display colour as a palette; the values are still intensities.
    if (
        page.photometric == tifffile.PHOTOMETRIC.PALETTE
        and page.colormap is not None
        and "S" not in axes
    ):
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        if not (tiff.is_imagej or tiff.is_ome or (np.diff(table.astype(int), axis=0) >= 0).all()):
            about["palette"] = table.astype(np.uint8)
    return Stored(
        arrays[0], axes, about, [Stored(a, axes) for a in arrays[1:] if a.ndim == len(axes)]
    )
