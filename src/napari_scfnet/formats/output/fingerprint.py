"""Whether the files behind a Stack have changed, told without reading them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from napari_scfnet.core.contrast import central_sample
from napari_scfnet.core.stack import Stack


def digest(*values: object) -> str:
    """A short name for values whose `repr` says all about them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def fingerprint(stack: Stack, *settings: object) -> str | None:
    """Changes whenever the pixels might; None if that cannot be told."""
    if stack.array.identity is None:
        return None
    states = [
        (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path, status in _statuses(stack)
    ]
    return digest(stack.array.identity, stack.shape, stack.dtype, stack.tile, settings, states)


def portable_fingerprint(stack: Stack) -> str:
    """Stays when the files are moved or their permissions change.

    Archives may give other files the same times, so some of the pixels count too.
    """
    states = [
        (path.name, status.st_size, int(status.st_mtime)) for path, status in _statuses(stack)
    ]
    pixels = hashlib.sha256(central_sample(stack).tobytes()).digest()
    return digest(stack.sizes, states, pixels)


def _statuses(stack: Stack) -> Iterator[tuple[Path, os.stat_result]]:
    """Of every file of a Stack. A folder counts whole, unless some of its members are listed."""
    holders = {parent for path in stack.files for parent in path.parents}
    for path in stack.files:
        if path in holders:
            continue
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        for file in files:
            if file.is_file():
                yield file, file.stat()
