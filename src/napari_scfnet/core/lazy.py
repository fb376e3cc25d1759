"""Arrays that produce only the region asked for, with no task graph in between."""

from __future__ import annotations

import itertools
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Box = tuple[slice, ...]
"""One slice per axis: not empty, within bounds, with its start, stop and a positive step."""


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n, 1) for n in shape)


def at_end(*parts: slice) -> Any:
    """The index that applies `parts` to the last axes."""
    return ..., *parts


def span(part: slice) -> range:
    return range(part.start, part.stop, part.step)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(len(span(part)) for part in box)


def blocks(shape: Sequence[int], block: Sequence[int]) -> Iterator[Box]:
    """Cut an array into blocks, in C order."""
    sides = zip(shape, block, strict=True)
    return itertools.product(
        *([slice(i, min(i + b, n), 1) for i in range(0, n, b)] for n, b in sides)
    )


def count_blocks(shape: Sequence[int], block: Sequence[int]) -> int:
    return math.prod(-(-n // b) for n, b in zip(shape, block, strict=True))


def fitting_block(shape: Sequence[int], size: int) -> tuple[int, ...]:
    """A block of at most `size` elements that cuts `shape` evenly, last axes first."""
    block: list[int] = []
    for n in reversed(shape):
        cuts = -(-n // max(1, size // math.prod(block)))
        block.insert(0, -(-n // cuts))
    return tuple(block)


class Lazy(ABC):
    """An array that NumPy, dask and napari can slice. Subclasses define `read`."""

    identity: str | None = None
    """Text that, with the state of the files behind the array, settles every value."""

    files: tuple[Path, ...] = ()

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(int(n) for n in shape)
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.ndim = len(self.shape)

    @abstractmethod
    def read(self, box: Box) -> np.ndarray:
        """The values in `box`, as `dtype`. The caller must not change them."""

    def __getitem__(self, key: Any) -> np.ndarray:
        keys = key if isinstance(key, tuple) else (key,)
        keys += (slice(None),) * (self.ndim - len(keys))
        picks = [range(n)[k] for n, k in zip(self.shape, keys, strict=True)]
        ranges = [p if isinstance(p, range) else range(p, p + 1) for p in picks]
        kept = [len(p) for p in picks if isinstance(p, range)]
        if not all(ranges):
            return np.empty(kept, self.dtype)
        ends = [sorted((r[0], r[-1])) for r in ranges]
        box = tuple(slice(a, b + 1, abs(r.step)) for r, (a, b) in zip(ranges, ends, strict=True))
        backwards = [axis for axis, r in enumerate(ranges) if r.step < 0]
        return np.flip(self.read(box), tuple(backwards)).reshape(kept)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.read(whole(self.shape)), dtype, copy=copy)


class Wrapped(Lazy):
    """A NumPy, zarr or similar array."""

    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype)
        self.array, self.files = array, files_behind(array)

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.array[box], self.dtype)


def files_behind(array: Any) -> tuple[Path, ...]:
    """The file of a memory map or the folder of a zarr array, also from inside a dask graph."""
    if isinstance(array, Lazy):
        return array.files
    if hasattr(array, "dask"):
        layers = (
            layer for name, layer in array.dask.layers.items() if name.startswith("original-")
        )
        originals = (getattr(node, "value", node) for layer in layers for node in layer.values())
        return tuple(path for original in originals for path in files_behind(original))
    store = getattr(array, "store", None)
    path = getattr(array, "filename", None) or getattr(store, "root", getattr(store, "path", None))
    return (Path(path),) if path and isinstance(path, str | os.PathLike) else ()


class View(Lazy):
    """A crop of `parent`, less the axes picked by an integer, with the rest put in `order`."""

    def __init__(self, parent: Lazy, picks: Sequence[range | int], order: Sequence[int]) -> None:
        self.parent, self.order = parent, list(order)
        self.ranges = [p if isinstance(p, range) else range(p, p + 1) for p in picks]
        super().__init__([len(self.ranges[axis]) for axis in order], parent.dtype)
        self.files = parent.files
        self.identity = parent.identity and f"{parent.identity} {self.ranges} {self.order}"

    def read(self, box: Box) -> np.ndarray:
        ranges = list(self.ranges)
        for axis, part in zip(self.order, box, strict=True):
            ranges[axis] = ranges[axis][part]
        values = self.parent.read(tuple(slice(r[0], r[-1] + 1, r.step) for r in ranges))
        dropped = [axis for axis in range(values.ndim) if axis not in self.order]
        return values.transpose(dropped + self.order)[(0,) * len(dropped)]


class Pieces(Lazy):
    """An array whose first `depth` axes choose a piece; `piece` takes their flat index."""

    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, depth: int, piece: Callable[[int], Lazy]
    ) -> None:
        super().__init__(shape, dtype)
        self.depth, self.piece = depth, piece

    def read(self, box: Box) -> np.ndarray:
        values = np.empty(extent(box), self.dtype)
        outer, inner = box[: self.depth], box[self.depth :]
        places = itertools.product(*map(span, outer))
        for target, place in zip(values.reshape(-1, *extent(inner)), places, strict=True):
            index = int(np.ravel_multi_index(place, self.shape[: self.depth])) if place else 0
            target[...] = self.piece(index).read(inner)
        return values


class Converted(Lazy):
    """`parent` through a function of each value, which may add last axes of shape `extra`."""

    def __init__(
        self,
        parent: Lazy,
        function: Callable[[np.ndarray], np.ndarray],
        dtype: DTypeLike,
        extra: Sequence[int] = (),
    ) -> None:
        super().__init__((*parent.shape, *extra), dtype)
        self.parent, self.function = parent, function

    def read(self, box: Box) -> np.ndarray:
        values = self.function(self.parent.read(box[: self.parent.ndim]))
        return np.asarray(values[at_end(*box[self.parent.ndim :])], self.dtype)
