"""Pixels that come in whole planes, decoded once; and the checks on a file's claims."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from napari_scfnet.core.cache import ArrayCache, Key
from napari_scfnet.core.lazy import Box, Lazy, Pieces

MAX_PLANE_BYTES = 2**34

_planes = ArrayCache(most_files=32)


class Decoded(Lazy):
    """Values that can only be decoded as a whole, which `decode` yields in C order.

    They are kept under `key`, in memory or in a temporary file, until others displace them.
    """

    def __init__(
        self,
        key: Key,
        shape: Sequence[int],
        dtype: DTypeLike,
        decode: Callable[[], Iterable[np.ndarray]],
    ) -> None:
        super().__init__(shape, dtype)
        self.key = key
        self.decode = decode

    def read(self, box: Box) -> np.ndarray:
        return _planes.get(self.key, self.shape, self.dtype, self.decode).read(box)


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
