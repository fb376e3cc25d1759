"""The record of how a result was made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue


class _Entry(BaseModel):
    """Keys that this version does not know are kept, so that a newer file loses nothing."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class ModelEntry(_Entry):
    """The model that fused a result."""

    name: str = ""
    sha256: str = ""


class SourceEntry(_Entry):
    """One source of a result."""

    name: str = ""
    file: str | None = None  # without its folders, which would give away users' and patients' names
    range: tuple[float, float] | None = None
    weight: float = 1
    kind: str | None = None
    floor: tuple[float, ...] = ()  # the uneven background that was taken off
    registration: tuple[dict[str, JsonValue], ...] = ()  # one, or one for each time point


class Record(_Entry, Mapping[str, Any]):
    """How a result was made. It is empty, and so false, for any other image.

    It also reads as a mapping of the keys that were given, as in ``record["sources"][1]["range"]``.
    Those values are plain JSON, and copies. ``dict(record)`` is what a file stores, and
    ``Record(**stored)`` reads it back.
    """

    software: str = ""
    version: str = ""
    model: ModelEntry | None = None
    sources: tuple[SourceEntry, ...] = ()
    settings: dict[str, JsonValue] = {}
    batch: dict[str, str] = {}  # the marks by which a batch knows its own results

    def changed(self, **entries: Any) -> Record:
        """A copy with these entries added or replaced."""
        return Record(**{**self, **entries})

    def with_settings(self, **settings: Any) -> Record:
        """A copy with these settings added or replaced."""
        return self.changed(settings=self.settings | settings)

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", include={key}, exclude_unset=True)[key]

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        known = [key for key in type(self).model_fields if key in self.model_fields_set]
        return iter([*known, *(self.model_extra or ())])

    def __len__(self) -> int:
        return len(self.model_fields_set)

    def __eq__(self, other: object) -> bool:
        return Mapping.__eq__(self, other)

    def __repr__(self) -> str:
        return repr(dict(self))

    __str__ = __repr__
