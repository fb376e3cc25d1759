"""Calibration and channel names in TIFF files that are not OME."""

import re
from typing import Any

import numpy as np
import tifffile

from napari_scfnet.core.units import symbol
from napari_scfnet.formats.channels import Channel, describe_channels, number_in
from napari_scfnet.formats.resolution import INCH, calibration, in_microns, is_screen_size
from napari_scfnet.formats.stored import color_of
from napari_scfnet.formats.tiff import shaped, slides

MICRONS = {2: INCH, 3: 1e4, 4: 1e3, 5: 1.0}  # per resolution unit
FEWEST_DPI = 50  # the inch is TIFF's default, so fewer mean that the unit was left out


def describe(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> dict[str, Any]:
    """Keywords of Stack, from the most specific metadata that the file has."""
    page = series.keyframe
    if tiff.is_stk:
        return _metamorph(tiff.stk_metadata or {})
    if tiff.is_micromanager and series.kind in ("ndtiff", "mmstack"):
        return _micromanager(tiff, series)
    if tiff.is_lsm:
        return _zeiss(tiff.lsm_metadata or {})
    if tiff.is_metaseries:
        return _metaseries((tiff.metaseries_metadata or {}).get("PlaneInfo", {}))
    if tiff.is_imagej:
        return _imagej(tiff.imagej_metadata or {}, page)
    if tiff.is_qpi:
        return _plain(page) | slides.qptiff_channels(series)
    if series.kind == "shaped":
        return shaped.describe(page.description, _plain(page), _pixel_size(page))
    return slides.aperio_calibration(page.description) or _plain(page)


def _plain(page: tifffile.TiffPage) -> dict[str, Any]:
    """What the resolution tags say."""
    unit = MICRONS.get(page.resolutionunit, 0)
    is_default = page.resolution == (1, 1) and unit > 1
    if is_default or (unit == INCH and page.resolution[0] < FEWEST_DPI):
        return {}
    return calibration(_pixel_size(page, unit))


def _pixel_size(page: tifffile.TiffPage, unit: float = 1) -> dict[str, float]:
    return {
        axis: unit / per_unit if per_unit else 0
        for axis, per_unit in zip("XY", page.resolution, strict=True)
    }


def _imagej(tags: dict[str, Any], page: tifffile.TiffPage) -> dict[str, Any]:
    unit = tags.get("unit")
    units = {a: tags.get(f"{a.lower()}unit", unit) for a in "ZYX"} | {"T": tags.get("tunit", "s")}
    scale = {"T": tags.get("finterval", 0)}
    notes = ()
    # ImageJ keeps the 72 pixels per inch of a picture that it opened as if they were a calibration.
    is_inherited = symbol(unit) == "in" and is_screen_size(_pixel_size(page, INCH)["X"])
    if symbol(unit) and not is_inherited:
        # ImageJ itself takes "um" beside a resolution per centimetre to mean just that.
        per = MICRONS[3] if unit == "um" and page.resolutionunit == 3 else 1
        scale |= _pixel_size(page, per)
        if "spacing" in tags or symbol(unit) != "in":
            scale["Z"] = abs(tags.get("spacing", 1))
    elif plain := _plain(page):
        scale |= plain.get("scale", {})
        units |= plain.get("units", {})
        notes = plain.get("notes", ())
    if "spacing" in tags and symbol(tags.get("zunit")):
        scale["Z"] = abs(tags["spacing"])
    for axis, step in scale.items():
        if symbol(units[axis]) == "in":
            scale[axis] = step * INCH
            units[axis] = "µm"
    if "SCIFIO" in tags and "scales" in tags:
        columns = [str(tags[key]).split(",") for key in ("axes", "scales", "units")]
        for axis, step, name in zip(*columns, strict=True):
            if symbol(name) and axis in ("Z", "Y", "X", "Time"):
                scale[axis[0]] = float(step)
                units[axis[0]] = name
    origin = {}
    for axis in "ZYX":
        key = f"{axis.lower()}origin"
        if key in tags:
            origin[axis] = -tags[key] * scale.get(axis, 1)
    tables = np.reshape(tags.get("LUTs", []), (-1, 3, 256))
    return {
        "scale": scale,
        "units": units,
        "origin": origin,
        "notes": notes,
        "channels": _imagej_channels(tags),
        "colors": [color_of(*table[:, -1]) for table in tables],
    }


def _imagej_channels(tags: dict[str, Any]) -> list[str]:
    """The labels of the first planes, if they are names and not places such as "c:1/3"."""
    count = tags.get("channels", 1)
    labels = tags["Labels"][:count] if isinstance(tags.get("Labels"), list) else []
    labels = [label.partition("\n")[0] for label in labels]
    are_places = any(re.match(r"[czt]:\d", label) for label in labels)
    are_names = len(set(labels)) == count > 1 and not are_places
    return labels if are_names else []


def _metamorph(tags: dict[str, Any]) -> dict[str, Any]:
    scale = {}
    if tags.get("SpatialCalibration"):
        scale = {
            "Y": tags["YCalibration"],
            "X": tags["XCalibration"],
            "Z": abs(tags.get("ZDistance", [0])[0]),
        }
    units = dict.fromkeys(scale, tags.get("CalibrationUnits"))
    return {"scale": scale, "units": units, "channels": [tags.get("Name", "")]}


def _metaseries(tags: dict[str, Any]) -> dict[str, Any]:
    name = str(tags.get("_IllumSetting_", ""))
    channel = Channel(name=name, emission=number_in(tags.get("wavelength")))
    axes = "YX" if tags.get("spatial-calibration-state") else ""
    return {
        "scale": {axis: tags[f"spatial-calibration-{axis.lower()}"] for axis in axes},
        "units": dict.fromkeys(axes, tags.get("spatial-calibration-units")),
        **describe_channels([channel]),
    }


def _micromanager(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> dict[str, Any]:
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    names = summary.get("ChNames", [])
    if series.kind == "ndtiff":
        index = tifffile.read_ndtiff_index(f"{tiff.filehandle.dirname}/NDTiff.index")
        names = list(dict.fromkeys(axes.get("channel", "") for axes, *_ in index))
    first_plane = series.keyframe.tags.valueof("MicroManagerMetadata", {})
    side = summary.get("PixelSize_um") or first_plane.get("PixelSizeUm", 0)
    scale = {
        "Y": side,
        "X": side,
        "Z": abs(summary.get("z-step_um", 0)),
        "T": summary.get("Interval_ms", 0),
    }
    return {"scale": scale, "units": dict.fromkeys("ZYX", "µm") | {"T": "ms"}, "channels": names}


def _zeiss(tags: dict[str, Any]) -> dict[str, Any]:
    scale = {axis: tags.get(f"VoxelSize{axis}", 0) * 1e6 for axis in "ZYX"}
    channels = tags.get("ChannelColors", {})
    return in_microns(scale | {"T": tags.get("TimeIntervall", 0)}) | {
        "channels": channels.get("ColorNames", []),
        "colors": [color_of(*color[:3]) for color in channels.get("Colors", [])],
    }
