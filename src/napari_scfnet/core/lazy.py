"""Arrays that produce only the region asked for, with no task graph in between."""

from __future__ import annotations

import bisect
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from napari_scfnet.core.backing import backing_of
from napari_scfnet.core.progress import Phase

Box = tuple[slice, ...]
"""One slice per axis: not empty, within bounds, with its start, stop and a positive step."""


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n, 1) for n in shape)


def at_end(*parts: slice) -> Any:
    """The index that applies `parts` to the last axes."""
    return ..., *parts


def span(part: slice) -> range:
    return range(part.start, part.stop, part.step)


def as_range(pick: range | int) -> range:
    return pick if isinstance(pick, range) else range(pick, pick + 1)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(len(span(part)) for part in box)


def divide_up(number: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return -(-number // divisor)


def blocks(shape: Sequence[int], block: Sequence[int]) -> Iterator[Box]:
    """Cut an array into blocks, in C order."""
    parts_by_axis = [
        [slice(start, min(start + side, size), 1) for start in range(0, size, side)]
        for size, side in zip(shape, block, strict=True)
    ]
    return itertools.product(*parts_by_axis)


def count_blocks(shape: Sequence[int], block: Sequence[int]) -> int:
    return math.prod(divide_up(size, side) for size, side in zip(shape, block, strict=True))


def fitting_block(shape: Sequence[int], size: int) -> tuple[int, ...]:
    """A block of at most `size` elements that cuts `shape` evenly, last axes first."""
    block: list[int] = []
    for length in reversed(shape):
        longest = max(1, size // math.prod(block))
        cuts = divide_up(length, longest)
        block.insert(0, divide_up(length, cuts))
    return tuple(block)


def plane_blocks(shape: Sequence[int], side: int) -> list[Box]:
    """Cut TZYX into blocks of at most `side` squared pixels, with small planes together."""
    plane = [min(length, side) for length in shape[2:]]
    planes = fitting_block(shape[:2], side**2 // math.prod(plane))
    return list(blocks(shape, (*planes, *plane)))


class Overlap(NamedTuple):
    """What a slice takes from one of the blocks along an axis."""

    block: int
    within: slice  # counted from the block's start
    target: slice  # counted among the slice's own elements


def overlaps(part: slice, starts: Sequence[int]) -> list[Overlap]:
    """The blocks that `part` touches. `starts` has the start of each, then the end of the last."""
    wanted = span(part)
    first_block = bisect.bisect_right(starts, wanted[0]) - 1
    end_block = bisect.bisect_right(starts, wanted[-1])
    found = []
    for block in range(first_block, end_block):
        start = starts[block]
        target = slice(
            bisect.bisect_left(wanted, start), bisect.bisect_left(wanted, starts[block + 1])
        )
        if inside := wanted[target]:
            within = slice(inside[0] - start, inside[-1] + 1 - start, part.step)
            found.append(Overlap(block, within, target))
    return found


class Lazy(ABC):
    """An array that NumPy, dask and napari can slice. Subclasses define `read`."""

    identity: str | None = None
    """Text that, with the state of the files behind the array, settles every value."""

    files: tuple[Path, ...] = ()
    """The files and folders that it is known to read."""

    may_read_other_files: bool = True
    """Unless a subclass can rule this out, no file is ever replaced by what comes from it."""

    phase: Phase | None = None
    """The work that reading it does, if that is more than fetching values."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(int(n) for n in shape)
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.ndim = len(self.shape)

    @abstractmethod
    def read(self, box: Box) -> np.ndarray:
        """The values in `box`, as `dtype`. The caller must not change them."""

    def read_into(self, box: Box, target: np.ndarray) -> None:
        """An array that computes its values can spare itself a copy of them."""
        target[...] = self.read(box)

    def derives_from(self, *parents: Lazy) -> None:
        """Declare that this array reads these arrays, and nothing else."""
        self.files = tuple(dict.fromkeys(path for parent in parents for path in parent.files))
        self.may_read_other_files = any(parent.may_read_other_files for parent in parents)
        self.phase = self.phase or next((parent.phase for parent in parents if parent.phase), None)

    def __getitem__(self, key: Any) -> np.ndarray:
        keys = key if isinstance(key, tuple) else (key,)
        keys += (slice(None),) * (self.ndim - len(keys))
        picks = [range(size)[part] for size, part in zip(self.shape, keys, strict=True)]
        shape = [len(pick) for pick in picks if isinstance(pick, range)]
        ranges = [as_range(pick) for pick in picks]
        if not all(ranges):
            return np.empty(shape, self.dtype)
        values = self.read(tuple(_forward_slice(indices) for indices in ranges))
        backwards = tuple(axis for axis, indices in enumerate(ranges) if indices.step < 0)
        return np.flip(values, backwards).reshape(shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.read(whole(self.shape)), dtype, copy=copy)


def _forward_slice(indices: range) -> slice:
    first, last = sorted((indices[0], indices[-1]))
    return slice(first, last + 1, abs(indices.step))


class Wrapped(Lazy):
    """A NumPy, zarr, h5py or similar array."""

    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array
        backing = backing_of(array)
        self.files = backing.files
        self.may_read_other_files = not backing.is_complete

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.array[box], self.dtype)


class Blank(Lazy):
    """Zeros that take no room, in a pickle either."""

    may_read_other_files = False

    def read(self, box: Box) -> np.ndarray:
        return np.zeros(extent(box), self.dtype)


class Selection(Lazy):
    """A crop of `parent`, less the axes picked by an integer, with the rest put in `order`."""

    def __init__(self, parent: Lazy, picks: Sequence[range | int], order: Sequence[int]) -> None:
        self.parent = parent
        self.order = list(order)
        self.ranges = [as_range(pick) for pick in picks]
        super().__init__([len(self.ranges[axis]) for axis in order], parent.dtype)
        self.derives_from(parent)
        self.identity = parent.identity and f"{parent.identity} {self.ranges} {self.order}"

    def read(self, box: Box) -> np.ndarray:
        values = self.parent.read(self._in_parent(box))
        return values.transpose(self._dropped + self.order)[(0,) * len(self._dropped)]

    def read_into(self, box: Box, target: np.ndarray) -> None:
        with_dropped = target[(None,) * len(self._dropped)]
        places = np.argsort(self._dropped + self.order)
        self.parent.read_into(self._in_parent(box), with_dropped.transpose(places))

    @property
    def _dropped(self) -> list[int]:
        return [axis for axis in range(self.parent.ndim) if axis not in self.order]

    def _in_parent(self, box: Box) -> Box:
        ranges = list(self.ranges)
        for axis, part in zip(self.order, box, strict=True):
            ranges[axis] = ranges[axis][part]
        return tuple(_forward_slice(indices) for indices in ranges)


def transposed(parent: Lazy, order: Sequence[int]) -> Lazy:
    return Selection(parent, [range(size) for size in parent.shape], order)


class Pieces(Lazy):
    """An array whose first `depth` axes choose a piece; `piece` takes their flat index."""

    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, depth: int, piece: Callable[[int], Lazy]
    ) -> None:
        super().__init__(shape, dtype)
        self.depth = depth
        self.piece = piece

    def read(self, box: Box) -> np.ndarray:
        values = np.empty(extent(box), self.dtype)
        inner = box[self.depth :]
        places = itertools.product(*map(span, box[: self.depth]))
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
        self.parent = parent
        self.function = function
        self.derives_from(parent)

    def read(self, box: Box) -> np.ndarray:
        values = self.function(self.parent.read(box[: self.parent.ndim]))
        return np.asarray(values[at_end(*box[self.parent.ndim :])], self.dtype)
