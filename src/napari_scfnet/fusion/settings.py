"""The settings of a fusion, checked and normalised once, and the JSON file that holds them."""

from __future__ import annotations

import copy
import difflib
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import numpy as np
from pydantic import Field, InstanceOf, field_validator, model_validator

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.checked import Checked, check_format, json_hash, quoted, read_json
from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.notes import note

METHODS = ("scfnet", "max", "mean", "add", "pyramid")
DTYPES = ("uint8", "uint16", "float32")
ALIGNMENTS = ("shift", "rigid", "affine")
DEVICES = re.compile(r"auto|cpu|mps|cuda(:\d+)?")
MAX_NOISE = 4
MIN_TILE = 16
MAX_TILE = 8192
FORMAT = 1

Range = tuple[float, float]


class Stage(IntEnum):
    """The first step that a setting changes. The steps before it can be reused."""

    SCENE = 1
    SURVEY = 2
    PICTURE = 3
    SPEED = 4  # it changes no result


@dataclass(frozen=True)
class Option:
    """Marks a field of `Settings`. `expected` ends the sentence "It must be ..."."""

    stage: Stage
    expected: str


@runtime_checkable
class LoadedModel(Protocol):
    """What `train` and `load_model` return. Importing the class itself would load torch."""

    name: str

    @property
    def hash(self) -> str: ...


SWITCH = "true or false"
PER_SOURCE = ("ranges", "kinds", "weights", "colors")  # the lists with an entry for each source
SOURCES = "a list of sources, by name or index"


