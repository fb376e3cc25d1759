"""Pixels on disk: mapped when they are raw, and decoded once when they come in whole planes."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import IO

import cachetools
import numpy as np
from numpy.typing import DTypeLike

from napari_scfnet.core.lazy import Box, Lazy, Pieces, Wrapped

CACHE_BYTES = 2**29
MOST_SPILLED = 32
SPILL_BYTES = CACHE_BYTES // MOST_SPILLED  # larger planes go to a temporary file
MAX_PLANE_BYTES = 2**34


class Raw(Lazy):
    """Values in C order at an offset of a file. Each read maps it anew, so no pages pile up."""

    def __init__(
        self, file: Path | IO[bytes], offset: int, shape: Sequence[int], dtype: DTypeLike
    ) -> None:
        super().__init__(shape, dtype)
        self.file, self.offset, self.stored = file, offset, np.dtype(dtype)

    def read(self, box: Box) -> np.ndarray:
        mapped = self._map()
        values = np.empty(mapped[box].shape, self.dtype)
        # The system maps whole neighbourhoods of each row, so let go of them band by band.
        rows = max(0, self.ndim - 2 - (self.shape[-1] <= 4))
        row_bytes = mapped.strides[rows] * box[rows].step * math.prod(values.shape[:rows])
        step = max(1, SPILL_BYTES // row_bytes)
        for start in range(0, values.shape[rows], step):
            band = (*[slice(None)] * rows, slice(start, start + step))
            values[band] = self._map()[box][band]
        return values

    def _map(self) -> np.ndarray:
        return np.memmap(self.file, self.stored, "r", self.offset, self.shape)


class Decoded(Lazy):
    """Values that can only be decoded as a whole, which `decode` yields in C order.

    They are kept under `key`, in memory or in a temporary file, until others displace them.
    """

    def __init__(
        self,
        key: Hashable,
        shape: Sequence[int],
        dtype: DTypeLike,
        decode: Callable[[], Iterable[np.ndarray]],
    ) -> None:
        super().__init__(shape, dtype)
        self.key, self.decode = key, decode

    def read(self, box: Box) -> np.ndarray:
        return _decoded(self).read(box)


def check_plane(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse what would have to be decoded in one piece and is too large for that."""
    if math.prod(shape) * np.dtype(dtype).itemsize > MAX_PLANE_BYTES:
        raise ValueError(
            f"a plane of {tuple(shape)} is past the limit of {MAX_PLANE_BYTES >> 30} GB "
            "for one piece. Save it in tiles"
        )


def check_length(path: Path, needed: int) -> None:
    if (size := path.stat().st_size) < needed:
        raise OSError(
            f"{path.name} is truncated: it has {size:,} of {needed:,} bytes. Copy it again"
        )


def _cost(plane: Lazy) -> int:
    return min(math.prod(plane.shape) * plane.dtype.itemsize + 4096, SPILL_BYTES)


@cachetools.cached(
    cachetools.LRUCache(CACHE_BYTES, _cost),
    lambda plane: plane.key,
    condition=threading.Condition(),
)
def _decoded(plane: Decoded) -> Lazy:
    if _cost(plane) < SPILL_BYTES:
        parts = [np.asarray(part, plane.dtype).ravel() for part in plane.decode()]
        return Wrapped(np.concatenate(parts).reshape(plane.shape))
    file = tempfile.TemporaryFile()  # noqa: SIM115
    spilled = Raw(file, 0, plane.shape, plane.dtype)
    weakref.finalize(spilled, file.close)
    for part in plane.decode():
        file.write(np.ascontiguousarray(part, plane.dtype).data)
    file.flush()
    if file.tell() != math.prod(plane.shape) * plane.dtype.itemsize:
        raise OSError("the data is truncated")
    return spilled


def framed(
    shape: Sequence[int],
    dtype: DTypeLike,
    depth: int,
    frame: Callable[[tuple[int, ...]], np.ndarray],
) -> Lazy:
    """An array whose first `depth` indices name a frame that is decoded as a whole."""
    check_plane(shape[depth:], dtype)
    owner = object()

    def piece(index: int) -> Lazy:
        place = tuple(map(int, np.unravel_index(index, shape[:depth])))
        return Decoded((owner, index), shape[depth:], dtype, lambda: [frame(place)])

    return Pieces(shape, dtype, depth, piece)
