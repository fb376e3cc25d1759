"""Read OME-Zarr 0.1 to 0.6, its plates and collections, and bare zarr arrays."""

import itertools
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
from napari_scfnet.formats.stored import (
    SIDE_PICTURE,
    UNKNOWN,
    Entry,
    Stored,
    color_of,
    entries,
    noting_left_out,
)
from napari_scfnet.formats.zarr.transforms import placement, system_of

KINDS = {"time": "T", "channel": "C"}
VERSIONS = re.compile(r"0\.[1-6](?!\d)")  # with their drafts, such as 0.6.dev2


def images(path: Path | str) -> list[Entry]:
    if isinstance(path, Path):
        root = zarr.open(path, mode="r")
    else:
        from napari_scfnet.formats.zarr.remote import open_url

        root = open_url(path)
    left_out: list[str] = []
    if found := list(_entries(root, path, left_out)):
        return noting_left_out(found, left_out)
    raise ValueError("this zarr group holds no image. If it is still being written, wait for that")


def ome(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _entries(node: Any, path: Path | str, left_out: list[str]) -> Iterator[Entry]:
    """Every multiscale group or bare array at or below `node`, in the store's own order."""
    files = (path, path / node.path) if isinstance(path, Path) else ()
    if isinstance(node, zarr.Array):
        yield from _bare(node, files)
        return
    about = ome(node)
    if "ome" in node.attrs:
        _check_version(about)
    if "multiscales" in about:
        name = str(about["multiscales"][0].get("name"))
        if node.path and SIDE_PICTURE.fullmatch(name):
            left_out.append(name)
        else:
            yield Entry(node.path, partial(_multiscale, node, files))
        return
    for member in _members(node, about):
        if (child := node.get(member)) is not None:
            yield from _entries(child, path, left_out)
        else:  # it fails when it is read, and the others keep their numbers
            yield Entry(f"{node.path}/{member}".lstrip("/"), partial(_child, node, member))


def _members(group: zarr.Group, about: dict[str, Any]) -> list[str]:
    """The paths of a group's parts. Some programs write a path such as "0" as a number."""
    if "plate" in about:
        return [str(well["path"]) for well in about["plate"]["wells"]]
    if "well" in about:
        return [str(image["path"]) for image in about["well"]["images"]]
    if "bioformats2raw.layout" not in about:
        return sorted(group.keys())
    index = group.get("OME")
    if isinstance(index, zarr.Group) and (series := ome(index).get("series")):
        return [str(name) for name in series]
    return list(itertools.takewhile(group.__contains__, map(str, itertools.count())))


def _check_version(about: dict[str, Any]) -> None:
    version = about.get("version")
    if version and not VERSIONS.match(str(version)):
        raise ValueError(
            f"it is OME-Zarr {version}, and only 0.1 to 0.6 can be read. "
            "Update napari-scfnet, or save it as 0.5"
        )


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
    _check_version(multiscale)
    arrays = [_child(group, str(dataset["path"])) for dataset in multiscale["datasets"]]
    described, shared = system_of(multiscale)
    described = described or list("tczyx"[-arrays[0].ndim :])
    if len(described) != arrays[0].ndim:
        raise ValueError(f"it names {len(described)} axes for an array of {arrays[0].ndim}")
    axes = _letters(described)
    ours = group.attrs.get(stamp.KEY)
    if isinstance(ours, dict) and "S" in ours["sizes"]:  # type: ignore[operator]
        axes = axes.replace("C", "S")
    units = {
        a: axis.get("unit")
        for a, axis in zip(axes, described, strict=True)
        if isinstance(axis, dict)
    }
    levels = []
    for array, dataset in zip(arrays, multiscale["datasets"], strict=True):
        transforms = (dataset.get("coordinateTransformations") or []) + shared
        levels.append(Stored(Wrapped(array), axes, placement(axes, transforms)))
    full_size, *smaller = levels
    channels = (about.get("omero") or {}).get("channels") or []
    extras = {
        "units": units,
        "channels": [str(channel.get("label", "")) for channel in channels],
        "colors": [_color(channel.get("color")) for channel in channels],
        "files": files,
        "notes": _left_out(group, about),
    }
    text = json.dumps({stamp.KEY: ours}) if ours else None
    return Stored(full_size.array, axes, full_size.about | extras, smaller, text)


def _left_out(group: zarr.Group, about: dict[str, Any]) -> tuple[str, ...]:
    """A note on what else belongs to an image."""
    names = [f"the pyramid {other.get('name', '')!r}" for other in about["multiscales"][1:]]
    if isinstance(labels := group.get("labels"), zarr.Group):
        names += [f"labels/{name}" for name in ome(labels).get("labels", [])]
    return (f"Left out: {', '.join(names)}.",) if names else ()


def _color(code: object) -> Color | None:
    match = re.fullmatch("#?([0-9a-fA-F]{6})", str(code))
    return color_of(*bytes.fromhex(match[1])) if match else None