class Settings(Checked):
    """Keywords of `fuse` that can be saved: ``fuse(sources, **settings.keywords())``.

    None stands for a setting's default. Settings that mean the same are equal however they were
    spelt, and `changed` gives a copy with other values.
    """

    channels: Annotated[list[int | str] | None, Option(Stage.SCENE, SOURCES)] = None
    base: Annotated[int | str | None, Option(Stage.SCENE, "a source's name or index")] = None
    method: Annotated[str, Option(Stage.PICTURE, f"one of {', '.join(METHODS)}")] = "scfnet"
    model: Annotated[
        str | InstanceOf[LoadedModel], Option(Stage.PICTURE, "a name, a file or a trained model")
    ] = "general"
    ranges: Annotated[
        list[Range | None] | Range | None,
        Option(Stage.SURVEY, "a low and a high value, or such a pair or none for each source"),
    ] = None
    kinds: Annotated[
        list[Literal["light", "stain", "anatomy", "uptake"] | None] | None,
        Option(Stage.SURVEY, f"a list with {', '.join(Kind)} or none for each source"),
    ] = None
    flatten: Annotated[bool, Option(Stage.SURVEY, SWITCH)] = True
    noise: Annotated[
        float, Field(ge=0, le=MAX_NOISE), Option(Stage.PICTURE, f"0 to {MAX_NOISE}")
    ] = 1.0
    weights: Annotated[
        list[float] | None, Option(Stage.PICTURE, "a list of numbers that are 0 or more")
    ] = None
    invert: Annotated[tuple[int | str, ...], Option(Stage.SCENE, SOURCES)] = ()
    color: Annotated[bool, Option(Stage.PICTURE, SWITCH)] = False
    colors: Annotated[
        list[str | list[float] | list[list[float]] | None] | None,
        Option(Stage.PICTURE, "a list with a colour, a colormap or none for each source"),
    ] = None
    dtype: Annotated[str | None, Option(Stage.PICTURE, f"one of {', '.join(DTYPES)}")] = None
    align: Annotated[str | None, Option(Stage.SCENE, f"one of {', '.join(ALIGNMENTS)}")] = None
    drift: Annotated[bool, Option(Stage.SCENE, SWITCH)] = False
    project: Annotated[bool, Option(Stage.SCENE, SWITCH)] = False
    tile: Annotated[
        int | None,
        Field(ge=MIN_TILE, le=MAX_TILE),
        Option(Stage.SPEED, f"{MIN_TILE} to {MAX_TILE} pixels a side"),
    ] = None
    device: Annotated[str, Option(Stage.SPEED, "auto, cpu, cuda, cuda:N or mps")] = "auto"

    @classmethod
    def names(cls, last: Stage = Stage.SPEED) -> list[str]:
        """The settings that act at the `last` stage or before it."""
        return [name for name in cls.model_fields if cls._option(name).stage <= last]

    def keywords(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """The settings that differ from the defaults, among all or among `names`."""
        keywords = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            default = self.colors is not None if name == "color" else field.default
            if value != default and (names is None or name in names):
                keywords[name] = copy.deepcopy(value) if isinstance(value, list) else value
        return keywords

    def up_to(self, last: Stage) -> Settings:
        """These settings without those that act after the `last` stage."""
        return Settings(**self.keywords(self.names(last)))

    def idle(self) -> list[str]:
        """A sentence for each setting that has no effect beside the others."""
        texts = []
        if self.method != "scfnet":
            for name in self.keywords(("model", "noise")):
                texts.append(f"The setting {name} has no effect on the method {self.method}.")
        if self.colors is not None and not self.color:
            texts.append("The colours have no effect, because the result is to be grey.")
        return texts

    @property
    def identity(self) -> str:
        """A hash of the settings as canonical JSON. A loaded model counts by its own hash."""
        keywords = self.keywords()
        if not isinstance(self.model, str):
            keywords["model"] = {"sha256": self.model.hash}
        return json_hash(keywords)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a settings file, from which a model's file is found wherever it is loaded."""
        path = Path(path).absolute()
        entries = {"format": FORMAT} | self.keywords()
        if "model" in entries:
            entries["model"] = _as_seen_from(path.parent, self.model)
        lines = [
            f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in entries.items()
        ]
        content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
        # Only settings are replaced; saving the same ones again needs no permission.
        is_same = path.exists() and (Settings.load(path) == self or path.read_bytes() == content)
        write_whole(path, content, overwrite=overwrite or is_same)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Settings:
        """Read a settings file. A model's relative path counts from the file's folder."""
        path = Path(path)
        try:
            content = read_json(path)
            check_format(content.pop("format", FORMAT), FORMAT)
            settings = cls(**content)
        except ValueError as error:
            raise ValueError(f"Cannot use {path} as settings. {error}") from None
        beside = path.parent / str(settings.model)
        if beside.suffix and beside.is_file():
            return settings.changed(model=beside)
        return settings

    @model_validator(mode="before")
    @classmethod
    def _in_plain_values(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in given:
            if name not in cls.model_fields:
                similar = difflib.get_close_matches(name.lower(), cls.model_fields, 1)
                hint = f" Did you mean {similar[0]!r}?" if similar else ""
                raise ValueError(f"There is no setting {name!r}.{hint}")
        values = {name: _plain(value) for name, value in given.items() if value is not None}
        return {"color": "colors" in values} | values

    @field_validator("method")
    @classmethod
    def _known_method(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
        return method

    @field_validator("align")
    @classmethod
    def _known_alignment(cls, align: str) -> str:
        if align not in ALIGNMENTS:
            raise ValueError(f"Cannot align by {align!r}. Choose one of {', '.join(ALIGNMENTS)}.")
        return align

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if not DEVICES.fullmatch(name):
            raise ValueError(f"There is no device {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
        return name

    @field_validator("dtype", mode="before")
    @classmethod
    def _by_its_name(cls, dtype: Any) -> str:
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError, SyntaxError):
            name = quoted(dtype)
        if name not in DTYPES:
            raise ValueError(f"The result cannot be {name}. Choose one of {', '.join(DTYPES)}.")
        return name

    @field_validator("weights", mode="before")
    @classmethod
    def _neutral_for_none(cls, weights: Any) -> Any:
        if not isinstance(weights, list):
            return weights
        return [1 if weight is None else weight for weight in weights]

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: list[float]) -> list[float]:
        if not any(weights) or min(weights) < 0:
            raise ValueError(
                f"Weights are 0 or more, and one must be above 0; these are {weights}."
            )
        return weights

    @field_validator("ranges")
    @classmethod
    def _some_width(cls, ranges: list[Range | None] | Range) -> list[Range | None] | Range:
        for limits in ranges if isinstance(ranges, list) else [ranges]:
            if limits is not None and limits[0] == limits[1]:
                raise ValueError(f"A range is two different numbers, low and high, not {limits}.")
        return ranges

    @classmethod
    def _option(cls, name: str) -> Option:
        return next(mark for mark in cls.model_fields[name].metadata if isinstance(mark, Option))

    @classmethod
    def _explain(cls, problem: Mapping[str, Any], values: Mapping[str, Any]) -> str:
        if problem["type"] == "value_error":
            return super()._explain(problem, values)
        name = problem["loc"][0]
        expected = cls._option(name).expected
        return f"The setting {name} must be {expected}, not {quoted(values[name])}."


SOURCE_SETTINGS = (*Settings.names(Stage.SURVEY), "weights", "device")
"""The settings that `compare` and `train` share with `fuse`."""


def settings_for(
    function: str, keywords: Mapping[str, Any], names: Collection[str] | None = None
) -> Settings:
    """The settings in a call of `function`, which takes all of them or only `names`."""
    for key in keywords:
        if key not in (names or Settings.model_fields):
            raise TypeError(f"{function}() got an unexpected keyword argument {key!r}")
    settings = Settings(**keywords)
    for text in settings.idle():
        note(text)
    return settings


def _plain(value: Any) -> Any:
    """Arrays and other sequences as lists, NumPy's scalars as Python's, and paths as text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Kind):
        return value.value
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "__array__") and not isinstance(value, type):
        return np.asarray(value).tolist()
    return value


def _as_seen_from(folder: Path, model: str | LoadedModel) -> str:
    """A model's name, or its file's path: relative if it lies within the folder."""
    if not isinstance(model, str):
        raise ValueError(
            f"The model {model.name!r} is only in memory. Save it, and give its file instead."
        )
    file = Path(model).absolute()
    if not (file.suffix and file.is_file()):
        return model
    if file.is_relative_to(folder):
        return file.relative_to(folder).as_posix()
    return file.as_posix()
