"""`read`: open one of the images at a path."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np

from napari_scfnet.core.errors import UnreadableError
from napari_scfnet.core.lazy import Box, Lazy
from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.discovery.finding import GroupEntry, entries_at, entry_of
from napari_scfnet.formats.discovery.groups import Group
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.failures import read_errors
from napari_scfnet.formats.stored import Entry, to_stack

Location = str | os.PathLike[str]

REMOTE = ("http://", "https://", "s3://", "gs://")  # other URLs may lead to local files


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
    stack = _chosen(images, image).read(axes)
    return _announced(stack, images, image)


def read_sources(path: Location, *, axes: str | None = None, image: int = 0) -> list[Stack]:
    """As `read`, but a folder's channels come apart if they cannot form one array."""
    images = open_images(path)
    chosen = _chosen(images, image)
    try:
        stacks = [chosen.read(axes)]
    except UnreadableError:
        if chosen.group is None or "C" not in chosen.group.axes:
            raise
        stacks = read_channels(chosen.group, axes)
    return [_announced(stack, images, image) for stack in stacks]


def read_channels(found: Group, axes: str | None) -> list[Stack]:
    """One Stack for each channel of a group, so that each keeps its own type and geometry."""
    stacks = {}
    for label, files in found.by_channel().items():
        place = files[0] if len(files) == 1 else files[0].parent
        stacks[label] = _image_of(place, found.channel(label)).read(axes)
    own_names = {name for stack in stacks.values() for name in stack.channels}
    if len(own_names) == len(stacks):
        return list(stacks.values())
    return [replace(stack, channels=[label]) for label, stack in stacks.items()]


def _chosen(images: list[FileImage], image: int) -> FileImage:
    if not 0 <= image < len(images):
        raise ValueError(
            f"{images[0].path} holds {len(images)} image(s), numbered from 0; "
            f"there is no image {image}."
        )
    return images[image]


def _announced(stack: Stack, images: list[FileImage], image: int) -> Stack:
    notes = stack.notes
    if len(images) > 1 and image == 0:
        notes += (
            f"It holds {len(images)} images; this is the first. Choose another by its number.",
        )
    for text in notes:
        note(f"{images[image].label}: {text}")
    return replace(stack, images=tuple(found.name for found in images), notes=notes)


@dataclass(frozen=True)
class FileImage:
    """One image of a file, not yet opened. It travels to other processes as its address."""

    path: Path | str
    index: int
    entry: Entry

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def label(self) -> str:
        return Path(self.path).name

    @property
    def group(self) -> Group | None:
        """Its files, if it is put together from several."""
        return self.entry.group if isinstance(self.entry, GroupEntry) else None

    def __reduce__(self) -> tuple[object, ...]:
        # Files may be added to a folder meanwhile, which would change what an index stands for.
        if self.group is not None:
            return _image_of, (self.path, self.group)
        return _image_at, (self.path, self.index)

    def read(self, axes: str | None = None) -> Stack:
        with read_errors(self.path):
            stored = self.entry.load()
            stack = to_stack(stored, axes)
        files: tuple[Path, ...] = ()
        if isinstance(self.path, Path):
            files = tuple(dict.fromkeys([self.path, *stored.about.get("files", ())]))

        def tied_to_file(level: Stack, number: int) -> Stack:
            array = _FromFile(level.array, self, axes, number, files)
            return replace(level, array=array, name=stem(Path(self.path)), files=files)

        levels = [tied_to_file(level, number) for number, level in enumerate(stack.levels, 1)]
        return replace(tied_to_file(stack, 0), levels=tuple(levels))


class _FromFile(Lazy):
    """Names its file in errors, and opens it again in another process."""

    def __init__(
        self, array: Lazy, image: FileImage, axes: str | None, level: int, files: tuple[Path, ...]
    ) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array
        self.image = image
        self.axes = axes
        self.level = level
        self.files = files
        if isinstance(image.path, Path):
            self.identity = f"{image.path} {image.group or image.index} {axes} {level}"
            self.may_read_other_files = False
        else:  # no identity, since nothing tells whether a URL's content has changed
            self.may_read_other_files = not image.path.startswith(REMOTE)

    def __reduce__(self) -> tuple[object, ...]:
        return _array_at, (self.image, self.axes, self.level)

    def read(self, box: Box) -> np.ndarray:
        with read_errors(self.image.path):
            return self.array.read(box)


def located(path: Location) -> Path | str:
    """An absolute path, or a URL as text."""
    text = str(path)
    address = urlsplit(text) if text.lower().startswith("file://") else None
    if address and address.netloc in ("", "localhost"):
        return Path(url2pathname(address.path))
    return text if "://" in text else Path(path).expanduser().absolute()


def open_images(path: Location) -> list[FileImage]:
    """All the images at a path."""
    place = located(path)
    if isinstance(place, Path) and not place.exists():
        raise FileNotFoundError(f"{path} does not exist. Check its name and folder.")
    with read_errors(place):
        found = entries_at(place)
        if not found:
            raise ValueError("it holds no image. If they are in subfolders, give one of those")
    return [FileImage(place, index, entry) for index, entry in enumerate(found)]


def _image_at(path: Location, index: int) -> FileImage:
    return open_images(path)[index]


def _image_of(path: Path, found: Group) -> FileImage:
    return FileImage(path, 0, entry_of("", found))


def _array_at(image: FileImage, axes: str | None, level: int) -> Lazy:
    stack = image.read(axes)
    array: Lazy = (stack, *stack.levels)[level].array
    return array
