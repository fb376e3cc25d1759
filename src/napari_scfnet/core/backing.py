"""Which files another library's array reads, as far as that can be told."""

import mmap
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Backing(NamedTuple):
    files: tuple[Path, ...]
    is_complete: bool  # it reads no file but these


IN_MEMORY = Backing((), is_complete=True)


def backing_of(array: Any) -> Backing:
    """Only NumPy and zarr arrays give a complete answer; an HDF5 file, say, can link to others."""
    if isinstance(array, np.ndarray):
        return _of_numpy(array)
    zarr = sys.modules.get("zarr")
    if zarr and isinstance(array, zarr.Array):
        return _of_zarr_store(array.store)
    names = (
        getattr(array, "filename", None),
        getattr(getattr(array, "file", None), "filename", None),  # h5py
    )
    return Backing(_paths(*names), is_complete=False)


def _of_numpy(array: np.ndarray) -> Backing:
    """A plain array may be a view of a memory map."""
    owner: Any = array
    while owner is not None:
        if isinstance(owner, np.memmap) and owner.filename:
            return Backing(_paths(owner.filename), is_complete=True)
        if isinstance(owner, mmap.mmap):
            return Backing((), is_complete=False)
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return IN_MEMORY


def _of_zarr_store(store: Any) -> Backing:
    from zarr.storage import LocalStore, MemoryStore, ZipStore

    if isinstance(store, MemoryStore):
        return IN_MEMORY
    if isinstance(store, LocalStore):
        return Backing(_paths(store.root), is_complete=True)
    return Backing(_paths(getattr(store, "path", None)), is_complete=isinstance(store, ZipStore))


def _paths(*names: object) -> tuple[Path, ...]:
    return tuple(Path(name) for name in names if isinstance(name, str | os.PathLike) and name)
