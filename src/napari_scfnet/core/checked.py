"""Frozen objects that are checked when they are made, and the JSON files that hold them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

MAX_BYTES = 2**20
MAX_QUOTED = 80  # characters of a wrong value in a message


class Checked(BaseModel):
    """A wrong value raises a plain `ValueError` that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise ValueError(self._explain(error.errors()[0], values)) from None

    def changed(self, **changes: Any) -> Self:
        """A copy with other values, which are checked like the first."""
        return type(self)(**(dict(self) | changes))

    @classmethod
    def _explain(cls, problem: Mapping[str, Any], values: Mapping[str, Any]) -> str:
        if problem["type"] == "value_error":  # one of our own validators has worded it
            return str(problem["ctx"]["error"])
        place = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            return f"{place} is missing."
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            return f"There is no key {place!r}."
        return f"{place} cannot be {quoted(problem['input'])}."


def _finite_array(values: Any) -> np.ndarray:
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError):
        array = None
    if array is None or not np.isfinite(array).all():
        raise ValueError(f"{quoted(values)} is not an array of finite numbers.")
    return array


FloatArray = Annotated[
    np.ndarray, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist, when_used="json")
]
"""A field that is a float32 array in memory, and nested lists in a file."""


def quoted(value: object) -> str:
    """A value as a message shows it."""
    text = repr(value)
    return text if len(text) <= MAX_QUOTED else text[:MAX_QUOTED] + "…"


def json_hash(content: object) -> str:
    """A short name for JSON values, which does not depend on the order of their keys."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()[:24]


def read_json(path: Path) -> dict[str, Any]:
    """The object in a small JSON file, which may have been edited by hand."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("It is far too large.")
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"Line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"It is not JSON. {error}.") from None
    if not isinstance(content, dict):
        raise ValueError("It is of another format: it holds no keys within braces.")
    return content


def check_format(stated: object, known: int) -> int:
    """Refuse a file of a format after the `known` one. The number may be spelt 1, 1.0 or "1"."""
    try:
        number = float(str(stated))
    except ValueError:
        number = 0
    if number > known:
        raise ValueError(f"It is of format {stated}, which needs a newer napari-scfnet.")
    if number not in range(1, known + 1):
        raise ValueError(f"Its format must be {known}, not {quoted(stated)}.")
    return int(number)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"The key {key!r} is given twice.")
        content[key] = value
    return content
