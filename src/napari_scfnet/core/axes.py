"""The letters that name an image's axes, and the shapes that they allow."""

import math
from collections.abc import Sequence

ORDER = "TCZYXS"
SPACE = "ZYX"
AXIS_NAMES = {"time": "T", "ch": "C", "channel": "C"} | {axis.lower(): axis for axis in "TCZYX"}
MAX_SIDE = 2**22
MAX_PLANES = 10**7
MAX_PIXELS = 10**14


def letter_of(name: object) -> str:
    """The letter of an axis with a name such as "z" or "channel"; empty if it says nothing."""
    return AXIS_NAMES.get(str(name).lower(), "")


def labelled_axes(names: Sequence[object]) -> str:
    """The axes with these names; empty unless each is known, with Y and X among them."""
    axes = "".join(map(letter_of, names))
    are_all_known = len(set(axes)) == len(names)
    return axes if are_all_known and "Y" in axes and "X" in axes else ""


def axes_by_position(ndim: int) -> str:
    """What the axes of an array are taken for when nothing names them."""
    return "TCZYX" if ndim == 5 else "TZYX"[-ndim:]


def check_axes(axes: str, shape: tuple[int, ...]) -> None:
    is_one_each = len(set(axes)) == len(axes) == len(shape)
    if not (is_one_each and set("YX") <= set(axes) <= set(ORDER)):
        raise ValueError(
            f"The axes {axes!r} do not fit the shape {shape}. "
            f"Give one letter of {ORDER} per axis, with Y and X among them."
        )
    sizes = dict(zip(axes, shape, strict=True))
    if 0 in shape:
        raise ValueError(f"The image is empty: its shape is {shape}.")
    if sizes.get("S", 3) not in (3, 4):
        raise ValueError(f"S is RGB or RGBA and cannot be {sizes['S']} long. Channels are C.")
    planes = math.prod(sizes.get(axis, 1) for axis in "TCZ")
    side = max(sizes["Y"], sizes["X"])
    if side > MAX_SIDE or planes > MAX_PLANES or math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"The shape {shape} is past the limit of {MAX_SIDE:,} pixels a side, {MAX_PLANES:,} "
            f"planes or {MAX_PIXELS:.0e} pixels. "
            "If it comes from a file, the header may be damaged."
        )
