"""Write an ImageJ hyperstack, which Fiji opens calibrated without Bio-Formats."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio
from napari_scfnet.formats.output.rows import rows
from napari_scfnet.formats.stamp import stamp
from napari_scfnet.formats.stored import color_bytes

ORDER = "TZCYXS"
ONE_PAGE_BYTES = 2**32 - 2**28  # past this ImageJ, too, writes the first page's tags alone


def check(stack: Stack) -> None:
    allowed = ("uint8",) if "S" in stack.axes else ("uint8", "uint16", "float32")
    if stack.dtype.name not in allowed:
        raise ValueError(
            f"ImageJ holds this image as {' or '.join(allowed)}, not {stack.dtype}. "
            "Change the dtype."
        )
    if stack.sizes["Y"] * stack.sizes["X"] >= 2**31:
        raise ValueError(
            "ImageJ cannot open a plane of over 2 gigapixels. Write OME-TIFF or OME-Zarr."
        )


def write(stack: Stack, path: Path, progress: Progress) -> None:
    axes = "".join(axis for axis in ORDER if axis in stack.axes)
    place = tifffile.imwrite(
        path,
        shape=[stack.sizes[axis] for axis in axes],
        dtype=stack.dtype,
        imagej=True,
        photometric="rgb" if "S" in axes else "minisblack",
        resolution=(1 / _step(stack, "X"), 1 / _step(stack, "Y")),
        metadata={"axes": axes} | _metadata(stack),
        truncate=stack.nbytes > ONE_PAGE_BYTES,
        returnoffset=True,
    )
    assert place is not None
    with path.open("r+b") as file:
        file.seek(place[0])
        for band in rows(stack, ORDER, progress):
            file.write(band.tobytes())


def _step(stack: Stack, axis: str) -> float:
    """In µm or seconds, since Bio-Formats takes those whatever unit the file names."""
    if axis not in stack.scale:
        return 1
    if axis == "T":
        factor = ratio(stack.units.get("T"), "s")
    else:
        factor = ratio(stack.units.get(axis, stack.units.get("X")), "µm")
    return float(f"{stack.scale[axis] * factor:.12g}")


def _metadata(stack: Stack) -> dict[str, Any]:
    metadata: dict[str, Any] = {"Info": stamp(stack)}
    for axis in stack.units:
        key = "unit" if axis == "X" else f"{axis.lower()}unit"
        metadata[key] = "sec" if axis == "T" else "um"
    for axis, key in (("Z", "spacing"), ("T", "finterval")):
        if axis in stack.scale:
            metadata[key] = _step(stack, axis)
    for axis, start in stack.origin.items():
        if axis != "T":
            metadata[f"{axis.lower()}origin"] = -start / stack.scale.get(axis, 1)
    if stack.sizes.get("C", 1) > 1:
        metadata["mode"] = "composite"
        if stack.channels:
            metadata["Labels"] = stack.channels * stack.sizes.get("T", 1) * stack.sizes.get("Z", 1)
        if stack.colors:
            metadata["LUTs"] = [
                np.linspace(0, list(color_bytes(c)), 256).T.astype(np.uint8) for c in stack.colors
            ]
    return metadata
