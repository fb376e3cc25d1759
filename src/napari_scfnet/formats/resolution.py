"""Whether a picture's resolution is a calibration, or only the size at which to print it."""

import math
from typing import Any

INCH = 25400.0  # µm
SCREEN_DPI = (72, 96)  # programs write these unasked
PRINT_DPI = (75, 100, 120, 144, 150, 180, 200, 240, 250, 300, 350, 360, 400, 600, 720, 1200)


def calibration(scale: dict[str, float]) -> dict[str, Any]:
    """Keywords of Stack for a pixel of this size in µm, unless that is a print size."""
    if not all(0 < step < math.inf for step in scale.values()) or is_screen_size(scale["X"]):
        return {}
    dpi = INCH / scale["X"]
    if any(math.isclose(dpi, usual, rel_tol=0.002) for usual in PRINT_DPI):
        note = (
            f"Its resolution of {dpi:.0f} pixels per inch is taken for a print size. If a pixel "
            f"is truly {scale['X']:.4g} µm wide, calibrate it, as with Fiji's Set Scale."
        )
        return {"notes": (note,)}
    return in_microns(scale)


def is_screen_size(microns: float) -> bool:
    """A whole number of pixels per centimetre comes only this close."""
    return any(math.isclose(microns * dpi, INCH, rel_tol=0.015) for dpi in SCREEN_DPI)


def in_microns(scale: dict[str, float]) -> dict[str, Any]:
    """Keywords of Stack for steps in µm and seconds."""
    return {"scale": scale, "units": {axis: "s" if axis == "T" else "µm" for axis in scale}}
