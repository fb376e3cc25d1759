"""The JSON that every written file carries: its record, and what the format itself cannot hold."""

import json
from dataclasses import replace

from napari_scfnet.stack import Stack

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
    }
    return json.dumps({KEY: content})


def restore(stack: Stack, text: str | None) -> Stack:
    """Add what the stamp says, except geometry that another program has since changed."""
    content = parse(text)
    if not content:
        return stack
    stack = replace(stack, record=content["record"])
    recalibrated = any(
        abs(step / content["scale"].get(axis, 1) - 1) > 1e-4
        for axis, step in stack.scale.items()
        if axis in stack.axes
    )
    if content["sizes"] != _sizes(stack) or recalibrated:
        return stack
    geometry = {key: content[key] for key in ("scale", "units", "origin", "orientation")}
    return replace(
        stack,
        channels=stack.channels or content["channels"],
        uneven=tuple(content["uneven"]),
        **geometry,
    )


def parse(text: str | None) -> dict:
    """The content of a stamp; nothing for any other text."""
    if not (text and text.startswith(f'{{"{KEY}"')):
        return {}
    return dict(json.JSONDecoder().raw_decode(text)[0][KEY])


def _sizes(stack: Stack) -> dict[str, int]:
    return {axis: n for axis, n in stack.sizes.items() if n > 1}
