"""`read`: find the format of a path, and open one of its images."""

from __future__ import annotations

import importlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_scfnet.formats import folder
from napari_scfnet.formats.naming import natural, stem
from napari_scfnet.formats.stored import Entry, Stored, to_stack
from napari_scfnet.lazy import Box, Lazy
from napari_scfnet.stack import Notice, Stack

SIGNATURES = {  # a module of this package, by the bytes at an offset
    (128, b"DICM"): "dicom",
    **dict.fromkeys([(0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")], "tiff"),
    **dict.fromkeys([(0, b"\x89PNG"), (0, b"\xff\xd8\xff")], "picture"),
}
SUFFIXES = {
    **dict.fromkeys([".tif", ".tiff", ".companion.ome"], "tiff"),
    **dict.fromkeys([".png", ".jpg", ".jpeg"], "picture"),
    **dict.fromkeys([".nii", ".nii.gz"], "nifti"),
    ".dcm": "dicom",
    ".nd2": "nd2",
    ".czi": "czi",
    ".lif": "lif",
}
EXTRAS = ("nd2", "czi", "lif")
ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")

Location = str | os.PathLike[str]


def read(path: Location, *, axes: str | None = None, image: int = 0) -> Stack:
    """Open an image without loading its pixels.

    Parameters
    ----------
    path
        A file, a zarr store or its URL, or a folder of planes or of DICOM slices.
    axes
        What the axes are, in the file's own order, where it does not say or is wrong.
    image
        Which one, where there are several (`Stack.images` names them).

    What had to be assumed is in `Stack.notes`, and is warned of as a `Notice`.
    """
    images = open_images(path)
    if not 0 <= image < len(images):
        raise ValueError(
            f"{path} holds {len(images)} image(s), numbered from 0; there is no image {image}."
        )
    stack = replace(images[image].read(axes), images=tuple(found.name for found in images))
    if len(images) > 1 and image == 0:
        note = f"It holds {len(images)} images; this is the first. Choose another by its number."
        stack = replace(stack, notes=(*stack.notes, note))
    for note in stack.notes:
        warnings.warn(f"{images[image].label}: {note}", Notice, stacklevel=2)
    return stack


@dataclass(frozen=True)
class Image:
    """One image of a file, not yet opened. It travels to other processes as its address."""

    path: Path | str
    index: int
    only: tuple[Path, ...]  # the files of the folder that count, if not all do
    entry: Entry

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def label(self) -> str:
        return Path(self.path).name

    def __reduce__(self) -> tuple[object, ...]:
        return _image_at, (self.path, self.index, self.only)

    def read(self, axes: str | None = None) -> Stack:
        with _naming(self.path):
            stored = self.entry.load()
            stack = to_stack(stored, axes)
        is_local = isinstance(self.path, Path)
        files = (
            tuple(dict.fromkeys([Path(self.path), *stored.about.get("files", ())]))
            if is_local
            else ()
        )

        def finished(stack: Stack, level: int) -> Stack:
            array = _FromFile(stack.array, self, axes, level)
            array.files = files
            return replace(stack, array=array, name=stem(Path(self.path)), files=files)

        levels = tuple(finished(level, number) for number, level in enumerate(stack.levels, 1))
        return replace(finished(stack, 0), levels=levels)


class _FromFile(Lazy):
    """Names its file in errors, and opens it again in another process."""

    def __init__(self, array: Lazy, image: Image, axes: str | None, level: int) -> None:
        super().__init__(array.shape, array.dtype)
        self.array, self.image, self.axes, self.level = array, image, axes, level
        if isinstance(image.path, Path):  # nothing tells whether a URL's content has changed
            self.identity = f"{image.path} {image.index} {image.only} {axes} {level}"

    def __reduce__(self) -> tuple[object, ...]:
        return _array_at, (self.image, self.axes, self.level)

    def read(self, box: Box) -> np.ndarray:
        with _naming(self.image.path):
            return self.array.read(box)


def open_images(path: Location, only: tuple[Path, ...] = ()) -> list[Image]:
    """All the images at a path; of a folder, `only` some files may count."""
    place = str(path) if "://" in str(path) else Path(path).expanduser().absolute()
    if isinstance(place, Path) and not place.exists():
        raise FileNotFoundError(f"{path} does not exist. Check its name and folder.")
    with _naming(place):
        found = _entries(place, only)
        if not found:
            raise ValueError(
                "it holds no image. If the images are in subfolders, give one of those"
            )
    return [Image(place, index, only, entry) for index, entry in enumerate(found)]


def format_of(path: Path) -> str | None:
    """The module that reads this file or store, if any does."""
    if path.is_dir():
        return "zarr" if any((path / mark).exists() for mark in ZARR_MARKS) else None
    with path.open("rb") as file:
        head = file.read(132)
    by_content = (
        name for (offset, mark), name in SIGNATURES.items() if head.startswith(mark, offset)
    )
    by_suffix = (name for suffix, name in SUFFIXES.items() if path.name.lower().endswith(suffix))
    return next(by_content, None) or next(by_suffix, None)


def members(path: Path) -> dict[Path, str]:
    """A folder's images in natural order, with their formats; no hidden files or thumbnails."""
    paths = [
        p for p in path.iterdir() if not p.name.startswith(".") and "_thumb" not in p.name.lower()
    ]
    return {p: kind for p in sorted(paths, key=natural) if (kind := format_of(p))}


def _entries(path: Path | str, only: tuple[Path, ...]) -> list[Entry]:
    if isinstance(path, str):
        return _open("zarr", path)
    if kind := format_of(path):
        return _open(kind, path)
    if not path.is_dir():
        raise ValueError(
            "it is not TIFF, zarr, NIfTI, DICOM, PNG, JPEG, ND2, CZI or LIF. Export it as OME-TIFF"
        )
    found = {member: format_of(member) or "" for member in only} or members(path)
    if not found:  # scanners export DICOM in folders by patient and series
        nested = (
            p for p in sorted(path.glob("*/**/*")) if p.is_file() and not p.name.startswith(".")
        )
        found = {member: "dicom" for member in nested if format_of(member) == "dicom"}
    if slices := [member for member, kind in found.items() if kind == "dicom"]:
        return _open("dicom", *slices)
    sets: list[Entry] = []
    while found:  # a file of a multi-file set names its own siblings
        first = next(iter(found))
        whole = _open(found[first], first)
        siblings = whole[0].load().about.get("files", ()) if found[first] == "tiff" else ()
        if len(siblings) < 2 and len(found) > 1:
            break
        sets, taken = sets + whole, {first, *siblings}
        found = {member: kind for member, kind in found.items() if member not in taken}

    def load(member: Path) -> Stored:
        with _naming(member):
            return _open(found[member], member)[0].load()

    return sets + folder.images(list(found), load)


def _open(kind: str, *paths: Path | str) -> list[Entry]:
    try:
        module = importlib.import_module(f"napari_scfnet.formats.{kind}")
    except ModuleNotFoundError as error:
        if kind not in EXTRAS:
            raise
        raise ValueError(
            f'{kind.upper()} files need an extra. Run: pip install "napari-scfnet[{kind}]"'
        ) from error
    return list(module.images(*paths))


class UnreadableError(OSError, ValueError):
    """A file is damaged, incomplete, or not what it seems."""


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    """Each format's library fails in its own way; give users one that names the file."""
    try:
        yield
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        hint = (
            ""
            if type(error) in (ValueError, OSError) or isinstance(error, OSError)
            else " It may be damaged or truncated."
        )
        raise UnreadableError(f"Cannot read {path}: {cause}.{hint}") from error


def _image_at(path: Location, index: int, only: tuple[Path, ...]) -> Image:
    return open_images(path, only)[index]


def _array_at(image: Image, axes: str | None, level: int) -> Lazy:
    stack = image.read(axes)
    array: Lazy = (stack, *stack.levels)[level].array
    return array
