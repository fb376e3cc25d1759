"""The OME-Zarr metadata that turns staged arrays into an image."""

import json
from pathlib import Path
from typing import Any

import zarr

from napari_scfnet.core.contrast import contrast_limits
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import UNITS
from napari_scfnet.formats.output.staging import planar_axes
from napari_scfnet.formats.stamp import stamp
from napari_scfnet.formats.stored import color_bytes

TYPES = {"T": "time", "C": "channel", "S": "channel"}
RGBA = {"Red": (1, 0, 0), "Green": (0, 1, 0), "Blue": (0, 0, 1), "Alpha": (1, 1, 1)}


def check(stack: Stack) -> None:
    """Zarr holds every Stack."""


def write(stack: Stack, folder: Path, progress: Progress) -> None:
    """Describe the arrays in `folder`: in version 0.5 for zarr format 3, and 0.4 for format 2."""
    zarr_format = zarr.open_array(folder / "0", mode="r").metadata.zarr_format
    axes = planar_axes(stack)
    levels = (stack, *stack.levels)
    multiscale = {
        "name": stack.name,
        "type": "mean",
        "axes": [_axis(stack, axis) for axis in axes],
        "datasets": [_dataset(level, number, axes) for number, level in enumerate(levels)],
    }
    omero = {"channels": _channels(stack)}
    attributes: dict[str, Any] = {
        "ome": {"version": "0.5", "multiscales": [multiscale], "omero": omero}
    }
    if zarr_format == 2:
        attributes = {"multiscales": [multiscale | {"version": "0.4"}], "omero": omero}
    group = zarr.open_group(folder, mode="a", zarr_format=zarr_format)
    group.attrs.put(attributes | json.loads(stamp(stack)))


def _axis(stack: Stack, axis: str) -> dict[str, str]:
    described = {"name": axis.replace("S", "C").lower(), "type": TYPES.get(axis, "space")}
    if axis in stack.units:
        described["unit"] = UNITS[stack.units[axis]].name
    return described


def _dataset(level: Stack, number: int, axes: str) -> dict[str, Any]:
    scale = [level.scale.get(axis, 1.0) for axis in axes]
    translation = [level.origin.get(axis, 0.0) for axis in axes]
    return {
        "path": str(number),
        "coordinateTransformations": [
            {"type": "scale", "scale": scale},
            {"type": "translation", "translation": translation},
        ],
    }


def _channels(stack: Stack) -> list[dict[str, Any]]:
    low, high = contrast_limits(stack)
    window = {"min": low, "max": high, "start": low, "end": high}
    count = stack.sizes.get("S", stack.sizes.get("C", 1))
    names = stack.channels or [""] * count
    colors = stack.colors or [None] * count
    if "S" in stack.axes:
        names = list(RGBA)
        colors = list(RGBA.values())
    return [
        {"label": name, "color": color_bytes(color).hex().upper(), "window": window, "active": True}
        for name, color in zip(names[:count], colors, strict=False)
    ]
