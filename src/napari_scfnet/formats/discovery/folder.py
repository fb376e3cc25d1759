"""Read files that are the planes or channels of an image."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.lazy import Lazy, Pieces
from napari_scfnet.formats.discovery.groups import Group, natural
from napari_scfnet.formats.discovery.words import names_dyes
from napari_scfnet.formats.stored import Stored

OPEN_FILES = 64
STEP_UNITS = {"Z": "µm", "T": "s"}

Opener = Callable[[Path], Stored]


def join(found: Group, load: Opener) -> Stored:
    if found.flaw:
        raise FileNotFoundError(found.flaw)
    spans = {axis: found.span(axis) for axis in found.axes}
    paths = _in_order(found, spans)
    load = lru_cache(OPEN_FILES)(load)
    firsts = {label: files[0] for label, files in found.by_channel().items()}
    first = load(paths[0])
    if not found.axes:
        return _with_facts(first, found, first.about)
    if clash := set(found.axes) & set(first.axes):
        raise ValueError(
            f"its files have a {clash.pop()} axis of their own, so they are separate images. "
            "Open one, or use a batch"
        )

    def check_alike(path: Path, other: Path, *keys: str) -> None:
        if _traits(load(path), keys) != _traits(load(other), keys):
            raise ValueError(
                f"{path.name} and {other.name} differ in size, type or geometry. "
                "Give such files as separate inputs"
            )

    first_of = {path: firsts[found.label(place, "C")] for place, path in found.files.items()}

    def piece(index: int) -> Lazy:
        path = paths[index]
        check_alike(path, first_of[path], "dtype", "scale")
        return load(path).array

    about = dict(first.about)
    about["files"] = tuple(dict.fromkeys(paths))
    if "C" in found.axes:
        for path in firsts.values():
            check_alike(path, paths[0], "scale", "orientation", "inverted")
        about |= _of_channels({label: load(path).about for label, path in firsts.items()})
    dtype = np.result_type(*(load(path).array.dtype for path in firsts.values()))
    shape = (*map(len, spans.values()), *first.array.shape)
    array = Pieces(shape, dtype, len(spans), piece)
    return _with_facts(Stored(array, found.axes + first.axes), found, about)


def _in_order(found: Group, spans: dict[str, list[str]]) -> list[Path]:
    """The file of each place. A channel with one label along an axis has it at every place."""
    own = {c: {axis: found.labels(axis, c) for axis in found.axes} for c in found.labels("C")}
    paths = []
    for place in itertools.product(*spans.values()):
        labels = own[found.label(place, "C")]
        stored = [
            labels[axis][0] if len(labels[axis]) == 1 else label
            for axis, label in zip(found.axes, place, strict=True)
        ]
        paths.append(found.files[tuple(stored)])
    return paths


def _of_channels(about_by_label: dict[str, dict[str, Any]]) -> dict[str, Any]:
    about: dict[str, Any] = {"channels": _channel_names(about_by_label)}
    each = about_by_label.values()
    for key in ("colors", "kinds", "wavelengths"):
        about[key] = [next(iter(own.get(key, ())), None) for own in each]
    if len(set(about["colors"])) == 1:  # a program's default, which tells no channel from another
        about["colors"] = []
    about["notes"] = tuple(dict.fromkeys(note for own in each for note in own.get("notes", ())))
    return about


def _channel_names(about_by_label: dict[str, dict[str, Any]]) -> list[str]:
    """The names inside the files if they differ, else the labels in the files' names."""
    names = ["".join(about.get("channels", ())) for about in about_by_label.values()]
    if len(set(names)) == len(names) and all(names):
        return names
    without_numbers = {tuple(natural(label)[::2]) for label in about_by_label}
    # A mere number, as in Channel_0, is no name.
    if len(without_numbers) == 1 and not names_dyes(list(about_by_label)):
        return []
    return list(about_by_label)


def _with_facts(stored: Stored, found: Group, about: dict[str, Any]) -> Stored:
    """Add the group's notes, and what a plate's index says, which beats the files' own tags."""
    about = dict(about)
    assumed = [
        f"The files' names do not say what their numbers are; assumed {axis}."
        for axis in found.assumed
    ]
    about["notes"] = (*about.get("notes", ()), *assumed, *found.notes)
    scale = {axis: step for axis, step in found.steps.items() if axis in found.axes}
    units = {axis: STEP_UNITS[axis] for axis in scale}
    facts = [found.facts[label] for label in found.labels("C") if label in found.facts]
    if facts:
        about["channels"] = [channel.name for channel in facts]
        about["kinds"] = [channel.kind for channel in facts]
        about["wavelengths"] = [channel.wavelength for channel in facts]
        if len({channel.pixel for channel in facts}) > 1:
            raise ValueError("its channels differ in pixel size. Give them as separate inputs")
        if facts[0].pixel:
            scale |= dict(zip("YX", facts[0].pixel, strict=True))
            units |= dict.fromkeys("YX", "µm")
    about["scale"] = about.get("scale", {}) | scale
    about["units"] = about.get("units", {}) | units
    return replace(stored, about=about)


def _traits(stored: Stored, keys: tuple[str, ...]) -> list[object]:
    about = stored.about | {"dtype": stored.array.dtype}
    return [stored.array.shape, *(repr(about.get(key)) for key in keys)]
