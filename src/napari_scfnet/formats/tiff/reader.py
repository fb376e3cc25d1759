"""Read TIFF in its dialects: OME, ImageJ, Micro-Manager, MetaMorph, LSM, slides and plain."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from napari_scfnet.core.lazy import Converted
from napari_scfnet.formats.stored import UNKNOWN, Entry, Stored, entries, noting_left_out
from napari_scfnet.formats.tiff import micromanager, ome_xml, slides
from napari_scfnet.formats.tiff import tags as tiff_tags
from napari_scfnet.formats.tiff.pixels import series_pixels

TRUNCATED = "it is truncated: some of its pages are not there. Copy it again"
GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


def images(path: Path) -> list[Entry]:
    found: list[Entry] = []
    with _open(path) as (tiff, sidecars):
        _check_whole(tiff)
        is_ome = tiff.is_ome and tiff.series[0].kind in ("ome", "mmstack")
        described = ome_xml.describe_images(tiff.ome_metadata or "") if is_ome else []
        imagej_info = (tiff.imagej_metadata or {}).get("Info")
        side_pictures = [slides.side_picture(series) for series in tiff.series]
        if all(side_pictures):  # it was saved for its own sake
            side_pictures = [None] * len(side_pictures)
        for index, series in enumerate(tiff.series):
            if side_pictures[index]:
                continue
            name = series.name or f"series {index}"
            stored = _stored(tiff, series, sidecars)
            parts = entries(name, stored.axes, stored.array.shape, partial(replace, stored))
            descriptions = described or [(tiff_tags.describe(tiff, series), imagej_info)]
            for number, part in enumerate(parts):
                # Micro-Manager's positions are one series, and yet each is an image in the XML.
                in_xml = number if series.kind == "mmstack" else index
                about, stamp = descriptions[min(in_xml, len(descriptions) - 1)]
                found.append(Entry(part.name, partial(_described, part, about, stamp)))
    return noting_left_out(found, [name for name in side_pictures if name])


def _described(entry: Entry, about: dict[str, Any], stamp: str | None) -> Stored:
    stored = entry.load()
    return replace(stored, about=about | stored.about, stamp=stamp).noting(*about.get("notes", ()))


@contextmanager
def _open(path: Path) -> Iterator[tuple[TiffFile, list[Path]]]:
    """The file, with its companion's OME-XML if it has one; and the companion's path."""
    holder = path  # of the OME-XML
    options: dict[str, Any] = {}
    if path.suffix.lower() != ".ome":
        with TiffFile(path) as tiff:
            if not tiff.pages:
                raise OSError(TRUNCATED)
            xml = "" if tiff.is_mmstack else tiff.ome_metadata or ""
            if xml and (name := ome_xml.metadata_file(ome_xml.legal(xml))):
                holder = path.with_name(name)
            elif xml != ome_xml.legal(xml):
                options["omexml"] = ome_xml.legal(xml)
            elif _is_saved_by_plane(tiff):
                options["is_shaped"] = False
            else:
                yield tiff, []
                return
    if holder.suffix.lower() == ".ome":
        options["omexml"] = ome_xml.legal(holder.read_text("utf-8-sig"))
    elif holder != path:
        options["omexml"] = tifffile.tiffcomment(holder)
    if path.suffix.lower() == ".ome":
        path = path.with_name(ome_xml.data_files(options["omexml"])[0])
    with TiffFile(path, **options) as tiff:
        yield tiff, [holder]


def _is_saved_by_plane(tiff: TiffFile) -> bool:
    """tifffile makes a series of each plane that a script appends, where others see a stack."""
    if not tiff.is_shaped or len(tiff.series) < 2 or any(len(s) > 1 for s in tiff.series):
        return False
    first, *others = tiff.shaped_metadata or [{}]
    return set(first) == {"shape"} and all(other == first for other in others)


def _check_whole(tiff: TiffFile) -> None:
    """tifffile only logs it when pages or sibling files are missing, and reads what is there."""
    series = tiff.series[0]
    tags = tiff.imagej_metadata or {}
    if series.kind in ("ndtiff", "lsm"):
        return
    has_gaps = any(page is None for s in tiff.series if s.dataoffset is None for page in s)
    if has_gaps or (tiff.is_ome and series.kind not in ("ome", "mmstack")):
        _check_siblings(tiff)
    if series.kind == "mmstack":
        return
    if series.kind == "generic" and tags.get("images", 1) > len(tiff.pages):
        raise OSError(TRUNCATED)
    if series.dataoffset is None or series.kind not in ("imagej", "shaped", "ome"):
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        next_page = tiff.filehandle.read(tiff.tiff.offsetsize)
        if next_page != struct.pack(tiff.tiff.offsetformat, 0):
            raise OSError(TRUNCATED)


def _check_siblings(tiff: TiffFile) -> None:
    names = ome_xml.data_files(tiff.ome_metadata) if tiff.ome_metadata else []
    absent = [name for name in names if not Path(tiff.filehandle.dirname, name).exists()]
    if absent and len(names) > 1:
        raise FileNotFoundError(
            f"{absent[0]}, one of its {len(names)} files, is missing. Put it in the same folder"
        )


def _stored(tiff: TiffFile, series: TiffPageSeries, sidecars: list[Path]) -> Stored:
    if series.keyframe.photometric == PHOTOMETRIC.SEPARATED:
        raise ValueError("it is CMYK, made for print. Save it as RGB")
    axes, notes = _axes(tiff, series)
    pages = micromanager.acquired(tiff, series) if series.kind == "mmstack" else None
    array, files = series_pixels(series, pages)
    levels = [series_pixels(level)[0] for level in series.levels[1:]]
    sizes = dict(zip(axes, array.shape, strict=True))
    if pages is not None and (shortfall := micromanager.shortfall(tiff, sizes)):
        notes += (f"It holds {shortfall}: the run was stopped, or a file of it is missing.",)
    tags = tiff.imagej_metadata or {}
    if tags.get("cf") == 0:  # ImageJ's straight-line calibration, as of signed 16-bit values
        array = Converted(array, lambda values: tags["c0"] + float(tags["c1"]) * values, np.float32)
    about = {"files": (*sidecars, *sorted(files)), "notes": notes} | _look(tiff, series)
    smaller = [Stored(level, axes) for level in levels if level.ndim == len(axes)]
    return Stored(array, axes, about, smaller)


def _is_bare(tiff: TiffFile, series: TiffPageSeries) -> bool:
    """Whether tifffile wrote it, and was told no axes."""
    return series.kind == "shaped" and "axes" not in (tiff.shaped_metadata or [{}])[0]


def _axes(tiff: TiffFile, series: TiffPageSeries) -> tuple[str, tuple[str, ...]]:
    """The letters, and a note if they depart from the file's."""
    axes = series.axes.replace("Q", UNKNOWN).replace("I", UNKNOWN)
    # Given no axes, tifffile calls three or four planes RGB, and any last two axes Y and X.
    if _is_bare(tiff, series) and axes.endswith("SYX"):
        note = "The file calls its planes RGB, as tifffile does by default; assumed channels."
        return axes.replace("S", "C"), (note,)
    if _is_bare(tiff, series) and series.ndim > 2 and "S" not in axes:
        return UNKNOWN * series.ndim, ()
    if "S" in axes and "C" not in axes:
        samples = series.shape[axes.index("S")]
        # Bio-Formats tags some interleaved 8-bit colour as grey.
        is_picture = axes.endswith("S") and series.dtype == np.uint8
        is_rgb = samples in (3, 4) and (is_picture or series.keyframe.photometric not in GREYS)
        if not is_rgb or (tiff.imagej_metadata or {}).get("channels") == samples:
            return axes.replace("S", "C"), ()
    return axes, ()


def _look(tiff: TiffFile, series: TiffPageSeries) -> dict[str, Any]:
    """How the values are meant to be shown, as keywords of Stack."""
    page = series.keyframe
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        is_mask = _is_bare(tiff, series) and series.dtype == bool
        return {"inverted": not (tiff.is_imagej or is_mask)}
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None or "S" in series.axes:
        return {}
    table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
    # Microscopy programs store a display colour as a palette; the values are still intensities.
    is_lut = tiff.is_imagej or tiff.is_ome or (np.diff(table.astype(int), axis=0) >= 0).all()
    is_indexed = not is_lut or (tiff.imagej_metadata or {}).get("8bitcolor")
    return {"palette": table.astype(np.uint8)} if is_indexed else {}
