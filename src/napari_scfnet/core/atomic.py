"""Small files that appear whole or not at all."""

import os
import uuid
from pathlib import Path

from napari_scfnet.core.errors import OutputExistsError


def check_free(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise OutputExistsError(f"{path} exists already.")


def write_whole(path: Path, content: bytes, *, overwrite: bool) -> None:
    """Write beside `path`, then rename."""
    check_free(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
