"""An image as a file stores it, and its way to a Stack. Every reader speaks these terms."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from napari_scfnet.core.axes import ORDER, SPACE
from napari_scfnet.core.lazy import Lazy, Selection
from napari_scfnet.core.stack import Color, Stack
from napari_scfnet.formats import stamp

UNKNOWN = "?"
FEW_CHANNELS = 6
MAX_IMAGES = 10**6
# Bio-Formats' names for the pictures that a slide scanner takes beside the scan
SIDE_PICTURE = re.compile(r"(label|macro|thumbnail|overview|preview) image", re.IGNORECASE)
PRIMARIES: dict[str, Color] = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "cyan": (0, 1, 1),
    "magenta": (1, 0, 1),
    "yellow": (1, 1, 0),
}


@dataclass(frozen=True)
class Stored:
    """`axes` holds letters of TCZYXS, or UNKNOWN; `about` holds keywords of Stack.

    A level without a scale of its own covers the same field as the image.
    """

    array: Lazy
    axes: str
    about: dict[str, Any] = field(default_factory=dict)
    levels: Sequence["Stored"] = ()
    stamp: str | None = None

    def noting(self, *notes: str) -> "Stored":
        return replace(self, about=self.about | {"notes": (*self.about.get("notes", ()), *notes)})

    def without(self, picks: Mapping[int, int]) -> "Stored":
        """The part at one index of each of some axes, given by position."""
        chosen = [picks.get(axis, range(n)) for axis, n in enumerate(self.array.shape)]
        kept = [axis for axis in range(len(self.axes)) if axis not in picks]
        return replace(
            self,
            array=Selection(self.array, chosen, kept),
            axes="".join(self.axes[axis] for axis in kept),
            levels=[level.without(picks) for level in self.levels],
        )


@dataclass(frozen=True)
class Entry:
    """One of the images in a file."""

    name: str
    load: Callable[[], Stored]


def entries(name: str, axes: str, shape: Sequence[int], load: Callable[[], Stored]) -> list[Entry]:
    """One entry for each index along axes such as stage position, which a Stack cannot hold."""
    extra = {axis: shape[axis] for axis, letter in enumerate(axes) if letter not in ORDER + UNKNOWN}
    if math.prod(extra.values()) > MAX_IMAGES:
        raise ValueError(f"it claims more than the limit of {MAX_IMAGES:,} images")
    places = list(itertools.product(*map(range, extra.values())))
    load = cache(load)

    def part(place: tuple[int, ...]) -> Stored:
        return load().without(dict(zip(extra, place, strict=True)))

    return [
        Entry(f"{name} #{index}" if len(places) > 1 else name, partial(part, place))
        for index, place in enumerate(places)
    ]


def noting_left_out(found: list[Entry], left_out: Sequence[str]) -> list[Entry]:
    """The entries, each with a note that names what else their file holds."""
    if not left_out:
        return found
    counts = Counter(left_out)
    listed = ", ".join(name if n == 1 else f"{name} ({n} times)" for name, n in counts.items())
    if not found:
        raise ValueError(f"it holds nothing that can be fused, only: {listed}")

    def load(entry: Entry) -> Stored:
        return entry.load().noting(f"Left out: {listed}.")

    return [replace(entry, load=partial(load, entry)) for entry in found]


def to_stack(stored: Stored, given: str | None) -> Stack:
    """Name the axes as `given`, else as the file does, else by a guess that is noted."""
    axes = (given or stored.axes).upper()
    notes = stored.about.get("notes", ())
    shape = stored.array.shape
    if not given and UNKNOWN in axes:
        axes = _guess_axes(axes, stored.array)
        notes += (f"The file does not say what its axes are; assumed {axes} for {shape}.",)
    if len(axes) != len(stored.axes):
        raise ValueError(
            f"The axes {axes!r} do not fit: the file stores {stored.axes} {shape}. "
            "Give one letter for each of these, in their order."
        )
    stack = replace(_build(stored, axes), notes=notes)
    stamped = None
    if axes == stored.axes and (content := stamp.parse(stored.stamp)):
        stack = stamp.with_meaning(stack, content)
        stamped = stamp.with_geometry(stack, content)
    stack = stamped or stack

    levels = []
    for stored_level in stored.levels:
        stated = _build(stored_level, axes)
        level = stack.level(stated.array, _shrink_factors(stack, stated))
        # A stamp knows more than the format can state of a level, such as its orientation.
        if stated.scale and stamped is None:
            level = replace(level, scale=stated.scale, origin=stated.origin or level.origin)
        levels.append(level)
    return replace(stack, levels=tuple(levels))


def _build(stored: Stored, axes: str) -> Stack:
    """A Stack without the metadata of axes that were renamed."""
    renamed: set[str] = set()
    for old, new in zip(stored.axes, axes, strict=True):
        if old != new and UNKNOWN not in (old, new):
            renamed |= {old, new}
    about = dict(stored.about)
    for key in ("scale", "units", "origin"):
        by_axis = about.get(key, {})
        about[key] = {axis: value for axis, value in by_axis.items() if axis not in renamed}
    if "Z" not in axes and "orientation" not in about:  # a step left over from an axis that is gone
        about["scale"].pop("Z", None)
    channel_count = stored.array.shape[axes.index("C")] if "C" in axes else 1
    for key in ("channels", "colors", "kinds", "wavelengths"):
        if len(about.get(key, ())) != channel_count:
            about[key] = []
    return Stack(stored.array, axes, **about)


def _shrink_factors(stack: Stack, level: Stack) -> dict[str, float]:
    factors = {}
    for axis, size in level.sizes.items():
        if axis in SPACE:
            exact = stack.sizes[axis] / size
            # A side that was rounded up or down still shrank by a whole factor.
            is_whole = abs(stack.sizes[axis] / round(exact) - size) < 1
            factors[axis] = round(exact) if is_whole else exact
    return factors


def _guess_axes(axes: str, array: Lazy) -> str:
    letters = list(axes)
    shape = array.shape
    if "X" not in axes:
        last_axes = _guess_last_axes(array)
        letters[-len(last_axes) :] = last_axes
    unknown = [axis for axis, letter in enumerate(letters) if letter == UNKNOWN]
    free = [letter for letter in "TZ" if letter not in letters]
    lengths = {axis: shape[axis] if shape[axis] > 1 else FEW_CHANNELS for axis in unknown}
    shortest = min(lengths, key=lengths.__getitem__, default=0)
    looks_like_channels = len(unknown) > 1 and shape[shortest] <= FEW_CHANNELS
    if "C" not in letters and (len(unknown) > len(free) or looks_like_channels):
        letters[shortest] = "C"
        unknown.remove(shortest)
    for axis, letter in zip(reversed(unknown), reversed(free), strict=False):
        letters[axis] = letter
    return "".join(letters)


def _guess_last_axes(array: Lazy) -> str:
    if array.ndim <= 2:
        return "YX"
    if array.shape[-1] in (3, 4) and array.dtype == "uint8":
        return "YXS"
    ends_in_channels = array.shape[-1] <= FEW_CHANNELS < min(array.shape[-3:-1])
    return "YXC" if ends_in_channels else "YX"


def color_of(red: float, green: float, blue: float) -> Color:
    """A colour from components in 0..255."""
    return float(red) / 255, float(green) / 255, float(blue) / 255


def color_bytes(color: Color | None) -> bytes:
    """RGB in 0..255; white for None."""
    return bytes(round(255 * part) for part in color or (1, 1, 1))
