"""Which format a path is in, and which images a file or a folder holds."""

import importlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_scfnet.core.contrast import central_sample
from napari_scfnet.formats.discovery.extras import extras_among, left_out
from napari_scfnet.formats.discovery.folder import join
from napari_scfnet.formats.discovery.groups import Group, natural
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.discovery.sorting import listing_index, sort_files
from napari_scfnet.formats.discovery.words import ROLES
from napari_scfnet.formats.failures import read_errors
from napari_scfnet.formats.registry import READERS
from napari_scfnet.formats.stored import Entry, Stored, to_stack

ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
DICOM_INDEX = "DICOMDIR"


@dataclass(frozen=True)
class GroupEntry(Entry):
    """An image that is put together from several files."""

    group: Group


def format_of(path: Path) -> str | None:
    """The module that reads this file or store, if any does."""
    if path.is_dir():
        return "zarr" if any((path / mark).exists() for mark in ZARR_MARKS) else None
    with path.open("rb") as file:
        head = file.read(132)
    for kind, reader in READERS.items():
        if any(head.startswith(mark, offset) for offset, mark in reader.signatures):
            return kind
    name = path.name.lower()
    return next((kind for kind, reader in READERS.items() if name.endswith(reader.suffixes)), None)


def members(path: Path, pattern: str = "*") -> dict[Path, str]:
    """A folder's images in natural order, with their formats; no hidden files."""
    found = {}
    for member in sorted(path.glob(pattern), key=natural):
        name = member.name
        if name.startswith(".") or name.upper() == DICOM_INDEX:
            continue
        is_broken_link = not member.exists()
        if not is_broken_link and (kind := format_of(member)):
            found[member] = kind
    return found


def subfolders(path: Path) -> list[Path]:
    """Those that are neither hidden nor a store."""
    folders = [member for member in path.iterdir() if member.is_dir()]
    plain = [folder for folder in folders if not (folder.name.startswith(".") or format_of(folder))]
    return sorted(plain, key=natural)


def planes_in(path: Path) -> dict[Path, str]:
    """A folder's members, those in folders such as `ZStep_2`, and those that its index lists."""
    found = members(path)
    for folder in subfolders(path):
        if ROLES.fullmatch(folder.name) and not path.resolve().is_relative_to(folder.resolve()):
            found |= {file: kind for file, kind in planes_in(folder).items() if kind != "dicom"}
    if index := listing_index(path):
        found |= {plane.path: "tiff" for plane in index.planes if plane.path.exists()}
    return found


def sample_of(path: Path) -> np.ndarray:
    """Some pixels of a file that holds a single channel."""
    stack = to_stack(_load(path), None)
    if stack.sizes.get("C", 1) > 1:
        raise ValueError("It has several channels.")
    return central_sample(stack)


def dicom_below(path: Path) -> list[Path]:
    """Scanners export DICOM in folders by patient and series."""
    return [member for member, kind in members(path, "*/**/*").items() if kind == "dicom"]


def entries_at(path: Path | str) -> list[Entry]:
    """The images at a path or a URL."""
    if isinstance(path, str):
        return _open("zarr", path)
    if path.name.upper() == DICOM_INDEX:
        path = path.parent
    if kind := format_of(path):
        return _open(kind, path)
    if not path.is_dir():
        titles = ", ".join(reader.title for reader in READERS.values())
        raise ValueError(f"it is none of {titles}. Export it as OME-TIFF")
    return _in_folder(path)


def entry_of(name: str, found: Group) -> GroupEntry:
    return GroupEntry(name, partial(join, found, _load), found)


def _in_folder(path: Path) -> list[Entry]:
    found = planes_in(path)
    slices = [member for member, kind in found.items() if kind == "dicom"]
    if set(found.values()) <= {"picture"}:  # nothing here but a logo, at most
        slices = dicom_below(path)
    if slices:
        others = {member: "not DICOM" for member, kind in found.items() if kind != "dicom"}
        return _noting(_open("dicom", *slices), left_out(others))
    if not found:
        inner = [folder for folder in subfolders(path) if not folder.is_symlink()]
        return _in_folder(inner[0]) if len(inner) == 1 else []
    extras = extras_among(list(found), sample_of)
    whole, loose = _take_whole({file: kind for file, kind in found.items() if file not in extras})
    grouped = sort_files(path, loose, apart=False)
    for name, image in grouped.images:
        if "C" in image.axes and _has_channels(next(iter(image.files.values()))):
            whole += _each_apart(image)
        else:
            whole.append(entry_of(name, image))
    return _noting(whole, [*left_out(extras), *grouped.notes])


def _noting(entries: list[Entry], notes: list[str]) -> list[Entry]:
    """The entries, each with the notes on their folder."""

    def load(entry: Entry) -> Stored:
        return entry.load().noting(*notes)

    def noted(entry: Entry) -> Entry:
        if isinstance(entry, GroupEntry):
            return entry_of(entry.name, replace(entry.group, notes=(*entry.group.notes, *notes)))
        return replace(entry, load=partial(load, entry))

    return list(map(noted, entries)) if notes else entries


def _has_channels(path: Path) -> bool:
    try:
        stored = _load(path)
    except (ValueError, OSError):  # it fails again, with its reason, when its image is read
        return False
    return "C" in stored.axes and stored.array.shape[stored.axes.index("C")] > 1


def _each_apart(image: Group) -> list[Entry]:
    """Files with channels of their own are not each other's channels, whatever their names say."""
    return [entry_of(stem(path), Group("", {(): path})) for path in image.files.values()]


def _load(path: Path) -> Stored:
    with read_errors(path):
        first, *others = entries_at(path)
        stored = first.load()
    about = stored.about | {"files": (path, *stored.about.get("files", ()))}
    if others:
        text = f"{path.name} holds {1 + len(others)} images, of which the first is used."
        about["notes"] = (*about.get("notes", ()), text)
    return replace(stored, about=about)


def _take_whole(found: dict[Path, str]) -> tuple[list[Entry], list[Path]]:
    """The images of multi-file sets, whose files name their own siblings, and the files left."""
    sets: list[Entry] = []
    loose = list(found)
    while loose:
        first = loose[0]
        images = _open(found[first], first)
        siblings = images[0].load().about.get("files", ()) if found[first] == "tiff" else ()
        if len(siblings) < 2 and len(images) == 1 and len(loose) > 1:
            break
        taken = {first, *siblings}
        sets += images
        loose = [member for member in loose if member not in taken]
    return sets, loose


def _open(kind: str, *paths: Path | str) -> list[Entry]:
    try:
        module = importlib.import_module(f"napari_scfnet.formats.{READERS[kind].module}")
    except ModuleNotFoundError as error:
        if not READERS[kind].is_extra:
            raise
        raise ValueError(
            f'{kind.upper()} files need the extra "napari-scfnet[{kind}]". '
            f"Install it, or the package {error.name}"
        ) from error
    return list(module.images(*paths))
