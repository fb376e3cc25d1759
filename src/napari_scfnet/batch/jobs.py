"""The images of a batch: files, fields of a plate, and groups of one-channel files."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from napari_scfnet.batch.memo import Memo
from napari_scfnet.batch.plates import Plate, is_a_plate, plate_of
from napari_scfnet.batch.walking import within
from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.discovery.extras import (
    SMALL_COPY,
    extras_among,
    is_named_as_extra,
    left_out,
    looks_like_labels,
)
from napari_scfnet.formats.discovery.finding import format_of, sample_of
from napari_scfnet.formats.discovery.groups import Group
from napari_scfnet.formats.discovery.naming import home, stem
from napari_scfnet.formats.discovery.sorting import listing_index, sort_files
from napari_scfnet.formats.output.fingerprint import digest, state_of
from napari_scfnet.formats.reading import Location, located, open_images, read_channels

Locations = Location | Sequence[Location]


@dataclass(frozen=True)
class BatchJob:
    """One image of a batch. Its files are opened only while it is worked on."""

    name: str
    folder: Path
    plate: Plate
    read: Callable[[], list[Stack]]
    files: tuple[Path, ...]
    state: str | None  # changes with its files; None for a URL
    twin: int = 0  # how many earlier images of its folder have its name

    @property
    def key(self) -> str:
        """Tells it from the other images of its plate, wherever that is moved."""
        folders = self.folder.parts[len(self.plate.place.parts) :]
        return "/".join([*folders, self.name, str(self.twin)])


@dataclass(frozen=True)
class _Content:
    """What a file holds: the names of its images, and the channels and files of the first."""

    images: list[str]
    channels: int
    files: list[str]


class _PlateOpener:
    """Lists a plate once for all its fields, in each process that it is sent to."""

    def __init__(self) -> None:
        self.images = lru_cache(2)(open_images)

    def __reduce__(self) -> tuple[object, ...]:
        return _PlateOpener, ()

    def read(self, place: Path | str, index: int, axes: str | None) -> list[Stack]:
        return [self.images(place)[index].read(axes)]

    def describe(self, place: Path | str, axes: str | None) -> dict[str, Any]:
        """The fields of `_Content`. A first image that is damaged fails in its turn."""
        images = self.images(place)
        names = [image.name for image in images]
        try:
            first = images[0].read(axes)
        except (ValueError, OSError):
            return {"images": names, "channels": 1, "files": []}
        beside = Path(place).parent
        files = [os.path.relpath(path, beside) for path in first.files]
        return {"images": names, "channels": first.sizes.get("C", 1), "files": files}


def places_of(inputs: Locations) -> list[Path | str]:
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    places = [located(place) for place in given]
    # A plate is known by its folder's name, which ".." would hide.
    return [
        place.resolve() if isinstance(place, Path) and ".." in place.parts else place
        for place in places
    ]


def find_jobs(
    inputs: Locations,
    axes: str | None = None,
    pattern: str | None = None,
    memo: Memo | None = None,
) -> list[BatchJob]:
    """Every multichannel image, and every group of one-channel files with matching names."""
    memo = memo or Memo()
    opener = _PlateOpener()
    indexed = cache(_indexed_in)
    jobs: list[BatchJob] = []
    singles: dict[Path, list[Path]] = defaultdict(list)  # one-channel files, by their folder
    claimed: set[Path] = set()  # the files that are part of an earlier image
    seen: set[Path] = set()
    places = [place for given in places_of(inputs) for place in within(given, seen)]
    for place in dict.fromkeys(places):
        path = Path(place)
        if path in claimed:
            continue
        listers = [folder for folder in path.parents[:2] if path in indexed(folder)]
        if listers and not pattern:
            singles[listers[0]].append(path)
            continue
        content = _content_of(place, axes, opener, memo)
        siblings = [path.parent / name for name in content.files]
        claimed.update(siblings)
        is_single = content.channels == 1 and len(content.images) <= 1
        if is_single and isinstance(place, Path):
            folder = path.parents[pattern.count("/")] if pattern else home(path)
            singles[folder].append(path)
        else:
            jobs += _jobs_in(place, content, siblings, axes, opener)
    jobs += _grouped(singles, axes, pattern, has_others=bool(jobs))
    if not jobs:
        raise ValueError(f"There is no image in {', '.join(map(str, places_of(inputs)))}.")
    return _with_twins(jobs)


def _indexed_in(folder: Path) -> set[Path]:
    index = listing_index(folder)
    return {plane.path for plane in index.planes} if index else set()


def _content_of(place: Path | str, axes: str | None, opener: _PlateOpener, memo: Memo) -> _Content:
    state = state_of([place]) if isinstance(place, Path) and place.is_file() else None
    try:
        return _Content(**memo.get(state, ("content", axes), partial(opener.describe, place, axes)))
    except (ValueError, OSError):  # it fails again, with its reason, in its turn
        return _Content([""], 1, [])


def _jobs_in(
    place: Path | str,
    content: _Content,
    siblings: list[Path],
    axes: str | None,
    opener: _PlateOpener,
) -> list[BatchJob]:
    path = Path(place)
    files = (path, *siblings) if path.is_file() else (path,)
    state = state_of(files) if isinstance(place, Path) else None
    count = len(content.images)
    is_whole_plate = is_a_plate(path, count)
    jobs = []
    for index, image in enumerate(content.images):
        name = _name(path) + (f"_{image or index}" if count > 1 else "")
        plate = Plate(path) if is_whole_plate else plate_of(path.parent, _name(path))
        read = partial(opener.read, place, index, axes)
        if count > 1 and is_named_as_extra(image) and _has_one_channel(read):
            note(f"Left out as an overview or labels with no other channel: {name}.")
            continue
        own_state = state and digest(state, index, axes)
        jobs.append(BatchJob(name, path.parent, plate, read, files, own_state))
    return jobs


def _name(path: Path) -> str:
    """A well is named as it would be within its plate."""
    store = next((folder for folder in path.parents if folder.suffix == ".zarr"), None)
    return "_".join([stem(store), *path.relative_to(store).parts]) if store else stem(path)


def _grouped(
    singles: dict[Path, list[Path]], axes: str | None, pattern: str | None, *, has_others: bool
) -> list[BatchJob]:
    images = []
    for folder, paths in singles.items():
        extras = extras_among([path for path in paths if path.exists()], sample_of)
        kept = [path for path in paths if path not in extras]
        found = sort_files(folder, kept, apart=True, pattern=pattern)
        for text in (*left_out(extras), *found.notes):
            note(text)
        images += [(folder, name or folder.name, image) for name, image in found.images]
    several = [(folder, image) for folder, _, image in images if len(image.labels("C")) > 1]
    if pattern and not several:
        note(f"The pattern {pattern!r} has no effect, since it groups no one-channel files.")
    by_name = [(folder, image) for folder, image in several if not image.facts]
    if by_name and not pattern:
        _note_grouping(*by_name[0])

    jobs = []
    strays: dict[Path, str] = {}
    for folder, name, image in images:
        files = tuple(image.files.values())
        if (several or has_others) and _is_stray(image):
            strays |= dict.fromkeys(files, "pictures, overviews or labels with no other channel")
            continue
        read = partial(read_channels, image, axes)
        state = digest(state_of(files), image, axes)
        jobs.append(BatchJob(name, folder, plate_of(folder, name), read, files, state))
    for text in left_out(strays):
        note(text)
    return jobs


def _is_stray(image: Group) -> bool:
    """A lone snapshot. One channel of an image that lost the others has a channel's label."""
    paths = list(image.files.values())
    if image.labels("C") != [""] or image.facts or not all(path.is_file() for path in paths):
        return False
    if all(format_of(path) == "picture" or SMALL_COPY.search(path.name) for path in paths):
        return True
    return looks_like_labels(paths[0], sample_of)


def _has_one_channel(read: Callable[[], list[Stack]]) -> bool:
    try:
        return read()[0].sizes.get("C", 1) == 1
    except (ValueError, OSError):  # it fails again, with its reason, in its turn
        return False


def _note_grouping(folder: Path, image: Group) -> None:
    firsts = [str(files[0].relative_to(folder)) for files in image.by_channel().values()]
    example = " + ".join(firsts)
    note(f"Files are grouped by name, as in {example}. If that is wrong, give a pattern.")


def _with_twins(jobs: list[BatchJob]) -> list[BatchJob]:
    uses: Counter[object] = Counter()
    numbered = []
    for job in jobs:
        numbered.append(replace(job, twin=uses[job.folder, job.name]))
        uses[job.folder, job.name] += 1
    return numbered
