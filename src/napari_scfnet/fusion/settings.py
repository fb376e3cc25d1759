"""The settings of a fusion as plain values, and the JSON file that holds them."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from napari_scfnet.core.atomic import write_whole

METHODS = ("scfnet", "max", "mean", "add", "pyramid")
DTYPES = ("uint8", "uint16", "float32")
ALIGNMENTS = ("shift", "rigid", "affine")
ARRANGING = ("channels", "base", "invert", "project", "align", "drift")
FORMAT = 1
MAX_BYTES = 2**20


@dataclass(frozen=True)
class Settings:
    """Keywords of `fuse` that can be saved: ``fuse(sources, **settings.keywords())``."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    channels: list[int | str] | None = None
    base: int | str = 0
    method: str = "scfnet"
    model: str = "general"
    ranges: list[tuple[float, float] | None] | None = None
    weights: list[float] | None = None
    invert: tuple[int | str, ...] = ()
    color: bool = False
    colors: list[str | list[float] | list[list[float]] | None] | None = None
    dtype: str | None = None
    align: str | None = None
    drift: bool = False
    project: bool = False
    tile: int | None = None
    device: str = "auto"

    def keywords(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        return {
            f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default
        }

    def arrangement(self) -> dict[str, Any]:
        """The settings that choose the sources and put them on one grid."""
        return {key: getattr(self, key) for key in ARRANGING}

    def for_sources(self) -> dict[str, Any]:
        """The settings that `compare` and `train` share with `fuse`."""
        return self.arrangement() | {
            "ranges": self.ranges,
            "weights": self.weights,
            "device": self.device,
        }

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a settings file, from which a model's file is found wherever it is loaded."""
        path, keywords = Path(path).absolute(), self.keywords()
        if Path(self.model).suffix and (model := Path(self.model).absolute()).is_file():
            is_near = model.is_relative_to(path.parent)
            keywords["model"] = (model.relative_to(path.parent) if is_near else model).as_posix()
        entries = ({"format": FORMAT} | keywords).items()
        lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in entries)
        content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
        # Only settings are replaced; saving the same ones again needs no permission.
        is_same = path.exists() and (Settings.load(path) == self or path.read_bytes() == content)
        write_whole(path, content, overwrite=overwrite or is_same)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Settings:
        """Read a settings file. A model's relative path counts from the file's folder."""
        import pydantic

        path = Path(path)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ValueError("it is far too large")
            content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
            if not isinstance(content, dict) or str(content.pop("format", FORMAT)) != str(FORMAT):
                raise ValueError(f"it is not of format {FORMAT}; a newer napari-scfnet may read it")
            settings = pydantic.TypeAdapter(cls).validate_python(content)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise ValueError(
                f"Cannot use {path}: {first['loc'][0]} is {first['input']!r}. {first['msg']}."
            ) from None
        except json.JSONDecodeError as error:
            raise ValueError(f"Cannot use {path} as settings: it is not JSON. {error}.") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"Cannot use {path} as settings: {error}.") from None
        beside = path.parent / settings.model
        is_beside = beside.suffix and beside.is_file()
        return replace(settings, model=str(beside)) if is_beside else settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)} is given twice")
    return dict(pairs)
