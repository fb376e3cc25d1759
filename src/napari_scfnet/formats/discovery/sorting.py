"""From one-channel files to images: by a plate's index where there is one, else by their names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from napari_scfnet.formats.discovery.extras import listed
from napari_scfnet.formats.discovery.groups import Group, natural, review
from napari_scfnet.formats.discovery.naming import group
from napari_scfnet.formats.discovery.patterns import group_by_pattern
from napari_scfnet.formats.discovery.plates import harmony, metaxpress, yokogawa
from napari_scfnet.formats.discovery.plates.index import PlateIndex

INDEX_ERRORS = (SyntaxError, ValueError, LookupError)  # XML's ParseError is a SyntaxError


@dataclass
class Sorted:
    """A folder's images by name, and notes on the folder as a whole."""

    images: list[tuple[str, Group]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sort_files(
    folder: Path, paths: Sequence[Path], *, apart: bool, pattern: str | None = None
) -> Sorted:
    """A bare number in the names is Z or T, unless such files are kept `apart`."""
    found = Sorted()
    if pattern:
        found.images = group_by_pattern(list(paths), pattern)
    else:
        left = set(paths)
        for index in _indexes(folder, paths):
            _add_plate(found, index, left, is_whole=index.folder == folder)
            left -= {plane.path for plane in index.planes}
        found.images += group(list(left), apart=apart)
    review([image for _, image in found.images])
    return found


def listing_index(folder: Path) -> PlateIndex | None:
    """The index in this very folder, if it is of a kind that lists its files."""
    for instrument in (harmony, yokogawa):
        for name in instrument.NAMES:
            path = folder / name
            if path.is_file():
                status = path.stat()
                return _parsed(instrument, path, (status.st_size, status.st_mtime_ns))
    return None


@lru_cache(2)
def _parsed(instrument: ModuleType, path: Path, state: object) -> PlateIndex:
    try:
        index: PlateIndex = instrument.read_index(path)
    except INDEX_ERRORS as error:
        return _unreadable(path.parent, path.name, error)
    return index


def _indexes(folder: Path, paths: Sequence[Path]) -> list[PlateIndex]:
    for place in (folder, folder.parent):
        index = listing_index(place)
        if index and (place == folder or set(paths) & {plane.path for plane in index.planes}):
            return [index]
    try:
        return metaxpress.read_indexes(folder, paths)
    except INDEX_ERRORS as error:
        return [_unreadable(folder, "The HTD file", error)]


def _unreadable(folder: Path, name: str, error: Exception) -> PlateIndex:
    text = f"{name} cannot be read ({error}), so the files are grouped by their names alone."
    return PlateIndex(folder, [], {}, notes=[text])


def _add_plate(found: Sorted, index: PlateIndex, paths: set[Path], *, is_whole: bool) -> None:
    """The fields that some of `paths` belong to."""
    fields = defaultdict(list)
    for plane in index.planes:
        fields[plane.image].append(plane)
    images = {}
    absent = []
    projections = 0
    for name in sorted(fields, key=natural):
        given = [plane for plane in fields[name] if plane.path in paths]
        if not given:
            if is_whole and not any(plane.path.exists() for plane in fields[name]):
                absent.append(name)
            continue
        image = index.image_of(given)
        projections += len(given) - len(image.files)
        for plane in fields[name]:
            if plane.z is not None and plane.path not in paths and not plane.path.exists():
                image.flaw = f"{plane.path.name}, which the plate's index lists, is missing"
        images[name] = image
    found.images += _named_as_files(images)
    found.notes += index.notes
    if absent:
        found.notes.append(f"The plate's index lists fields without a file: {listed(absent)}.")
    if projections:
        found.notes.append(
            f"Left out as projections of the planes beside them: {projections} files."
        )


def _named_as_files(images: dict[str, Group]) -> list[tuple[str, Group]]:
    """With the names that the files alone would give, where those tell the same images apart."""
    paths = [path for image in images.values() for path in image.files.values()]
    names = {frozenset(found.files.values()): name for name, found in group(paths, apart=True)}
    keys = [frozenset(image.files.values()) for image in images.values()]
    if all(names.get(key) for key in keys):
        return [(names[key], image) for key, image in zip(keys, images.values(), strict=True)]
    return list(images.items())
