"""Which format a path is in, and which images a file or a folder holds."""

import importlib
from pathlib import Path

from napari_scfnet.formats.discovery import folder
from napari_scfnet.formats.discovery.naming import natural
from napari_scfnet.formats.failures import read_errors
from napari_scfnet.formats.registry import READERS
from napari_scfnet.formats.stored import Entry, Stored

ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
DICOM_INDEX = "DICOMDIR"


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
    """A folder's images in natural order, with their formats; no hidden files or thumbnails."""
    found = {}
    for member in sorted(path.glob(pattern), key=natural):
        name = member.name
        if name.startswith(".") or name.upper() == DICOM_INDEX or "_thumb" in name.lower():
            continue
        if kind := format_of(member):
            found[member] = kind
    return found


def dicom_below(path: Path) -> list[Path]:
    """Scanners export DICOM in folders by patient and series."""
    return [member for member, kind in members(path, "*/**/*").items() if kind == "dicom"]


def entries_at(path: Path | str, only: tuple[Path, ...]) -> list[Entry]:
    """The images at a path or a URL; of a folder, `only` some files may count."""
    if isinstance(path, str):
        return _open("zarr", path)
    if path.name.upper() == DICOM_INDEX:
        path = path.parent
    if kind := format_of(path):
        return _open(kind, path)
    if not path.is_dir():
        titles = ", ".join(reader.title for reader in READERS.values())
        raise ValueError(f"it is none of {titles}. Export it as OME-TIFF")
    found = {member: format_of(member) or "" for member in only} or members(path)
    slices = [member for member, kind in found.items() if kind == "dicom"]
    if not only and set(found.values()) <= {"picture"}:  # nothing here but a logo, at most
        slices = dicom_below(path)
    if slices:
        return _open("dicom", *slices)
    sets, loose = _take_sets(found)

    def load(member: Path) -> Stored:
        with read_errors(member):
            return _open(found[member], member)[0].load()

    return sets + folder.images(loose, load)


def _take_sets(found: dict[Path, str]) -> tuple[list[Entry], list[Path]]:
    """The images of multi-file sets, whose files name their own siblings, and the files left."""
    sets: list[Entry] = []
    loose = list(found)
    while loose:
        first = loose[0]
        images = _open(found[first], first)
        siblings = images[0].load().about.get("files", ()) if found[first] == "tiff" else ()
        if len(siblings) < 2 and len(loose) > 1:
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
