"""The record of how a result was made."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_scfnet.fusion.scene import Scene
    from napari_scfnet.fusion.survey.surveying import Survey
    from napari_scfnet.network.model import Model


def record_of(
    scene: Scene, survey: Survey, model: Model | None, weights: Sequence[float]
) -> dict[str, Any]:
    """It names files without their folders, which would give away users' and patients' names."""
    sources = [
        {
            "name": source.stack.name,
            "file": next((path.name for path in source.stack.files), None),
            "range": list(limits),
            "weight": weight,
        }
        | ({"registration": list(source.registration)} if source.registration else {})
        for source, limits, weight in zip(scene.sources, survey.ranges, weights, strict=True)
    ]
    return {
        "software": "napari-scfnet",
        "version": version("napari-scfnet"),
        "model": model and {"name": model.name, "sha256": model.hash},
        "sources": sources,
    }


def moves(record: Mapping[str, Any]) -> list[str]:
    """A sentence on each registered source; with drift, on its last time point."""
    sentences = []
    for source in record["sources"]:
        for found in source.get("registration", [])[-1:]:
            text = f"moved by {math.hypot(*found['shift']):.1f} px (Z, Y, X: {found['shift']})"
            if found["kind"] != "shift":
                text += f", turned by {found['degrees']}° and scaled by {found['scale']}"
            text = text if found["applied"] else "not alignable, so left as it is"
            sentences.append(f"{source['name']}: {text}; evidence {found['evidence']}.")
    return sentences


def identity_of(scene: Scene, survey: Survey, record: dict[str, Any]) -> str | None:
    """What an interrupted run must share with this one to be continued; arrays never qualify."""
    identities = [source.stack.array.identity for source in scene.sources]
    if not all(identities):
        return None
    style = b"" if survey.style is None else survey.style.round(3).tobytes()
    places = b"".join(source.matrices.tobytes() for source in scene.sources)
    digest = hashlib.sha256(style + places).hexdigest()
    return json.dumps([identities, record, repr(survey), digest])
