"""The JSON that every written file carries: its record, and what the format itself cannot hold."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.record import Record
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio

KEY = "napari-scfnet"
FORMAT = 1


def stamp(stack: Stack) -> str:
    content = {
        "format": FORMAT,
        "record": dict(stack.record),
        "sizes": _sizes(stack),
        "channels": stack.channels,
        "kinds": stack.kinds,
        "wavelengths": stack.wavelengths,
        "scale": stack.scale,
        "units": stack.units,
        "origin": stack.origin,
        "uneven": stack.uneven,
        "orientation": stack.orientation.tolist(),
        "world": stack.world,
        "inverted": stack.inverted,
        "full_scale": stack.full_scale,
    }
    return json.dumps({KEY: content})


def with_meaning(stack: Stack, content: dict[str, Any]) -> Stack:
    """Add what a stamp says about the values, which holds wherever the image is moved."""
    return replace(
        _with_kinds(stack, content),
        record=Record(**content["record"]),
        inverted=content.get("inverted", False),
        # Version 0.2.0 did not say, and gave a record to nothing but fused pictures.
        full_scale=content.get("full_scale", bool(content["record"])),
    )


def _with_kinds(stack: Stack, content: dict[str, Any]) -> Stack:
    """They hold unless another program has since taken channels out, or moved them."""
    is_as_many = content["sizes"].get("C", 1) == stack.sizes.get("C", 1)
    if not is_as_many or stack.channels not in ([], content["channels"]):
        return stack
    kinds = [Kind(kind) if kind in list(Kind) else None for kind in content.get("kinds", [])]
    return replace(stack, kinds=kinds, wavelengths=content.get("wavelengths", []))


def with_geometry(stack: Stack, content: dict[str, Any]) -> Stack | None:
    """Add a stamp's geometry and channels; None if another program has since changed the image."""
    states_world = stack.world != "scanner" or stack.frame_of_reference
    stamped = replace(
        stack,
        scale=content["scale"],
        units=content["units"],
        origin=content["origin"],
        orientation=content["orientation"],
        world=stack.world if states_world else content.get("world", stack.world),
        uneven=tuple(content["uneven"]),
        channels=stack.channels or content["channels"],
    )
    return stamped if content["sizes"] == _sizes(stack) and _agrees(stack, stamped) else None


def _agrees(stated: Stack, stamped: Stack) -> bool:
    """Whether all that the format itself states is as it was when the file was written."""
    for axis in set(stated.scale) & set(stated.axes):
        unit = stamped.units.get(axis)
        if axis != "T" and axis in stamped.scale:
            unit = unit or stamped.units.get("X")
        factor = ratio(stated.units.get(axis), unit)
        step = stamped.scale.get(axis, 1)
        if not math.isclose(stated.scale[axis] * factor, step, rel_tol=1e-4):
            return False
        if axis in stated.origin:
            start = stamped.origin.get(axis, 0)
            stated_start = stated.origin[axis] * factor
            if not math.isclose(stated_start, start, rel_tol=1e-5, abs_tol=step / 100):
                return False
    # OME-TIFF can say that Z runs downward, and no more of an orientation.
    is_turned = not np.allclose(stated.orientation[1:], np.eye(3)[1:])
    return not is_turned or np.allclose(stated.orientation, stamped.orientation, atol=1e-4)


def parse(text: str | None) -> dict[str, Any]:
    """The content of a stamp; nothing for any other text."""
    if not (text and text.startswith(f'{{"{KEY}"')):
        return {}
    return dict(json.JSONDecoder().raw_decode(text)[0][KEY])


def _sizes(stack: Stack) -> dict[str, int]:
    return {axis: n for axis, n in stack.sizes.items() if n > 1}
