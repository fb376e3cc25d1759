"""The files of one image, and whether they are all there."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_scfnet.core.kinds import Kind

PLANE_WORDS = {"Z": "plane", "T": "time point"}

Place = tuple[str, ...]


@dataclass(frozen=True)
class ChannelFacts:
    """What a plate's index says about a channel."""

    name: str = ""
    kind: Kind | None = None
    wavelength: float | None = None  # of the emitted light, in nm
    pixel: tuple[float, float] | None = None  # along Y and X, in µm


@dataclass
class Group:
    """The files of one image, each under its labels along `axes`.

    A channel that has no Z or T has an empty label there.
    """

    axes: str
    files: dict[Place, Path] = field(default_factory=dict)
    assumed: str = ""  # the axes that bare numbers were taken for
    facts: dict[str, ChannelFacts] = field(default_factory=dict)  # by the channel's label
    steps: dict[str, float] = field(default_factory=dict)  # along Z in µm, and T in s
    notes: tuple[str, ...] = ()
    flaw: str = ""  # why it cannot be opened

    def add(self, place: Place, path: Path) -> None:
        if place in self.files:
            other = self.files[place]
            self.flaw = f"{other.name} and {path.name} claim the same place. Move one of them"
        self.files[place] = path

    def label(self, place: Place, axis: str) -> str:
        return place[self.axes.index(axis)] if axis in self.axes else ""

    def labels(self, axis: str, channel: str | None = None) -> list[str]:
        """Those that occur along an axis, in order: in any channel, or in one."""
        places = (place for place in self.files if channel in (None, self.label(place, "C")))
        return sorted({self.label(place, axis) for place in places}, key=natural)

    def span(self, axis: str) -> list[str]:
        """The image's labels along an axis. A channel that has one alone may lie beside them."""
        if axis == "C":
            return self.labels(axis)
        by_channel = [self.labels(axis, channel) for channel in self.labels("C")]
        spanning = [labels for labels in by_channel if len(labels) > 1]
        return sorted(set().union(*spanning), key=natural) or by_channel[0]

    def by_channel(self) -> dict[str, list[Path]]:
        channels = defaultdict(list)
        for place in sorted(self.files, key=natural):
            channels[self.label(place, "C")].append(self.files[place])
        return {label: channels[label] for label in sorted(channels, key=natural)}

    def channel(self, label: str) -> Group:
        """One channel's files, with only the axes along which it has several."""
        axes = "".join(axis for axis in self.axes if len(self.labels(axis, label)) > 1)
        files = {
            tuple(self.label(place, axis) for axis in axes): path
            for place, path in self.files.items()
            if self.label(place, "C") == label
        }
        facts = {"": self.facts[label]} if label in self.facts else {}
        return replace(self, axes=axes, files=files, facts=facts)


def natural(text: object) -> list[str | int]:
    """A sort key that puts z2 before z10."""
    parts = re.split(r"(\d+)", str(text))
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]


def review(groups: list[Group]) -> None:
    """Give each of a folder's images the flaw or the notes that its missing files call for."""
    by_channels = defaultdict(list)
    for found in groups:
        _spell_alike(found)
        by_channels[tuple(found.labels("C"))].append(found)
    for alike in by_channels.values():
        for axis in PLANE_WORDS:
            _review_axis([found for found in alike if axis in found.axes], axis)
    for found in groups:
        found.flaw = found.flaw or _hole(found)
    _note_absent_channels(by_channels)


def _spell_alike(found: Group) -> None:
    """z1 and Z01 are one plane."""
    spellings: dict[object, str] = {}
    files = found.files
    found.files = {}
    for place, path in files.items():
        labels = [
            label if axis == "C" else spellings.setdefault((axis, *_numbers(label)), label)
            for axis, label in zip(found.axes, place, strict=True)
        ]
        found.add(tuple(labels), path)


def _review_axis(alike: list[Group], axis: str) -> None:
    """Images of the same channels show each other what an image should hold."""
    if not alike:
        return
    word = PLANE_WORDS[axis]
    channels = alike[0].labels("C")
    ever_several = {c for c in channels for found in alike if len(found.labels(axis, c)) > 1}
    spans = [found.span(axis) for found in alike]
    counts = Counter(tuple(span) for span in spans)
    usual = max(counts, key=lambda span: (counts[span], len(span)))
    for found, span in zip(alike, spans, strict=True):
        # One plane of two is as likely an accident, unless an index or other images say otherwise.
        is_evident = len(span) > 2 or len(alike) > 1 or bool(found.facts)
        for channel in channels:
            own = found.labels(axis, channel)
            if own in (span, [""]) or span == [""]:
                continue
            if len(own) == 1 < len(span) and is_evident and channel not in ever_several:
                text = f"{channel} was taken at one {word} only, which serves every {word}."
                found.notes += (text,)
            else:
                absent = next(label for label in span if label not in own)
                found.flaw = found.flaw or _missing([channel, absent])
        found.flaw = found.flaw or _jump(axis, span)
        # Dates differ from well to well, and so only counted time points are compared.
        if len(span) < len(usual) or (span != list(usual) and len(_numbers(span[0])) == 1):
            found.notes += (
                f"It has the {word}s {span[0]} to {span[-1]}, "
                f"where most images here have {usual[0]} to {usual[-1]}.",
            )


def _note_absent_channels(by_channels: dict[tuple[str, ...], list[Group]]) -> None:
    usual = max(by_channels, key=lambda key: (len(by_channels[key]), len(key)), default=())
    for channels, alike in by_channels.items():
        if set(channels) < set(usual):
            absent = ", ".join(label for label in usual if label not in channels)
            for found in alike:
                found.notes += (f"It lacks {absent}, which most images here have.",)


def _hole(found: Group) -> str:
    for channel in found.labels("C"):
        own = [found.labels(axis, channel) for axis in found.axes]
        for place in itertools.product(*own):
            if place not in found.files:
                return _missing(list(place))
    return ""


def _missing(labels: list[str]) -> str:
    place = ", ".join(filter(None, labels))
    return f"the file for {place} is missing. Put it back, or move the odd ones out"


def _jump(axis: str, labels: list[str]) -> str:
    numbers = [number for label in labels for number in _numbers(label)]
    if len(numbers) > len(labels):  # dates
        return ""
    steps = {after - before: (before, after) for before, after in itertools.pairwise(numbers)}
    # Uneven numbers along T may be the times themselves.
    if len(steps) > 1 and (axis == "Z" or min(steps) == 1):
        before, after = steps[max(steps)]
        return f"the {axis} numbers jump from {before} to {after}, so a file is missing"
    return ""


def _numbers(label: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", label)]
