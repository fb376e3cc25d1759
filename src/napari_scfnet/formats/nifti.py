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
from napari_scfnet.core.stack import SOME_SCANNER, Stack, geometry
from napari_scfnet.core.units import ratio
from napari_scfnet.formats import stamp
from napari_scfnet.formats.output.rows import rows
from napari_scfnet.formats.pixels import Decoded, check_length
from napari_scfnet.formats.stored import Entry, Stored

FILE_AXES = "XYZTC"
REVERSE = np.eye(4)[[2, 1, 0, 3]]
TO_RAS = np.diag([-1, -1, 1, 1]) @ REVERSE
LENGTHS = {"m": "meter", "mm": "mm", "µm": "micron"}
TIMES = {"s": "sec", "ms": "msec", "µs": "usec"}
COMMENT = 6  # the code of a header extension that holds text
UNPACKED_AT_ONCE = 2**24  # values


def images(path: Path) -> list[Entry]:
    image: Any = nibabel.load(path)
    proxy = image.dataobj
    if not 2 <= proxy.ndim <= 5:
        raise ValueError(f"it has {proxy.ndim} axes, and an image has 2 to 5")
    axes = FILE_AXES[: proxy.ndim][::-1]
    shape = proxy.shape[::-1]
    dtype = proxy.dtype
    if dtype.names:  # R, G, B and perhaps A
        axes += "S"
        shape += (len(dtype.names),)
        dtype = np.dtype(np.uint8)
    array: Lazy
    if path.suffix.lower() == ".nii":
        check_length(path, proxy.offset + math.prod(shape) * dtype.itemsize)
        array = Raw(path, proxy.offset, shape, dtype)
    else:
        unpack = partial(_unpack, path, proxy.offset, math.prod(shape), dtype)
        array = Decoded((object(), 0), shape, dtype, unpack)
    slope = float(proxy.slope)
    intercept = float(proxy.inter)
    if (slope, intercept) != (1, 0):
        dtype = np.result_type(array.dtype, np.float32)
        array = Converted(array, lambda values: values * slope + intercept, dtype)
    stored = Stored(array, axes, _geometry(image), stamp=_stamp_in(image.header))
    return [Entry("", lambda: stored)]


def _stamp_in(header: Any) -> str | None:
    for extension in header.extensions:
        if extension.get_code() == COMMENT:
            text = extension.content.decode(errors="replace")
            if stamp.parse(text):
                return str(text)
    return None


def _geometry(image: Any) -> dict[str, Any]:
    header = image.header
    length_unit, time_unit = header.get_xyzt_units()
    world = header.get_value_label("sform_code" if header["sform_code"] else "qform_code")
    is_placed = world != "unknown"
    if length_unit == "unknown" and is_placed:
        length_unit = "mm"
    affine = TO_RAS.T @ image.affine @ REVERSE
    if not is_placed:  # the file has no orientation then, though nibabel supplies one
        affine = np.diag([*np.linalg.norm(affine[:3, :3], axis=0), 1])
    about = geometry(affine, length_unit)
    if image.ndim > 3:
        about["scale"]["T"] = header.get_zooms()[3]
        about["units"]["T"] = time_unit
    if not is_placed:
        about["origin"] = {}
    if world == "scanner":
        about["frame_of_reference"] = SOME_SCANNER
    return about | {"world": world}


def _unpack(path: Path, offset: int, count: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    with ImageOpener(str(path)) as file:
        file.seek(offset)
        for start in range(0, count, UNPACKED_AT_ONCE):
            length = min(UNPACKED_AT_ONCE, count - start)
            yield np.frombuffer(file.read(length * dtype.itemsize), dtype)
        file.read(1)  # the checksum comes after the data


def check(stack: Stack) -> None:
    if len(stack.uneven) > 1:
        raise ValueError("NIfTI cannot hold uneven slice gaps. Write .ome.tif or .ome.zarr.")
    if stack.dtype == np.float16 or ("S" in stack.axes and stack.dtype != np.uint8):
        raise ValueError(
            f"NIfTI cannot hold this image as {stack.dtype}; colour needs uint8. Or write .ome.tif."
        )


def write(stack: Stack, path: Path, progress: Progress) -> None:
    header = _header(stack)
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for band in rows(stack, "CTZYXS", progress):
            file.write(band.tobytes())


def _header(stack: Stack) -> Any:
    axes = stack.axes.replace("S", "")
    if "Z" in stack.scale:  # a plane cut from a volume keeps its thickness
        axes += "Z"
    last = max(map(FILE_AXES.index, axes))
    shape = [stack.sizes.get(axis, 1) for axis in FILE_AXES[: last + 1]]
    header: Any = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype("RGBA"[: stack.sizes["S"]] if "S" in stack.axes else stack.dtype)

    length_unit = stack.units.get("X")
    if length_unit and length_unit not in LENGTHS:
        length_unit = "µm"
    time_unit = stack.units.get("T")
    if time_unit and time_unit not in TIMES:
        time_unit = "s"
    header.set_xyzt_units(LENGTHS.get(length_unit or ""), TIMES.get(time_unit or ""))

    affine = TO_RAS @ stack.affine(length_unit) @ REVERSE
    is_square = np.allclose(stack.orientation.T @ stack.orientation, np.eye(3), atol=1e-4)
    header.set_qform(affine, stack.world if is_square else "unknown")  # it cannot hold a shear
    header.set_sform(affine, stack.world)
    header["pixdim"][4] = stack.scale.get("T", 1) * ratio(stack.units.get("T"), time_unit)
    header.extensions.append(nibabel.nifti1.Nifti1Extension(COMMENT, stamp.stamp(stack).encode()))
    return header
