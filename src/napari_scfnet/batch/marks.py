"""The marks in a result's record, by which a later run of its batch knows that it is done."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from napari_scfnet.core.checked import json_hash
from napari_scfnet.core.contrast import central_sample
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import (
    digest,
    portable_fingerprint,
    state_of,
    statuses,
)
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import choose, find, split
from napari_scfnet.fusion.survey.survey import Survey

IN_SURVEY = ("base", "model", "ranges")
MARKED = [name for name in Settings.names(Stage.PICTURE) if name not in IN_SURVEY]
MOST_HASHED = 2**30  # bytes of one image's files


@dataclass(frozen=True)
class Marker:
    """Marks the results of one survey with how they were made."""

    settings: Settings  # as they were given
    survey: Survey
    region: Region | None

    def marks(self, indexed: Settings) -> dict[str, str]:
        """`indexed` is what `by_index` gives for the image."""
        region = {axis: repr(part) for axis, part in (self.region or {}).items()}
        return {
            "settings": json_hash([indexed.keywords(MARKED), region]),
            "ranges": self._identity,
        }

    def differences(self, indexed: Settings, found: Mapping[str, str]) -> list[str]:
        """In what a result with the `found` marks differs from what this run would write."""
        return [
            key
            for key, mark in self.marks(indexed).items()
            if found.get(key) != mark and found.get(key) not in self._older_marks[key]
        ]

    @cached_property
    def _identity(self) -> str:
        return self.survey.identity

    @cached_property
    def _older_marks(self) -> dict[str, set[str]]:
        """Version 0.2.0 hashed Python's spelling of the values, so each usual spelling counts."""
        stated = self.settings.keywords(MARKED)
        stated.pop("color", None)
        if self.settings.color:  # which colours did not imply then
            stated["color"] = True
        keywords = {name: stated[name] for name in MARKED if name in stated}
        spellings = [_spellings(value) for value in keywords.values()]
        settings = {
            digest(dict(zip(keywords, values, strict=True)), self.region or None)
            for values in itertools.product(*spellings)
        }
        return {"settings": settings, "ranges": survey_marks(self.survey)}


def survey_marks(survey: Survey) -> set[str]:
    """Those that a result of this survey may have."""
    return {survey.identity, *(digest(_Spelt(text)) for text in _survey_spellings(survey))}


def file_marks(stacks: list[Stack]) -> dict[str, str]:
    """What an image's files hold. Their times count only if they are too large to hash."""
    files = [found for stack in stacks for found in statuses(stack.files)]
    sizes = [stack.sizes for stack in stacks]
    if 0 < sum(status.st_size for _, status in files) <= MOST_HASHED:
        contents = [(path.name, _hash_of(path, state_of([path]))) for path, _ in files]
        return {"files": digest(sizes, contents), "times": ""}
    lengths = [(path.name, status.st_size) for path, status in files]
    pixels = [hashlib.sha256(central_sample(stack).tobytes()).digest() for stack in stacks]
    times = [int(status.st_mtime) for _, status in files]
    return {"files": digest(sizes, lengths, pixels), "times": digest(times)}


def older_file_mark(stacks: list[Stack]) -> str:
    """As version 0.2.0 made it."""
    return digest([portable_fingerprint(stack) for stack in stacks])


def by_index(settings: Settings, stacks: list[Stack]) -> Settings:
    """The settings with every source given by its index, whether it was by name or by number."""
    sources = split(stacks)
    if settings.channels is not None:
        names = [source.name for source in sources]
        indices = [find(choice, names) for choice in settings.channels]
        is_all = indices == list(range(len(sources)))
        settings = settings.changed(channels=None if is_all else indices)
    names = [source.name for source in choose(sources, settings.channels)]
    return settings.changed(invert=sorted({find(choice, names) for choice in settings.invert}))


@lru_cache(16)
def _hash_of(path: Path, state: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _spellings(value: Any) -> list[Any]:
    """A sequence as a list or a tuple, with its whole numbers as floats or as integers."""
    if not isinstance(value, list | tuple):
        return [value]
    spellings = []
    for outer, inner, whole in itertools.product((list, tuple), (list, tuple), (float, int)):
        spellings.append(outer(_respelt(item, inner, whole) for item in value))
    return spellings


def _respelt(value: Any, sequence: type, whole: type) -> Any:
    if isinstance(value, list):
        return sequence(_respelt(item, sequence, whole) for item in value)
    return whole(value) if isinstance(value, float) and value.is_integer() else value


def _survey_spellings(survey: Survey) -> list[str]:
    """The survey's `repr` in version 0.2.0, where a floor of zero was either 0 or 0.0."""
    by_tone = [
        {
            f"Tone(low={tone.low}, high={tone.high}, floor={floor}, "
            f"mix={tone.mix}, colorful={tone.colorful})"
            for floor in (tone.background or 0, float(tone.background))
        }
        for tone in survey.tones
    ]
    return [
        f"Survey(tones=({', '.join(tones)}), base={survey.base}, model={survey.model!r})"
        for tones in itertools.product(*by_tone)
    ]


class _Spelt(str):
    """Text that is its own `repr`."""

    __repr__ = str.__str__
