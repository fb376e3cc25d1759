"""A result's record in plain words."""

import math
from collections.abc import Mapping
from typing import Any


def describe_moves(record: Mapping[str, Any]) -> list[str]:
    """A sentence on each registered source; with drift, on its last time point."""
    sentences = []
    for source in record["sources"]:
        if "registration" in source:
            last = source["registration"][-1]
            sentences.append(f"{source['name']}: {_move(last)}; evidence {last['evidence']}.")
    return sentences


def _move(registration: Mapping[str, Any]) -> str:
    if not registration["applied"]:
        return "not alignable, so left as it is"
    shift = registration["shift"]
    text = f"moved by {math.hypot(*shift):.1f} px (Z, Y, X: {shift})"
    if registration["kind"] != "shift":
        text += f", turned by {registration['degrees']}° and scaled by {registration['scale']}"
    return text
