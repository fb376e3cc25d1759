"""Read OME-Zarr 0.1 to 0.5, its plates and collections, and bare zarr arrays."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from napari_scfnet.core.axes import letter_of
from napari_scfnet.core.lazy import Wrapped
from napari_scfnet.core.stack import Color
from napari_scfnet.formats import stamp
from napari_scfnet.formats.stored import UNKNOWN, Entry, Stored, color_of, entries

KINDS = {"time": "T", "channel": "C"}


def images(path: Path | str) -> list[Entry]:
    if found := list(_entries(zarr.open(path, mode="r"), path)):
        return found
    raise ValueError("this zarr group holds no image. If it is still being written, wait for that")


def ome(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _entries(node: Any, path: Path | str) -> Iterator[Entry]:
    """Every multiscale group or bare array at or below `node`, in the store's own order."""
    about = {} if isinstance(node, zarr.Array) else ome(node)
    files = (path, path / node.path) if isinstance(path, Path) else ()
    if isinstance(node, zarr.Array):
        yield from _bare(node, files)
    elif "multiscales" in about:
        yield Entry(node.path, partial(_multiscale, node, files))
    elif "plate" in about or "well" in about:
        for member in about["plate"]["wells"] if "plate" in about else about["well"]["images"]:
            if (child := node.get(member["path"])) is not None:
                yield from _entries(child, path)
            else:  # it fails when it is read, and the others keep their numbers
                name = f"{node.path}/{member['path']}".lstrip("/")
                yield Entry(name, partial(_child, node, member["path"]))
    elif "bioformats2raw.layout" in about:
        index = 0
        while (series := node.get(str(index))) is not None:
            yield from _entries(series, path)
            index += 1
    else:
        for name in sorted(node.keys()):
            yield from _entries(node[name], path)


def _child(group: zarr.Group, path: str) -> Any:
    if (child := group.get(path)) is None:
        raise FileNotFoundError(f"its part {group.path}/{path} is missing. Copy the store again")
    return child


def _bare(array: zarr.Array, files: tuple[Path, ...]) -> list[Entry]:
    names: Any = getattr(array.metadata, "dimension_names", None)
    names = names or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = _letters(names) if names else UNKNOWN * array.ndim
    stored = Stored(Wrapped(array), axes, {"files": files})
    return entries(array.path, axes, array.shape, lambda: stored) if array.ndim > 1 else []


def _letters(axes: list[Any]) -> str:
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in axes]
    letters = [KINDS.get(a.get("type", "")) or letter_of(a["name"]) or UNKNOWN for a in described]
    space = [index for index, axis in enumerate(described) if axis.get("type") == "space"]
    if all(letters[index] == UNKNOWN for index in space):  # named freely, they go by their order
        for index, letter in zip(reversed(space), "XYZ", strict=False):
            letters[index] = letter
    text = "".join(letters)
    return text if "X" in text and "Y" in text else re.sub("[XY]", UNKNOWN, text)


def _multiscale(group: zarr.Group, files: tuple[Path, ...]) -> Stored:
    about = ome(group)
    multiscale = about["multiscales"][0]
    arrays = [_child(group, dataset["path"]) for dataset in multiscale["datasets"]]
    described = multiscale.get("axes") or list("tczyx"[-arrays[0].ndim :])
    axes = _letters(described)
    ours = group.attrs.get(stamp.KEY)
    if isinstance(ours, dict) and "S" in ours["sizes"]:  # type: ignore[operator]
        axes = axes.replace("C", "S")
    units = {
        a: axis.get("unit")
        for a, axis in zip(axes, described, strict=True)
        if isinstance(axis, dict)
    }
    shared = multiscale.get("coordinateTransformations", [])
    levels = []
    for array, dataset in zip(arrays, multiscale["datasets"], strict=True):
        transforms = dataset.get("coordinateTransformations", []) + shared
        levels.append(Stored(Wrapped(array), axes, _geometry(axes, transforms)))
    full_size, *smaller = levels
    channels = (about.get("omero") or {}).get("channels") or []
    extras = {
        "units": units,
        "channels": [str(channel.get("label", "")) for channel in channels],
        "colors": [_color(channel.get("color")) for channel in channels],
        "files": files,
    }
    text = json.dumps({stamp.KEY: ours}) if ours else None
    return Stored(full_size.array, axes, full_size.about | extras, smaller, text)


def _color(code: object) -> Color | None:
    match = re.fullmatch("#?([0-9a-fA-F]{6})", str(code))
    return color_of(*bytes.fromhex(match[1])) if match else None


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
