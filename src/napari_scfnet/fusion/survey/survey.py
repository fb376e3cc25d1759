"""The survey: kinds, ranges, floors, noise and style, measured once and then frozen."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.checked import Checked, FloatArray, check_format, json_hash, read_json
from napari_scfnet.core.errors import SurveyBaseError
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.ranges import Range
from napari_scfnet.fusion.survey.tones import Tone

KEY = "napari-scfnet survey"
FORMAT = 2


class Survey(Checked):
    """What `survey` measured. Pass it to `fuse` to treat other images exactly alike."""

    tones: tuple[Tone, ...]
    base: int
    names: tuple[str, ...] = ()  # of the channels, if each has its own
    field: tuple[int, int] | None = None  # the size of the many fields that the floors are from
    style: FloatArray | None = Field(default=None, repr=False)  # sources are its third axis
    model: str | None = None  # the hash of the model that the style belongs to

    @property
    def ranges(self) -> list[Range]:
        """For each source, the values that map to 0 and 1."""
        return [(tone.low, tone.high) for tone in self.tones]

    @property
    def identity(self) -> str:
        """A hash of the survey as canonical JSON, less the style, whose last digits vary."""
        return json_hash(self.model_dump(mode="json", exclude={"style"}, exclude_defaults=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Survey) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.identity)

    def only(self, indices: Sequence[int], base: int) -> Survey:
        """The survey of some of the sources, in this order."""
        tones = [self.tones[index] for index in indices]
        style = None if self.style is None else self.style[:, :, indices]
        names = [self.names[index] for index in indices] if self.names else ()
        return self.changed(tones=tones, base=base, names=names, style=style)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a JSON file; only a survey is ever replaced."""
        content = {KEY: FORMAT} | self.model_dump(mode="json")
        if overwrite and Path(path).exists():
            Survey.load(path)
        write_whole(Path(path), json.dumps(content).encode(), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Survey:
        try:
            content = read_json(Path(path))
            if KEY not in content:
                raise ValueError("It is another kind of file.")
            if check_format(content.pop(KEY), FORMAT) == 1:
                _migrate(content)
            return cls(**content)
        except ValueError as error:
            raise ValueError(f"Cannot use {path} as a survey. {error}") from None

    def places_of(self, stacks: Sequence[Stack]) -> list[int]:
        """For each source, its index here: by name or, if either side has none, by position."""
        names = channel_names(stacks)
        if names and self.names:
            if unknown := [name for name in names if name not in self.names]:
                raise ValueError(
                    f"The survey is of {', '.join(self.names)}, and not of {', '.join(unknown)}. "
                    "Survey these channels, or choose the same ones."
                )
            return [self.names.index(name) for name in names]
        if len(stacks) != len(self.tones):
            raise ValueError(
                f"The survey is of {len(self.tones)} sources, and here are {len(stacks)}. "
                "Survey these, or choose the same channels."
            )
        return list(range(len(stacks)))

    def matched(self, scene: Scene) -> Survey:
        """The survey in the order of this scene's sources. Other sources or bases are refused."""
        stacks = [source.stack for source in scene.sources]
        places = self.places_of(stacks)
        for stack, place in zip(stacks, places, strict=True):
            if ("S" in stack.axes) != bool(self.tones[place].mix):
                raise ValueError(
                    f"{stack.name} differs from the survey's source in being RGB. Survey it anew."
                )
        if self.base in places and self.base != places[scene.base]:
            base = places.index(self.base)
            raise SurveyBaseError(f"The survey has source {base} as its base.", base)
        return self.only(places, scene.base)

    @model_validator(mode="after")
    def _fits_together(self) -> Survey:
        count = len(self.tones)
        if not 0 <= self.base < count:
            raise ValueError(f"The base is {self.base}, but there are {count} sources, from 0.")
        if len(self.names) not in (0, count):
            raise ValueError(f"It has {len(self.names)} names for {count} sources.")
        for tone in self.tones:
            if len(tone.floor) not in (0, 6) or min(tone.noise or [0]) < 0:
                raise ValueError("A floor has six numbers or none, and noise is 0 or more.")
            if tone.low == tone.high:
                raise ValueError(f"A range's low and high must differ; both are {tone.low}.")
        if self.model is not None and self.style is None:
            raise ValueError("It names a model, but its style is missing.")
        if self.style is not None and self.style.shape[2:3] != (count,):
            raise ValueError(f"The style's shape {self.style.shape} does not fit {count} sources.")
        return self


def channel_names(stacks: Sequence[Stack]) -> tuple[str, ...]:
    """Empty unless each source has a channel's name, and no two the same."""
    names = tuple("".join(stack.channels) for stack in stacks)
    return names if all(names) and len(set(names)) == len(names) else ()


def _migrate(content: dict[str, Any]) -> None:
    """Format 1 calls a tone's background its floor."""
    tones = content.get("tones")
    for tone in tones if isinstance(tones, list) else ():
        if isinstance(tone, dict) and "floor" in tone:
            tone["background"] = tone.pop("floor")
