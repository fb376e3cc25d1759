"""Whose fault it is when reading fails: the file's, the machine's, or ours."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_scfnet.core.cache import TemporaryFolderError
from napari_scfnet.core.errors import UnreadableError
from napari_scfnet.core.parallel import Stopped
from napari_scfnet.formats.registry import READERS

MACHINE_ERRORS = (errno.ENOSPC, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
NEVER_THE_FILE = (MemoryError, NameError, ImportError, Stopped, TemporaryFolderError)
# From a format's library these mean a file that it cannot parse; from our code, an oversight.
SLIPS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError)
LIBRARIES = {library for reader in READERS.values() for library in reader.libraries}


class ReaderFaultError(OSError, ValueError):
    """Our own code failed on a file, which may well be sound."""


@contextmanager
def read_errors(path: Path | str) -> Iterator[None]:
    """Each format's library fails in its own way; give users one error that names the file."""
    try:
        yield
    except (UnreadableError, ReaderFaultError, *NEVER_THE_FILE):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_ERRORS:
            raise
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        if _is_our_fault(error):
            raise ReaderFaultError(
                f"napari-scfnet failed while reading {path} ({type(error).__name__}: {cause}). "
                "If other programs open the file, this is a bug: please report it."
            ) from error
        is_worded = type(error) is ValueError or isinstance(error, OSError)
        hint = "" if is_worded else " It may be damaged or truncated."
        raise UnreadableError(f"Cannot read {path}: {cause}.{hint}") from error


def _is_our_fault(error: Exception) -> bool:
    # The libraries' compiled decoders leave no frames, but have classes of their own.
    is_slip = isinstance(error, SLIPS) or type(error) in (RuntimeError, NotImplementedError)
    frames = traceback.walk_tb(error.__traceback__)
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
    return is_slip and not packages & LIBRARIES
