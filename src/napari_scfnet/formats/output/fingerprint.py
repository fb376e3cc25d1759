"""Whether the files behind a Stack have changed, told without reading them."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_scfnet.core.contrast import central_sample
from napari_scfnet.core.stack import Stack

LITTER = (".DS_Store", "Thumbs.db")  # which a file manager writes when it shows a folder


def digest(*values: object) -> str:
    """A short name for values whose `repr` says all about them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def fingerprint(stack: Stack, *settings: object) -> str | None:
    """Changes whenever the pixels might; None if that cannot be told."""
    if stack.array.identity is None:
        return None
    states = state_of(stack.files)
    return digest(stack.array.identity, stack.shape, stack.dtype, settings, states)


def portable_fingerprint(stack: Stack) -> str:
    """Stays when the files are moved or their permissions change.

    Archives may give other files the same times, so some of the pixels count too.
    """
    states = [
        (path.name, status.st_size, int(status.st_mtime)) for path, status in statuses(stack.files)
    ]
    pixels = hashlib.sha256(central_sample(stack).tobytes()).digest()
    return digest(stack.sizes, states, pixels)


def state_of(paths: Sequence[Path]) -> str:
    """Changes whenever these files are touched, moved or replaced."""
    return digest(
        [
            (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            for path, status in statuses(paths)
        ]
    )


class InputWatch:
    """Notices files that are written to while they are being read."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._before = self._states()

    def check(self) -> None:
        changed = self._before ^ self._states()
        if changed:
            raise OSError(
                f"{min(changed)[0]} changed during the run, so the result would mix its old and "
                "new pixels. Nothing was written. Run again once that file is complete."
            )

    def _states(self) -> set[tuple[Path, int, int]]:
        return {
            (path, status.st_size, status.st_mtime_ns) for path, status in statuses(self._paths)
        }


def statuses(paths: Sequence[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Of every file there. A folder counts whole, unless some of its members are listed."""
    holders = {parent for path in paths for parent in path.parents}
    for path in paths:
        if path in holders:
            continue
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        for file in files:
            if file.is_file() and file.name not in LITTER:
                yield file, file.stat()
