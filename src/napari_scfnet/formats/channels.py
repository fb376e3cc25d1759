"""What a microscope's file says of its channels, and how much of that can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari_scfnet.core.kind_words import means, mentions
from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.stack import Color

NO_DYE = ("", "none", "unknown", "other", "default", "n/a")
EMITTED = (300, 2000)  # nm; programs write 0 or 1 where they do not know


@dataclass(frozen=True)
class Channel:
    name: str = ""
    color: Color | None = None
    methods: frozenset[str] = frozenset()  # of illumination and contrast, in the file's own words
    dye: str = ""
    emission: float | None = None  # nm


def describe_channels(channels: Sequence[Channel]) -> dict[str, Any]:
    """The keywords of Stack that have one value for each channel."""
    believed = _without_defaults(channels)
    kinds = [_kind(channel, is_alone=len(channels) == 1) for channel in believed]
    return {
        "channels": [channel.name or _dye(channel) for channel in believed],
        "colors": [channel.color for channel in believed],
        "kinds": kinds,
        "wavelengths": [
            _emission(channel) if kind == Kind.STAIN else None
            for channel, kind in zip(believed, kinds, strict=True)
        ],
    }


def number_in(text: object) -> float | None:
    """A field's value, unless it is empty or no number."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return None


def _without_defaults(channels: Sequence[Channel]) -> list[Channel]:
    """Many programs fill a field alike for every channel, whatever was acquired."""
    if len(channels) < 2:
        return list(channels)
    shared_methods = frozenset.intersection(*(channel.methods for channel in channels))
    dyes_differ = len({channel.dye for channel in channels}) > 1
    emissions_differ = len({channel.emission for channel in channels}) > 1
    return [
        replace(
            channel,
            methods=channel.methods - shared_methods,
            dye=channel.dye if dyes_differ else "",
            emission=channel.emission if emissions_differ else None,
        )
        for channel in channels
    ]


def _kind(channel: Channel, *, is_alone: bool) -> Kind | None:
    is_transmitted = any(mentions(method, Kind.LIGHT) for method in channel.methods)
    if is_transmitted or means(channel.dye, Kind.LIGHT):
        return Kind.LIGHT
    # Transmitted light is often taken through a filter cube, and then described as its dye.
    if mentions(channel.name, Kind.LIGHT) or mentions(channel.dye, Kind.LIGHT):
        return None
    # With no other channel to differ from, the method may be the program's default.
    is_fluorescent = not is_alone and any("fluo" in method.casefold() for method in channel.methods)
    return Kind.STAIN if is_fluorescent or _dye(channel) or _emission(channel) else None


def _dye(channel: Channel) -> str:
    return "" if channel.dye.strip().casefold() in NO_DYE else channel.dye


def _emission(channel: Channel) -> float | None:
    is_light = channel.emission is not None and EMITTED[0] < channel.emission < EMITTED[1]
    return channel.emission if is_light else None
