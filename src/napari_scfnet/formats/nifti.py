"""Read and write NIfTI. Its axes run X, Y, Z, T, and its world is RAS where ours is LPS."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener

from napari_scfnet.core.lazy import Converted, Lazy
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.raw import Raw
from napari_scfnet.core.stack import Stack, geometry
from napari_scfnet.core.units import ratio
from napari_scfnet.formats import stamp
from napari_scfnet.formats.output.rows import rows
from napari_scfnet.formats.pixels import Decoded, check_length
from napari_scfnet.formats.stored import Entry, Stored

REVERSE = np.eye(4)[[2, 1, 0, 3]]
TO_RAS = np.diag([-1, -1, 1, 1]) @ REVERSE
LENGTHS = {"m": "meter", "mm": "mm", "µm": "micron"}
TIMES = {"s": "sec", "ms": "msec", "µs": "usec"}
COMMENT = 6  # the code of a header extension that holds text
UNPACKED_AT_ONCE = 2**24  # values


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
        unpack = partial(_unpack, path, proxy.offset, math.prod(shape), dtype)
        array = Decoded((object(), 0), shape, dtype, unpack)
    if (proxy.slope, proxy.inter) != (1, 0):
        slope, intercept = float(proxy.slope), float(proxy.inter)
        dtype = np.result_type(array.dtype, np.float32)
        array = Converted(array, lambda values: values * slope + intercept, dtype)
    comments = [e.content for e in header.extensions if e.get_code() == COMMENT]
    texts = (comment.decode(errors="replace") for comment in comments)
    stored = Stored(array, axes, _geometry(image), stamp=next(filter(stamp.parse, texts), None))
    return [Entry("", lambda: stored)]


def _geometry(image: Any) -> dict[str, Any]:
    header = image.header
    length, time = header.get_xyzt_units()
    world = header.get_value_label("sform_code" if header["sform_code"] else "qform_code")
    is_placed = world != "unknown"
    unit = "mm" if length == "unknown" and is_placed else length
    about = geometry(TO_RAS.T @ image.affine @ REVERSE, unit)
    if image.ndim > 3:
        about["scale"]["T"], about["units"]["T"] = header.get_zooms()[3], time
    return about | {"origin": about["origin"] if is_placed else {}, "world": world}


def _unpack(path: Path, offset: int, count: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    with ImageOpener(str(path)) as file:
        file.seek(offset)
        for start in range(0, count, UNPACKED_AT_ONCE):
            yield np.frombuffer(
                file.read(min(UNPACKED_AT_ONCE, count - start) * dtype.itemsize), dtype
            )
        file.read(1)  # the checksum comes after the data


def check(stack: Stack) -> None:
    if len(stack.uneven) > 1:
        raise ValueError("NIfTI cannot hold uneven slice gaps. Write .ome.tif or .ome.zarr.")
    if stack.dtype == np.float16 or ("S" in stack.axes and stack.dtype != np.uint8):
        raise ValueError(
            f"NIfTI cannot hold this image as {stack.dtype}; colour needs uint8. Or write .ome.tif."
        )


def write(stack: Stack, path: Path, progress: Progress) -> None:
    axes = stack.axes.replace("S", "") + "Z" * ("Z" in stack.scale)
    last = max(map("XYZTC".index, axes))
    shape = [stack.sizes.get(axis, 1) for axis in "XYZTC"[: last + 1]]
    header: Any = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype("RGBA"[: stack.sizes["S"]] if "S" in stack.axes else stack.dtype)
    length, time = stack.units.get("X"), stack.units.get("T")
    length = "µm" if length and length not in LENGTHS else length
    time = "s" if time and time not in TIMES else time
    header.set_xyzt_units(LENGTHS.get(length or ""), TIMES.get(time or ""))
    affine = TO_RAS @ stack.affine(length) @ REVERSE
    is_square = np.allclose(stack.orientation.T @ stack.orientation, np.eye(3), atol=1e-4)
    header.set_qform(affine, stack.world if is_square else "unknown")  # it cannot hold a shear
    header.set_sform(affine, stack.world)
    header["pixdim"][4] = stack.scale.get("T", 1) * ratio(stack.units.get("T"), time)
    header.extensions.append(nibabel.nifti1.Nifti1Extension(COMMENT, stamp.stamp(stack).encode()))
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for band in rows(stack, "CTZYXS", progress):
            file.write(band.tobytes())
