"""The hidden folder that an output grows in, and the rename that ends its work."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from napari_scfnet.formats.output.fingerprint import digest

LONGEST_PATH = 259  # characters, on Windows
DEEPEST = 70  # characters that the files within a work folder add to its path, at most


class NotPublishedError(OSError):
    """A result is complete, but could not be given its name."""


@dataclass(frozen=True)
class Work:
    """The places within a work folder. The deepest ones have short names, for Windows' sake."""

    folder: Path
    job: str

    @property
    def tiles(self) -> Path:
        return self.folder / "t"

    @property
    def done(self) -> Path:
        """The log of the finished tiles."""
        return self.folder / self.job / "done"

    def packed(self, suffix: str) -> Path:
        return self.folder / f"result{suffix}"


def work_folder(output: Path) -> Path:
    """`.NAME.partial`, with a short code for a name that would make its paths too long."""
    folder = output.with_name(f".{output.name}.partial")
    code = digest(output.name)[:8]
    is_too_long = len(os.fsencode(folder)) + DEEPEST > LONGEST_PATH
    if is_too_long and len(output.name) > len(code):
        return output.with_name(f".{code}.partial")
    return folder


@contextmanager
def locked_work(output: Path, job: str | None) -> Iterator[Work]:
    """The work folder: kept from an interrupted run of the same `job`, else empty.

    It goes on success. Without a `job` to recognise it by, it goes on failure too, unless it holds
    the finished result.
    """
    work = Work(work_folder(output), job or "unnamed")
    work.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(work.folder / "lock").acquire(blocking=False)
    except filelock.Timeout:
        message = f"Another run is writing {output}. Wait for it, or choose another name."
        raise OSError(message) from None
    keep = job is not None
    try:
        with lock:
            if not (keep and work.done.exists() and work.tiles.exists()):
                _empty(work.folder)
            work.done.parent.mkdir(exist_ok=True)
            yield work
            work.done.unlink()  # before the tiles, so that it never claims one that is gone
            keep = False
    except NotPublishedError:
        keep = True
        raise
    finally:
        if not keep:
            shutil.rmtree(work.folder, ignore_errors=True)


def publish(finished: Path, output: Path) -> None:
    """Give the finished file or store its name. An earlier store leaves with the work folder."""
    earlier = finished.with_name(uuid.uuid4().hex[:8])
    try:
        if output.is_dir() or (output.exists() and finished.is_dir()):
            output.rename(earlier)
        finished.replace(output)
    except OSError as error:
        if earlier.exists():
            earlier.rename(output)
        raise NotPublishedError(
            f"The result is complete, but cannot be named {output}: {error.strerror or error}. "
            "If another program has that file open, close it there and run again. "
            f"Until then the result is kept as {finished}."
        ) from error


def _empty(folder: Path) -> None:
    for log in folder.glob("*/done"):
        log.unlink()
    for old in folder.iterdir():
        if old.is_dir():
            shutil.rmtree(old)
        elif old.name != "lock":
            old.unlink()
