"""A plan's result: a lazy Stack with the base's geometry, and the record of how it is made."""

import hashlib
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from napari_scfnet.core.checked import json_hash
from napari_scfnet.core.lazy import Selection
from napari_scfnet.core.record import Record
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import TILE
from napari_scfnet.fusion.engine import Fused
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.fusion.scene import Region

ENGINE_AXES = "TZYXS"


def fused_stack(plan: Plan, region: Region | None = None) -> Stack:
    """The fused image, or a region of it. No pixel is computed until it is read."""
    record = _record(plan)
    fused = Fused(plan)
    fused.identity = _identity(plan, record)
    fused.derives_from(*(source.stack.array for source in plan.inputs.sources))
    files = [path for source in plan.inputs.sources for path in source.stack.files]
    fused.files = tuple(dict.fromkeys(files))

    grid = plan.scene.grid
    axes = grid.axes + "S" if plan.hues else grid.axes
    sizes = zip(ENGINE_AXES, fused.shape, strict=False)
    picks = [range(size) if axis in axes else 0 for axis, size in sizes]
    stack = replace(
        grid,
        array=Selection(fused, picks, [ENGINE_AXES.index(axis) for axis in axes]),
        axes=axes,
        name="Fused",
        channels=["Fused"],
        colors=[],
        kinds=[],
        wavelengths=[],
        images=(),
        notes=(),
        full_scale=True,
        record=record,
        files=fused.files,
        tile=plan.settings.tile or TILE,
    )
    if not region:
        return stack
    record = record.with_settings(region={axis: repr(part) for axis, part in region.items()})
    return replace(stack.select(**region), record=record)


def _record(plan: Plan) -> Record:
    settings = plan.settings
    colors = [np.asarray(color).tolist() for color in plan.colors]
    content: dict[str, Any] = {
        "software": "napari-scfnet",
        "version": _version(),
        "model": plan.model and {"name": plan.model.name, "sha256": plan.model.hash},
        "sources": [_source_entry(plan, index) for index in range(len(plan.scene.sources))],
        "settings": {
            "method": settings.method,
            "base": plan.scene.names[plan.scene.base],
            "color": settings.color,
            "colors": colors if settings.color else None,
            "dtype": plan.dtype.name,
            "align": settings.align,
            "drift": settings.drift,
            "project": settings.project,
            "noise": settings.noise,
            "flatten": settings.flatten,
        },
    }
    return Record(**content)


@cache
def _version() -> str:
    return version("napari-scfnet")


def _source_entry(plan: Plan, index: int) -> dict[str, Any]:
    source = plan.scene.sources[index]
    tone = plan.survey.tones[index]
    files = source.stack.files
    entry: dict[str, Any] = {
        "name": source.stack.name,
        "file": files[0].name if files else None,
        "range": plan.survey.ranges[index],
        "weight": plan.weights[index],
        "kind": tone.kind,
    }
    if tone.floor:
        entry["floor"] = tone.floor
    if source.registration:
        entry["registration"] = source.registration
    return entry


def _identity(plan: Plan, record: Record) -> str | None:
    """What an interrupted run must share with this one to be continued; arrays never qualify."""
    sources = plan.scene.sources
    identities = [source.stack.array.identity for source in sources]
    if not all(identities):
        return None
    numbers = hashlib.sha256()
    if plan.survey.style is not None:
        numbers.update(plan.survey.style.round(3).tobytes())
    for source in sources:
        numbers.update(source.matrices.tobytes())
    return json_hash([identities, dict(record), plan.survey.identity, numbers.hexdigest()])
