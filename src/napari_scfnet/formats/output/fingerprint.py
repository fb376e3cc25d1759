"""Whether the files behind a Stack have changed, told without reading them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from napari_scfnet.core.stack import Stack


def digest(*values: object) -> str:
    """A short name for values whose `repr` says all about them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def fingerprint(stack: Stack, *settings: object) -> str | None:
    """Changes whenever the pixels might; None if that cannot be told."""
    if stack.array.identity is None:
        return None
    states = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in _states(stack)]
    return digest(stack.array.identity, stack.shape, stack.dtype, stack.tile, settings, states)


def portable_fingerprint(stack: Stack) -> str:
    """Stays when the files are moved or their permissions change.

    Archives may give other files the same times, so some of the pixels count too.
    """
    states = [(path.name, s.st_size, int(s.st_mtime)) for path, s in _states(stack)]
    return digest(stack.sizes, states, hashlib.sha256(stack.glimpse().tobytes()).digest())


def _states(stack: Stack) -> Iterator[tuple[Path, os.stat_result]]:
    holders = {parent for path in stack.files for parent in path.parents}
    for path in (path for path in stack.files if path not in holders):
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                yield file, file.stat()
