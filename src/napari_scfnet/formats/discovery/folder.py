"""Read a folder whose files are the planes or channels of an image."""

import itertools
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from napari_scfnet.core.lazy import Lazy, Pieces
from napari_scfnet.formats.discovery.naming import Group, group, natural
from napari_scfnet.formats.stored import Entry, Stored

OPEN_FILES = 64

Opener = Callable[[Path], Stored]


def images(paths: list[Path], load: Opener) -> list[Entry]:
    return [Entry(name, partial(_join, found, load)) for name, found in group(paths, apart=False)]


def _join(found: Group, load: Opener) -> Stored:
    labels = [sorted(set(column), key=natural) for column in zip(*found.files, strict=True)]
    _check_complete(found, labels)
    paths = [found.files[place] for place in itertools.product(*labels)]
    load = lru_cache(OPEN_FILES)(load)
    first = load(paths[0])
    if clash := set(found.axes) & set(first.axes):
        raise ValueError(
            f"its files have a {clash.pop()} axis of their own, so they are separate images. "
            "Open one, or use a batch"
        )

    def load_matching(path: Path, *keys: str) -> Stored:
        stored = load(path)
        if _traits(stored, keys) != _traits(first, keys):
            raise ValueError(
                f"{path.name} and {paths[0].name} differ in size, type or geometry. "
                "Give such files as separate inputs"
            )
        return stored

    def piece(index: int) -> Lazy:
        return load_matching(paths[index], "scale").array

    notes = [
        f"The files' names do not say what their numbers are; assumed {a}." for a in found.assumed
    ]
    about = dict(first.about)
    about["files"] = tuple(paths)
    about["notes"] = (*first.about.get("notes", ()), *notes)
    if "C" in found.axes:
        channels = {
            label: load_matching(files[0], "scale", "orientation").about
            for label, files in found.by_channel().items()
        }
        about["channels"] = _channel_names(channels)
        about["colors"] = []
    shape = (*map(len, labels), *first.array.shape)
    array = Pieces(shape, first.array.dtype, len(labels), piece)
    return Stored(array, found.axes + first.axes, about)


def _channel_names(about_by_label: dict[str, dict[str, Any]]) -> list[str]:
    """The names inside the files if they differ, else the labels in the files' names."""
    names = ["".join(about.get("channels", ())) for about in about_by_label.values()]
    if len(set(names)) == len(names):
        return names
    without_numbers = {tuple(natural(label)[::2]) for label in about_by_label}
    if len(without_numbers) == 1:  # a mere number, as in Channel_0, is no name
        return []
    return list(about_by_label)


def _traits(stored: Stored, keys: tuple[str, ...]) -> list[object]:
    return [
        f"{stored.array.shape} {stored.array.dtype}",
        *(repr(stored.about.get(key)) for key in keys),
    ]


def _check_complete(found: Group, labels: list[list[str]]) -> None:
    for place in itertools.product(*labels):
        if place not in found.files:
            raise FileNotFoundError(
                f"the file for {', '.join(place)} is missing. Put it back, or move the odd ones out"
            )
    for axis, column in zip(found.axes, labels, strict=True):
        numbers = [part for label in column for part in natural(label) if isinstance(part, int)]
        if len(numbers) > len(column):  # dates
            continue
        steps = {after - before: (before, after) for before, after in itertools.pairwise(numbers)}
        # Uneven numbers along T may be the times themselves.
        if len(steps) > 1 and (axis == "Z" or (axis == "T" and min(steps) == 1)):
            before, after = steps[max(steps)]
            raise FileNotFoundError(
                f"the {axis} numbers jump from {before} to {after}, so a file is missing"
            )
