"""The marks in a result's record, by which a later run of its batch knows that it is done."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from napari_scfnet.core.checked import json_hash
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import digest, portable_fingerprint
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import choose, find, split
from napari_scfnet.fusion.survey.survey import Survey

IN_SURVEY = ("base", "model", "ranges")
MARKED = [name for name in Settings.names(Stage.PICTURE) if name not in IN_SURVEY]


@dataclass(frozen=True)
class Marker:
    """Marks the results of one run."""

    settings: Settings
    survey: Survey
    region: Region | None

    def marks(self, name: str, stacks: list[Stack]) -> dict[str, str]:
        """What a result shares with another run's only if the two are the same."""
        settings = _by_index(self.settings, stacks)
        region = {axis: repr(part) for axis, part in (self.region or {}).items()}
        return {
            "image": name,
            "files": digest([portable_fingerprint(stack) for stack in stacks]),
            "settings": json_hash([settings.keywords(MARKED), region]),
            "ranges": self.survey.identity,
        }

    def differences(self, name: str, stacks: list[Stack], found: Mapping[str, str]) -> list[str]:
        """In what a result with the `found` marks differs from what this run would write."""
        return [
            key
            for key, mark in self.marks(name, stacks).items()
            if found[key] != mark and found[key] not in self._older_marks.get(key, ())
        ]

    @cached_property
    def _older_marks(self) -> dict[str, set[str]]:
        """Version 0.2.0 hashed Python's spelling of the values, so each usual spelling counts."""
        keywords = self.settings.keywords(MARKED)
        spellings = [_spellings(value) for value in keywords.values()]
        settings = {
            digest(dict(zip(keywords, values, strict=True)), self.region or None)
            for values in itertools.product(*spellings)
        }
        surveys = {digest(_Spelt(text)) for text in _survey_spellings(self.survey)}
        return {"settings": settings, "ranges": surveys}


def _by_index(settings: Settings, stacks: list[Stack]) -> Settings:
    """The settings with every source given by its index, whether it was by name or by number."""
    sources = split(stacks)
    if settings.channels is not None:
        names = [source.name for source in sources]
        settings = settings.changed(channels=[find(choice, names) for choice in settings.channels])
    names = [source.name for source in choose(sources, settings.channels)]
    return settings.changed(invert=sorted({find(choice, names) for choice in settings.invert}))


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
