"""Calibration and channel names in TIFF files that are not OME."""

import re
from typing import Any

import numpy as np
import tifffile

from napari_scfnet.core.units import symbol
from napari_scfnet.formats.stored import color_of
from napari_scfnet.formats.tiff import slides

PRINT_SIZE = 20.0  # µm; a larger pixel in the resolution tags is a printer's, such as 72 or 600 dpi
MICRONS = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}  # per resolution unit


def describe(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> dict[str, Any]:
    """Keywords of Stack, from the most specific metadata that the file has."""
    if tiff.is_stk:
        return _metamorph(tiff.stk_metadata or {})
    if tiff.is_micromanager and series.kind in ("ndtiff", "mmstack"):
        return _micromanager(tiff, series)
    if tiff.is_lsm:
        return _zeiss(tiff.lsm_metadata or {})
    if tiff.is_metaseries:
        return _metaseries((tiff.metaseries_metadata or {}).get("PlaneInfo", {}))
    if tiff.is_imagej:
        return _imagej(tiff.imagej_metadata or {}, series.keyframe)
    plain = _plain(series.keyframe, MICRONS.get(series.keyframe.resolutionunit, 0))
    if tiff.is_qpi:
        return plain | slides.qptiff_channels(series)
    return plain


def _plain(page: tifffile.TiffPage, unit: float) -> dict[str, Any]:
    """What the resolution tags say, counted in `unit` micrometres."""
    scale = _pixel_size(page, unit)
    return _in_microns(scale) if all(0 < step < PRINT_SIZE for step in scale.values()) else {}


def _in_microns(scale: dict[str, float]) -> dict[str, Any]:
    return {"scale": scale, "units": {axis: "s" if axis == "T" else "µm" for axis in scale}}


def _pixel_size(page: tifffile.TiffPage, unit: float = 1) -> dict[str, float]:
    return {
        axis: unit / per_unit if per_unit else 0
        for axis, per_unit in zip("XY", page.resolution, strict=True)
    }


def _imagej(tags: dict[str, Any], page: tifffile.TiffPage) -> dict[str, Any]:
    unit = tags.get("unit")
    units = {a: tags.get(f"{a.lower()}unit", unit) for a in "ZYX"} | {"T": tags.get("tunit", "s")}
    scale = {"T": tags.get("finterval", 0)}
    if symbol(unit):
        # ImageJ itself takes "um" beside a resolution per centimetre to mean just that.
        per = MICRONS[3] if unit == "um" and page.resolutionunit == 3 else 1
        scale |= _pixel_size(page, per) | {"Z": abs(tags.get("spacing", 1))}
    elif plain := _plain(page, MICRONS.get(2 if unit == "inch" else page.resolutionunit, 0)):
        scale |= plain["scale"]
        units |= plain["units"]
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
    axes = "YX" if tags.get("spatial-calibration-state") else ""
    return {
        "scale": {axis: tags[f"spatial-calibration-{axis.lower()}"] for axis in axes},
        "units": dict.fromkeys(axes, tags.get("spatial-calibration-units")),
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
    return _in_microns(scale | {"T": tags.get("TimeIntervall", 0)}) | {
        "channels": channels.get("ColorNames", []),
        "colors": [color_of(*color[:3]) for color in channels.get("Colors", [])],
    }
