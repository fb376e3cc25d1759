"""Read PNG and JPEG, and write PNG."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ImageOps, JpegImagePlugin, PngImagePlugin

from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.units import ratio
from napari_scfnet.formats import stamp
from napari_scfnet.formats.output.rows import rows
from napari_scfnet.formats.pixels import Decoded, check_plane
from napari_scfnet.formats.resolution import INCH, calibration
from napari_scfnet.formats.stored import Entry, Stored

PNG = b"\x89PNG"
HEADER_END = 33  # bytes up to the end of a PNG's first chunk
BIT_DEPTH = 24  # the place of that byte in a PNG
EXIF_ORIENTATION = 274  # its values above 4 swap width and height


def images(path: Path) -> list[Entry]:
    with path.open("rb") as file:
        head = file.read(HEADER_END)
    is_png = head.startswith(PNG)
    # These read the header alone, without the size limit that `Image.open` sets for the web.
    kind = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    with kind(path) as picture:
        is_grey = picture.mode in ("1", "L", "LA", "I", "I;16")
        is_turned = not is_png and picture.getexif().get(EXIF_ORIENTATION, 1) > 4
        plane = picture.size if is_turned else picture.size[::-1]
        text = picture.info.get(stamp.KEY)
        dpi = picture.info.get("dpi", (0, 0))
    shape = plane if is_grey else (*plane, 3)
    dtype = np.uint16 if is_png and head[BIT_DEPTH] == 16 else np.uint8
    check_plane(shape, dtype)

    def decode() -> list[np.ndarray]:
        if is_png:  # Pillow would cut 16-bit colour to 8
            samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return [samples[..., : 1 if is_grey else 3]]
        with kind(path) as picture:
            return [np.asarray(ImageOps.exif_transpose(picture).convert("L" if is_grey else "RGB"))]

    array = Decoded((object(), 0), shape, dtype, decode)
    about = {}
    # A stamp is more exact, and a camera's or a scanner's JPEG states only a print size.
    if is_png and not text and all(dpi):
        about = calibration({"X": INCH / dpi[0], "Y": INCH / dpi[1]})
    stored = Stored(array, "YX" if is_grey else "YXS", about, stamp=text)
    return [Entry("", lambda: stored)]


def check(stack: Stack) -> None:
    if any(n > 1 for axis, n in stack.sizes.items() if axis in "TCZ"):
        raise ValueError(
            f"A PNG holds one plane, not {stack.size_text}. Fuse one plane, or write .ome.tif."
        )
    if stack.dtype not in (np.uint8, np.uint16):
        raise ValueError(
            f"A PNG holds uint8 or uint16, not {stack.dtype}. Change the dtype, or write .ome.tif."
        )
    check_plane(stack.shape, stack.dtype)


def write(stack: Stack, path: Path, progress: Progress) -> None:
    values = np.concatenate([band.ravel() for band in rows(stack, stack.axes, progress)])
    plane_shape = stack.shape[stack.axes.index("Y") :]
    difference = imagecodecs.PNG.FILTER.UP  # trying every filter takes longer, and gains little
    encoded = imagecodecs.png_encode(values.reshape(plane_shape), level=1, filter=difference)
    chunks = [_chunk(b"tEXt", f"{stamp.KEY}\0{stamp.stamp(stack)}".encode())]
    if all(axis in stack.units for axis in "XY"):
        per_metre = [round(ratio("m", stack.units[axis]) / stack.scale[axis]) for axis in "XY"]
        if max(per_metre) < 2**31:
            chunks.append(_chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    path.write_bytes(b"".join([encoded[:HEADER_END], *chunks, encoded[HEADER_END:]]))


def _chunk(kind: bytes, content: bytes) -> bytes:
    length = struct.pack(">I", len(content))
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return length + kind + content + checksum
