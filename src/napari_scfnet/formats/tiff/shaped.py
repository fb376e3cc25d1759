"""tifffile's own JSON description, into which scripts put ImageJ's or OME's keys."""

import json
from typing import Any

from napari_scfnet.core.units import symbol
from napari_scfnet.formats.channels import number_in
from napari_scfnet.formats.tiff.ome_xml import STEPS


def describe(description: str, plain: dict[str, Any], pixel: dict[str, float]) -> dict[str, Any]:
    """Keywords of Stack, over the `plain` ones; `pixel` is in the resolution tags' own unit."""
    try:
        fields = json.loads(description)
    except ValueError:  # the earliest versions wrote the shape alone
        return plain
    scale = dict(plain.get("scale", {}))
    units = dict(plain.get("units", {}))
    unit = symbol(fields.get("unit"))
    # A resolution that has no unit of its own gets TIFF's default, the inch.
    if unit and not scale and pixel["X"] != 1:
        scale = dict(pixel)
        units = dict.fromkeys(pixel, unit)
    stated = [
        ("Z", fields.get("spacing"), fields.get("zunit", unit)),
        ("T", fields.get("finterval"), fields.get("tunit", "s")),
    ]
    for axis, key in STEPS.items():
        usual_unit = "s" if axis == "T" else "µm"
        stated.append((axis, fields.get(key), fields.get(f"{key}Unit", usual_unit)))
    for axis, value, own_unit in stated:
        if step := number_in(value):
            scale[axis] = abs(step)
            units[axis] = own_unit
    notes = () if "X" in scale else plain.get("notes", ())
    return {"scale": scale, "units": units, "channels": _channel_names(fields), "notes": notes}


def _channel_names(fields: dict[str, Any]) -> list[str]:
    for key in ("Channel", "channel_names", "channels", "Labels"):
        names = fields.get(key)
        if isinstance(names, dict):
            names = names.get("Name")
        if isinstance(names, list):
            return [str(name.get("Name", "") if isinstance(name, dict) else name) for name in names]
    return []
