"""The JSON that every written file carries: its record, and what the format itself cannot hold."""

import json
import math
from dataclasses import replace

import numpy as np

from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio

KEY = "napari-scfnet"
FORMAT = 1


def stamp(stack: Stack) -> str:
    content = {
        "format": FORMAT,
        "record": stack.record,
        "sizes": _sizes(stack),
        "channels": stack.channels,
        "scale": stack.scale,
        "units": stack.units,
        "origin": stack.origin,
        "uneven": stack.uneven,
        "orientation": stack.orientation.tolist(),
        "inverted": stack.inverted,
    }
    return json.dumps({KEY: content})


def restore(stack: Stack, text: str | None) -> Stack:
    """Add what the stamp says, except geometry that another program has since changed."""
    content = parse(text)
    if not content:
        return stack
    stack = replace(stack, record=content["record"], inverted=content.get("inverted", False))
    geometry = {key: content[key] for key in ("scale", "units", "origin", "orientation")}
    channels = stack.channels or content["channels"]
    stamped = replace(stack, channels=channels, uneven=tuple(content["uneven"]), **geometry)
    return stamped if content["sizes"] == _sizes(stack) and _agrees(stack, stamped) else stack


def _agrees(stated: Stack, stamped: Stack) -> bool:
    """Whether all that the format itself states is as it was when the file was written."""
    for axis in set(stated.scale) & set(stated.axes):
        factor = ratio(stated.units.get(axis), stamped.units.get(axis))
        step, start = stamped.scale.get(axis, 1), stamped.origin.get(axis, 0)
        found = stated.origin[axis] * factor if axis in stated.origin else start
        is_as_fine = math.isclose(stated.scale[axis] * factor, step, rel_tol=1e-4)
        if not (is_as_fine and math.isclose(found, start, rel_tol=1e-5, abs_tol=step / 100)):
            return False
    # OME-TIFF can say that Z runs downward, and no more of an orientation.
    is_turned = not np.allclose(stated.orientation[1:], np.eye(3)[1:])
    return not is_turned or np.allclose(stated.orientation, stamped.orientation, atol=1e-4)


def parse(text: str | None) -> dict:
    """The content of a stamp; nothing for any other text."""
    if not (text and text.startswith(f'{{"{KEY}"')):
        return {}
    return dict(json.JSONDecoder().raw_decode(text)[0][KEY])


def _sizes(stack: Stack) -> dict[str, int]:
    return {axis: n for axis, n in stack.sizes.items() if n > 1}
