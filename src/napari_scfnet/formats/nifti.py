"""Read and write NIfTI. Its axes run X, Y, Z, T, and its world is RAS where ours is LPS."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener

from napari_scfnet.formats import stamp
from napari_scfnet.formats.pixels import SPILL_BYTES, Decoded, Raw, check_length
from napari_scfnet.formats.rows import Rows
from napari_scfnet.formats.stored import Entry, Stored
from napari_scfnet.lazy import Converted, Lazy
from napari_scfnet.stack import Stack, geometry
from napari_scfnet.units import ratio

REVERSE = np.eye(4)[[2, 1, 0, 3]]
TO_RAS = np.diag([-1, -1, 1, 1]) @ REVERSE
LENGTHS = {"m": "meter", "mm": "mm", "µm": "micron"}
TIMES = {"s": "sec", "ms": "msec", "µs": "usec"}
COMMENT = 6  # the code of a header extension that holds text


def images(path: Path) -> list[Entry]:
    image: Any = nibabel.load(path)
    proxy, header = image.dataobj, image.header
    if not 2 <= len(proxy.shape) <= 5:
        raise ValueError(f"it has {len(proxy.shape)} axes, and an image has 2 to 5")
    axes, shape, dtype = "XYZTC"[: len(proxy.shape)][::-1], proxy.shape[::-1], proxy.dtype
    if dtype.names:
        axes, shape, dtype = axes + "S", (*shape, len(dtype.names)), np.dtype(np.uint8)
    array: Lazy
    if path.suffix.lower() == ".nii":
        check_length(path, proxy.offset + math.prod(shape) * dtype.itemsize)
        array = Raw(path, proxy.offset, shape, dtype)
    else:
        array = Decoded(
            object(), shape, dtype, lambda: _unpack(path, proxy.offset, math.prod(shape), dtype)
        )
    if (proxy.slope, proxy.inter) != (1, 0):
        slope, intercept = float(proxy.slope), float(proxy.inter)
        array = Converted(
            array, lambda values: values * slope + intercept, np.result_type(array.dtype, "f4")
        )
    length, time = header.get_xyzt_units()
    is_placed = header["sform_code"] or header["qform_code"]
    about = geometry(
        TO_RAS.T @ image.affine @ REVERSE, "mm" if length == "unknown" and is_placed else length
    )
    about["origin"] = about["origin"] if is_placed else {}
    if "T" in axes:
        about["scale"]["T"], about["units"]["T"] = header.get_zooms()[3], time
    comments = [
        e.content.decode(errors="replace") for e in header.extensions if e.get_code() == COMMENT
    ]
    stored = Stored(
        array, axes, about, stamp=next((text for text in comments if stamp.parse(text)), None)
    )
    return [Entry("", lambda: stored)]


def _unpack(path: Path, offset: int, count: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    with ImageOpener(str(path)) as file:
        file.seek(offset)
        for start in range(0, count, SPILL_BYTES):
            yield np.frombuffer(file.read(min(SPILL_BYTES, count - start) * dtype.itemsize), dtype)
        file.read(1)  # the checksum comes after the data


def check(stack: Stack) -> None:
    if len(stack.uneven) > 1:
        raise ValueError("NIfTI cannot hold uneven slice gaps. Write .ome.tif or .ome.zarr.")
    if stack.dtype == np.float16 or ("S" in stack.axes and stack.dtype != np.uint8):
        raise ValueError(
            f"NIfTI cannot hold this image as {stack.dtype}; colour needs uint8. Or write .ome.tif."
        )


def write(stack: Stack, rows: Rows, path: Path) -> None:
    last = max(
        "XYZTC".index(axis) for axis in stack.axes + "Z" * ("Z" in stack.scale) if axis != "S"
    )
    shape = [stack.sizes.get(axis, 1) for axis in "XYZTC"[: last + 1]]
    header: Any = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype("RGBA"[: stack.sizes["S"]] if "S" in stack.axes else stack.dtype)
    length, time = stack.units.get("X"), stack.units.get("T")
    length = "µm" if length and length not in LENGTHS else length
    time = "s" if time and time not in TIMES else time
    header.set_xyzt_units(LENGTHS.get(length or ""), TIMES.get(time or ""))
    affine = TO_RAS @ stack.affine(length) @ REVERSE
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header["pixdim"][4] = stack.scale.get("T", 1) * ratio(stack.units.get("T"), time)
    header.extensions.append(nibabel.nifti1.Nifti1Extension(COMMENT, stamp.stamp(stack).encode()))
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for band in rows("CTZYXS"):
            file.write(band.tobytes())
