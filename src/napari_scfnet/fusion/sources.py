"""From what the caller passes to a list of named, one-channel Stacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_scfnet.core.axes import labelled_axes
from napari_scfnet.core.errors import TooFewSourcesError
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import PER_SOURCE, Range, Settings

MAX_SOURCES = 16

Sources = Stack | Sequence[Any]
Choice = str | int
"""A source's name or its index."""


def split(sources: Sources) -> list[Stack]:
    """One Stack for each channel of each input, under a name of its own."""
    if isinstance(sources, Stack):
        sources = [sources]
    if not isinstance(sources, list | tuple):
        raise ValueError(
            "Give a list of arrays or Stacks, or one Stack with a C axis, "
            "such as Stack(array, axes='CYX') or read(path)."
        )
    stacks = [channel for source in sources for channel in _channels(_as_stack(source))]
    names = [stack.name or f"source {index}" for index, stack in enumerate(stacks)]
    named = []
    for index, name in enumerate(names):
        unique = name if names.count(name) == 1 else f"{name} ({index})"
        named.append(replace(stacks[index], name=unique))
    return named


def choose(stacks: list[Stack], channels: Sequence[Choice] | None) -> list[Stack]:
    """The stacks that `channels` names, in its order; there must be enough, and not too many."""
    if channels is not None:
        names = [stack.name for stack in stacks]
        stacks = [stacks[find(channel, names)] for channel in channels]
    if len(stacks) < 2:
        found = "".join(f": {stack.name}, {stack.size_text}" for stack in stacks)
        raise TooFewSourcesError(
            f"Fusion needs at least 2 sources, and there is {len(stacks)}{found}."
        )
    if len(stacks) > MAX_SOURCES:
        raise ValueError(f"There are {len(stacks)} sources; choose at most {MAX_SOURCES} channels.")
    return stacks


def find(choice: Choice, names: Sequence[str]) -> int:
    """The index of a source given by name, or else by index."""
    if isinstance(choice, str):
        for spell in (str, _plainly):
            spelt = [spell(name) for name in names]
            if spelt.count(spell(choice)) == 1:
                return spelt.index(spell(choice))
    is_number = str(choice).removeprefix("-").isdecimal()
    if is_number and -len(names) <= int(choice) < len(names):
        return int(choice) % len(names)
    listed = ", ".join(f"{index} {name!r}" for index, name in enumerate(names))
    raise ValueError(f"There is no source {choice!r}. The sources are {listed}.")


def own_names(stacks: Sequence[Stack]) -> list[str]:
    """The names of split sources, if each is a channel's own and not a file's or a number."""
    names = [stack.name for stack in stacks]
    return names if all(stack.channels == [stack.name] for stack in stacks) else []


def counts_by_position(settings: Settings) -> bool:
    """Whether the settings would mean something else for the sources in another order."""
    choices = [*(settings.channels or ()), *settings.invert, settings.base]
    has_lists = any(isinstance(getattr(settings, name), list) for name in PER_SOURCE)
    if settings.channels is not None:
        return any(map(_is_index, settings.channels))
    return has_lists or any(map(_is_index, choices))


def by_name(settings: Settings, sources: Sources) -> Settings:
    """Settings that mean the same for these channels in any order, and fit no other channels."""
    chosen = choose(split(sources), settings.channels)
    names = own_names(chosen)
    return settings.changed(channels=names) if names and counts_by_position(settings) else settings


def with_channels(settings: Settings, channels: Sequence[Choice]) -> Settings:
    """Settings for another choice of channels, of which each keeps what was set for it."""
    before = [_plainly(str(choice)) for choice in settings.channels or ()]
    after = [_plainly(str(choice)) for choice in channels]
    if not before or before == after:
        return settings.changed(channels=channels)
    is_comparable = len(set(map(_is_index, [*before, *after]))) == 1
    if not is_comparable and counts_by_position(settings.changed(channels=None)):
        raise ValueError(
            f"The settings are for the channels {', '.join(map(str, settings.channels or ()))}. "
            "Choose channels in the same way, by name or by index, so that each keeps its own."
        )

    def moved(choice: Choice | None) -> Choice | None:
        if choice is None:
            return None
        name = before[find(choice, before)] if _is_index(choice) else _plainly(str(choice))
        if name in after:
            return after.index(name)
        return None if name in before else choice

    changes: dict[str, Any] = {"channels": channels, "base": moved(settings.base)}
    changes["invert"] = [choice for choice in map(moved, settings.invert) if choice is not None]
    for name in PER_SOURCE:
        values = getattr(settings, name)
        if isinstance(values, list):
            by_channel = dict(zip(before, each(values, len(before), name), strict=True))
            changes[name] = [by_channel.get(channel) for channel in after]
    return settings.changed(**changes)


def _is_index(choice: Choice | None) -> bool:
    """A larger number, such as 488, is a channel's name."""
    if not isinstance(choice, str):
        return choice is not None
    return choice.removeprefix("-").isdecimal() and int(choice) < 100


def _plainly(name: str) -> str:
    """Without the case and the kinds of spaces that typing and pasting change."""
    return " ".join(name.casefold().split())


def each(values: Sequence[Any] | None, count: int, what: str, default: Any = None) -> list[Any]:
    """One value per source, with `default` for None."""
    if values is None:
        return [default] * count
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != count:
        raise ValueError(f"Give one of the {what} for each of the {count} sources, not {values!r}.")
    return [default if value is None else value for value in values]


def each_range(ranges: list[Range | None] | Range | None, count: int) -> list[Range | None]:
    """`Settings.ranges` as one range or None per source; a single (low, high) serves all."""
    if isinstance(ranges, tuple):
        return [ranges] * count
    return each(ranges, count, "ranges")


def _as_stack(source: Any) -> Stack:
    if isinstance(source, Stack):
        return source
    if not hasattr(source, "shape") or len(source.shape) < 2:
        raise ValueError(
            "A source is an array of two or more axes, or a Stack. For a file, pass read(path)."
        )
    if labelled_axes(getattr(source, "dims", ())):
        return Stack(source)
    if len(source.shape) > 2 and source.shape[-1] in (3, 4):
        raise ValueError(
            f"The shape {source.shape} ends in {source.shape[-1]}, which may be RGB. "
            "Say what the axes are: Stack(array, axes='YXS') for RGB."
        )
    if len(source.shape) > 4:
        import dask.array as da

        array = source if isinstance(source, np.ndarray | da.Array) else da.from_array(source)
        source = array.reshape(-1, *source.shape[-3:])
    return Stack(source)


def _channels(stack: Stack) -> list[Stack]:
    if "C" not in stack.axes:
        return [replace(stack, name="".join(stack.channels) or stack.name).shown()]
    count = stack.sizes["C"]
    channels = []
    for index in range(count):
        channel = stack.select(C=index)
        numbered = f"{stack.name or 'channel'} {index}" if count > 1 else stack.name
        channels.append(replace(channel, name="".join(channel.channels) or numbered).shown())
    return channels
