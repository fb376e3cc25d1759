"""Read a folder whose files are the planes or channels of an image."""

import itertools
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from napari_scfnet.formats.naming import Group, group, natural
from napari_scfnet.formats.stored import Entry, Stored
from napari_scfnet.lazy import Lazy, Pieces

OPEN_FILES = 64

Opener = Callable[[Path], Stored]


def images(paths: list[Path], load: Opener) -> list[Entry]:
    return [
        Entry(name, partial(_join, found, load))
        for name, found in group(paths, apart=False).items()
    ]


def _join(found: Group, load: Opener) -> Stored:
    labels = [sorted(set(column), key=natural) for column in zip(*found.files, strict=True)]
    paths = []
    for place in itertools.product(*labels):
        if place not in found.files:
            where = ", ".join(
                f"{axis} {label}" for axis, label in zip(found.axes, place, strict=True)
            )
            raise FileNotFoundError(
                f"the file for {where} is missing. Put it back, or move the odd ones out"
            )
        paths.append(found.files[place])
    load = lru_cache(OPEN_FILES)(load)
    first = load(paths[0])
    if clash := set(found.axes) & set(first.axes):
        raise ValueError(
            f"its files have a {clash.pop()} axis of their own, so they are separate images. "
            "Open one, or use a batch"
        )

    def piece(index: int) -> Lazy:
        array = load(paths[index]).array
        if (array.shape, array.dtype) != (first.array.shape, first.array.dtype):
            raise ValueError(
                f"{paths[index].name} is {array.shape} {array.dtype} but {paths[0].name} is "
                f"{first.array.shape} {first.array.dtype}. Give such files as separate inputs"
            )
        return array

    about = first.about | {"files": tuple(paths), "notes": tuple(_notes(found, labels))}
    if "C" in found.axes:
        names = labels[found.axes.index("C")]
        about |= {"channels": [name for name in names if isinstance(name, str)], "colors": []}
    array = Pieces((*map(len, labels), *first.array.shape), first.array.dtype, len(labels), piece)
    return Stored(array, found.axes + first.axes, about)


def _notes(found: Group, labels: list[list[int | str]]) -> list[str]:
    notes = []
    for axis, column in zip(found.axes, labels, strict=True):
        if axis == "C":
            continue
        if isinstance(column[0], str):
            notes.append(f"The files' names do not say what their numbers are; assumed {axis}.")
        numbers = [[n for n in natural(label) if isinstance(n, int)] for label in column]
        counters = [c for c in zip(*numbers, strict=True) if len(set(c)) > 1]
        steps = (
            {b - a: (a, b) for a, b in itertools.pairwise(counters[0])}
            if len(counters) == 1
            else {}
        )
        if len(steps) > 1 and min(steps) == 1:
            raise FileNotFoundError(
                "the {} numbers jump from {} to {}, so a file is missing".format(
                    axis, *steps[max(steps)]
                )
            )
    return notes
