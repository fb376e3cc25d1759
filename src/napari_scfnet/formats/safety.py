"""What may be written where, and the work folder that an output grows in."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from napari_scfnet.aside import check_free
from napari_scfnet.formats.reading import ZARR_MARKS, format_of, open_images
from napari_scfnet.stack import Stack


def check_apart(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is, holds or lies inside an input, whatever links lead to them."""
    around = {_identify(path) for path in (output, *output.parents)}
    for path in inputs:
        holders = (
            {_identify(parent) for parent in (*path.resolve().parents, *path.parents)}
            if output.is_dir()
            else ()
        )
        if _identify(path) in around or _identify(output) in holders:
            raise ValueError(
                f"The output {output} is, holds or lies inside the input {path}. "
                "Choose another place."
            )


def check_replaceable(output: Path, *, overwrite: bool) -> None:
    check_free(output, overwrite=overwrite)
    if output.exists() and not _is_one_image(output):
        raise FileExistsError(
            f"{output} is not just an earlier image, so it is not replaced. Choose another name."
        )


def work_folder(output: Path) -> Path:
    return output.with_name(f".{output.name}.partial")


@contextmanager
def working(output: Path, job: str | None) -> Iterator[Path]:
    """The work folder: kept from an interrupted run of the same `job`, else empty.

    It goes on success, and on failure too if there is no `job` to recognise it by.
    """
    work = work_folder(output)
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(work / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(
            f"Another run is writing {output}. Wait for it, or choose another name."
        ) from None
    keep, folder = job is not None, work / (job or "unnamed")
    try:
        with lock:
            for old in work.iterdir():
                if old.is_dir() and not (keep and old == folder):
                    shutil.rmtree(old)
            folder.mkdir(exist_ok=True)
            yield folder
            keep = False
    finally:
        if not keep:
            shutil.rmtree(work, ignore_errors=True)


def publish(finished: Path, output: Path) -> None:
    """Give the finished file or store its name. An earlier store leaves with the work folder."""
    if output.is_dir() or (output.exists() and finished.is_dir()):
        output.rename(finished.with_name("earlier"))
    finished.replace(output)


def fingerprint(stack: Stack, *settings: object) -> str | None:
    """Changes whenever the pixels might; None if that cannot be told."""
    if stack.array.identity is None:
        return None
    digest = hashlib.sha256(
        repr((stack.array.identity, stack.shape, stack.dtype, stack.tile, settings)).encode()
    )
    holders = {parent for path in stack.files for parent in path.parents}
    for path in (path for path in stack.files if path not in holders):
        for file in _files(path):
            status = file.stat()
            digest.update(
                repr((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
            )
    return digest.hexdigest()[:24]


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, inner, names in os.walk(path):
        inner.sort()
        yield from (Path(folder, name) for name in sorted(names))


def _identify(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def _is_one_image(path: Path) -> bool:
    """Whether it reads as one image and, if it is a folder, holds nothing else (such as labels)."""
    try:
        images = open_images(path) if format_of(path) else []
    except (OSError, ValueError):
        return False
    if not path.is_dir() or len(images) != 1:
        return len(images) == 1
    import zarr

    from napari_scfnet.formats.zarr import ome

    root = zarr.open(path, mode="r")
    multiscales = ome(root).get("multiscales", []) if isinstance(root, zarr.Group) else []
    own = {
        dataset["path"].split("/")[0]
        for multiscale in multiscales
        for dataset in multiscale["datasets"]
    }
    return bool(own) and {p.name for p in path.iterdir()} <= {
        *own,
        *ZARR_MARKS,
        ".zmetadata",
        ".DS_Store",
    }
