"""Arrays that can only be made whole, kept so that many small reads make each once."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
from cachetools import LRUCache
from numpy.typing import DTypeLike

from napari_scfnet.core.lazy import Lazy, Wrapped
from napari_scfnet.core.raw import Raw

MEMORY_BYTES = 2**29
SPILL_BYTES = 2**24  # an array of this size or more goes to a temporary file
ENTRY_BYTES = 4096  # what an entry costs beside its values

Key = tuple[Hashable, Hashable]
"""The owner of an array, and which of the owner's arrays it is."""


class TemporaryFolderError(OSError):
    """The system's temporary folder is full, or cannot be written to."""


class ArrayCache:
    """Keeps small arrays in memory and large ones in temporary files, until others displace them.

    There are at most `most_files` of those, which hold at most `disk_bytes` if that is given.
    """

    def __init__(self, *, most_files: int, disk_bytes: int | None = None) -> None:
        def share_of_disk(array: Lazy) -> float:
            by_size = _bytes(array.shape, array.dtype) / disk_bytes if disk_bytes else 0
            return min(most_files, max(1, most_files * by_size))

        self._in_memory: LRUCache[Key, Lazy] = LRUCache(
            MEMORY_BYTES, lambda array: _bytes(array.shape, array.dtype) + ENTRY_BYTES
        )
        self._on_disk: LRUCache[Key, Lazy] = LRUCache(most_files, share_of_disk)
        self._being_made: set[Key] = set()
        self._gone_owners: list[Hashable] = []
        self._changed = threading.Condition(threading.Lock())

    def get(
        self,
        key: Key,
        shape: Sequence[int],
        dtype: DTypeLike,
        make: Callable[[], Iterable[np.ndarray]],
    ) -> Lazy:
        """The array under `key`. If it is missing, one thread has `make` yield it in C order."""
        is_large = _bytes(shape, dtype) >= SPILL_BYTES
        kept = self._on_disk if is_large else self._in_memory
        with self._changed:
            self._changed.wait_for(lambda: key not in self._being_made)
            self._drop_gone_owners()
            if key in kept:
                return kept[key]
            self._being_made.add(key)
        try:
            array = _spill(make(), shape, dtype) if is_large else _join(make(), shape, dtype)
            with self._changed:
                kept[key] = array
            return array
        finally:
            with self._changed:
                self._being_made.remove(key)
                self._changed.notify_all()

    def forget(self, owner: Hashable) -> None:
        """Drop an owner's arrays. It never waits, since a finalizer may interrupt `get` itself."""
        self._gone_owners.append(owner)
        if self._changed.acquire(blocking=False):
            try:
                self._drop_gone_owners()
            finally:
                self._changed.release()

    def _drop_gone_owners(self) -> None:
        while self._gone_owners:
            owner = self._gone_owners.pop()
            for kept in (self._in_memory, self._on_disk):
                for key in [key for key in kept if key[0] == owner]:
                    del kept[key]


def _bytes(shape: Sequence[int], dtype: DTypeLike) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def _join(parts: Iterable[np.ndarray], shape: Sequence[int], dtype: DTypeLike) -> Lazy:
    flat = [np.asarray(part, dtype).ravel() for part in parts]
    return Wrapped(np.concatenate(flat).reshape(shape))


def _spill(parts: Iterable[np.ndarray], shape: Sequence[int], dtype: DTypeLike) -> Lazy:
    size = _bytes(shape, dtype)
    with _using_temporary_folder(size):
        file = tempfile.TemporaryFile()  # noqa: SIM115
    array = Raw(file, 0, shape, dtype)
    weakref.finalize(array, _discard, file)
    for part in parts:  # whatever fails in making a part is not the folder's fault
        with _using_temporary_folder(size):
            file.write(np.ascontiguousarray(part, dtype).data)
            file.flush()
    if file.tell() != size:
        raise OSError("the data is truncated")
    return array


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries once more to write what did not fit
        file.close()


@contextmanager
def _using_temporary_folder(size: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = tempfile.tempdir or "of the system"
        failure = TemporaryFolderError(
            f"The temporary folder {folder} cannot take {math.ceil(size / 2**20):,} MB of pixels: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to another folder."
        )
        failure.errno = error.errno
        raise failure from error
