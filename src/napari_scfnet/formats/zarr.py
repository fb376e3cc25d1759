"""Read OME-Zarr 0.1 to 0.5, its plates and collections, and bare zarr arrays."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from napari_scfnet.formats import stamp
from napari_scfnet.formats.stored import UNKNOWN, Entry, Stored, color_of, entries
from napari_scfnet.lazy import Wrapped

KINDS = {"time": "T", "channel": "C"}
NAMES = {"t": "T", "time": "T", "c": "C", "channel": "C", "z": "Z", "y": "Y", "x": "X"}


def images(path: Path | str) -> list[Entry]:
    root = zarr.open(path, mode="r")
    found = [entry for node in _nodes(root) for entry in _entries(node, path)]
    if not found:
        raise ValueError(
            "this zarr group holds no image. If it is still being written, wait for that"
        )
    return found


def ome(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _nodes(node: Any) -> Iterator[Any]:
    """Every multiscale group or bare array at or below `node`, in the store's own order."""
    about = {} if isinstance(node, zarr.Array) else ome(node)
    if isinstance(node, zarr.Array) or "multiscales" in about:
        yield node
    elif "plate" in about or "well" in about:
        for member in about["plate"]["wells"] if "plate" in about else about["well"]["images"]:
            yield from _nodes(_child(node, member["path"]))
    elif "bioformats2raw.layout" in about:
        index = 0
        while (series := node.get(str(index))) is not None:
            yield from _nodes(series)
            index += 1
    else:
        for name in sorted(node.keys()):
            yield from _nodes(node[name])


def _child(group: zarr.Group, path: str) -> Any:
    if (child := group.get(path)) is None:
        raise FileNotFoundError(f"its part {group.path}/{path} is missing. Copy the store again")
    return child


def _entries(node: Any, path: Path | str) -> list[Entry]:
    files = (path, path / node.path) if isinstance(path, Path) else ()
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get(
            "_ARRAY_DIMENSIONS"
        )
        axes = _letters(names) if names else UNKNOWN * node.ndim
        stored = Stored(Wrapped(node), axes, {"files": files})
        return entries(node.path, axes, node.shape, lambda: stored) if node.ndim > 1 else []
    return [Entry(node.path, partial(_multiscale, node, files))]


def _letters(axes: list[Any]) -> str:
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in axes]
    letters = "".join(
        KINDS.get(a.get("type", "")) or NAMES.get(str(a["name"]).lower(), UNKNOWN)
        for a in described
    )
    return letters if "X" in letters and "Y" in letters else re.sub("[XY]", UNKNOWN, letters)


def _multiscale(group: zarr.Group, files: tuple[Path, ...]) -> Stored:
    about = ome(group)
    multiscale = about["multiscales"][0]
    arrays = [_child(group, dataset["path"]) for dataset in multiscale["datasets"]]
    described = multiscale.get("axes") or list("tczyx"[-arrays[0].ndim :])
    axes, ours = _letters(described), group.attrs.get(stamp.KEY)
    if isinstance(ours, dict) and "S" in ours["sizes"]:  # type: ignore[operator]
        axes = axes.replace("C", "S")
    units = {
        a: axis.get("unit")
        for a, axis in zip(axes, described, strict=True)
        if isinstance(axis, dict)
    }
    shared = multiscale.get("coordinateTransformations", [])
    first, *levels = (
        Stored(
            Wrapped(array),
            axes,
            _geometry(axes, dataset.get("coordinateTransformations", []) + shared),
        )
        for array, dataset in zip(arrays, multiscale["datasets"], strict=True)
    )
    channels = (about.get("omero") or {}).get("channels") or []
    colors = [re.fullmatch("#?([0-9a-fA-F]{6})", str(channel.get("color"))) for channel in channels]
    extras = {
        "units": units,
        "channels": [str(channel.get("label", "")) for channel in channels],
        "colors": [match and color_of(*bytes.fromhex(match[1])) for match in colors],
        "files": files,
    }
    return Stored(
        first.array,
        axes,
        first.about | extras,
        levels,
        json.dumps({stamp.KEY: ours}) if ours else None,
    )


def _geometry(axes: str, transforms: list[dict[str, Any]]) -> dict[str, Any]:
    scale: dict[str, float] = {}
    origin: dict[str, float] = {}
    for transform in transforms:
        for axis, factor in zip(axes, transform.get("scale", ()), strict=False):
            scale[axis] = scale.get(axis, 1) * factor
            if axis in origin:
                origin[axis] *= factor
        for axis, shift in zip(axes, transform.get("translation", ()), strict=False):
            origin[axis] = origin.get(axis, 0) + shift
    return {"scale": scale, "origin": origin}
