"""The images of a batch: files, fields of a plate, and groups of one-channel files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.discovery.finding import format_of, members
from napari_scfnet.formats.discovery.naming import (
    Group,
    group,
    group_by_pattern,
    home,
    natural,
    stem,
)
from napari_scfnet.formats.reading import Location, located, open_images

Locations = Location | Sequence[Location]


@dataclass(frozen=True)
class BatchJob:
    """One image of a batch. Its files are opened only while it is worked on."""

    name: str
    folder: str
    read: Callable[[], list[Stack]]


class _PlateOpener:
    """Lists a plate once for all its fields, in each process that it is sent to."""

    def __init__(self) -> None:
        self.images = lru_cache(2)(open_images)

    def __reduce__(self) -> tuple[object, ...]:
        return _PlateOpener, ()

    def read(self, place: Path | str, index: int, axes: str | None) -> list[Stack]:
        return [self.images(place)[index].read(axes)]


def places_of(inputs: Locations) -> list[Path | str]:
    if isinstance(inputs, str | os.PathLike):
        return [located(inputs)]
    return [located(given) for given in inputs]


def find_jobs(
    inputs: Locations, axes: str | None = None, pattern: str | None = None
) -> list[BatchJob]:
    """Every multichannel image, and every group of one-channel files with matching names."""
    opener = _PlateOpener()
    jobs: list[BatchJob] = []
    singles: dict[Path, list[Path]] = defaultdict(list)  # one-channel files, by their folder
    claimed: set[Path] = set()  # the files that are part of an earlier image
    places = [place for given in places_of(inputs) for place in _within(given)]
    for place in places:
        path = Path(place)
        if path in claimed:
            continue
        images = []
        channels = 1
        with suppress(ValueError, OSError):  # it fails again, with its reason, in its turn
            images = opener.images(place)
            first = images[0].read(axes)
            channels = first.sizes.get("C", 1)
            claimed.update(first.files)
        is_single = channels == 1 and len(images) == 1 and isinstance(place, Path)
        if is_single or not images:
            folder = path.parents[pattern.count("/")] if pattern else home(path)
            singles[folder].append(path)
            continue
        for image in images:
            suffix = f"_{image.name or image.index}" if len(images) > 1 else ""
            read = partial(opener.read, place, image.index, axes)
            jobs.append(BatchJob(_name(path) + suffix, path.parent.name, read))
    jobs += _grouped(singles, axes, pattern)
    if not jobs:
        raise ValueError(f"There is no image in {', '.join(map(str, places_of(inputs)))}.")
    return _named_apart(jobs)


def _within(place: Path | str) -> Iterator[Path | str]:
    """The files and stores in a folder; if it has none but pictures, those in its subfolders."""
    if isinstance(place, str) or not place.is_dir() or format_of(place):
        yield place
        return
    inside = members(place)
    subfolders = [
        path
        for path in sorted(place.iterdir(), key=natural)
        if path.is_dir() and not (path in inside or path.is_symlink() or path.name.startswith("."))
    ]
    formats_here = set(inside.values())
    formats_below = {kind for folder in subfolders if inside for kind in members(folder).values()}
    has_only_thumbnails = formats_here == {"picture"} and formats_below - {"picture"}
    if not inside or has_only_thumbnails:
        for folder in subfolders:
            yield from _within(folder)
        return
    if formats_below:
        note(f"{place} holds images itself, so its subfolders are left out. Give them instead.")
    if "dicom" in formats_here:
        yield place
    else:
        yield from inside


def _name(path: Path) -> str:
    """A well is named as it would be within its plate."""
    store = next((folder for folder in path.parents if folder.suffix == ".zarr"), None)
    return "_".join([stem(store), *path.relative_to(store).parts]) if store else stem(path)


def _grouped(
    singles: dict[Path, list[Path]], axes: str | None, pattern: str | None
) -> list[BatchJob]:
    jobs: list[BatchJob] = []
    for folder, paths in singles.items():
        groups = group_by_pattern(paths, pattern) if pattern else group(paths, apart=True)
        for name, found in groups:
            if not jobs and not pattern:
                _note_grouping(found, folder)
            read = partial(_read_group, found, axes)
            jobs.append(BatchJob(name or folder.name, folder.name, read))
    return jobs


def _note_grouping(found: Group, folder: Path) -> None:
    firsts = [str(files[0].relative_to(folder)) for files in found.by_channel().values()]
    if len(firsts) > 1:
        example = " + ".join(firsts)
        note(f"Files are grouped by name, as in {example}. If that is wrong, give a pattern.")


def _read_group(found: Group, axes: str | None) -> list[Stack]:
    """One Stack per channel, so that each keeps its own geometry."""
    stacks = {}
    for label, files in found.by_channel().items():
        if len(files) == 1:
            images = open_images(files[0])
        else:
            images = open_images(files[0].parent, tuple(files))
        if len(images) > 1:
            raise ValueError(f"{files[0].name} and {files[-1].name} are not planes of one image.")
        stacks[label] = images[0].read(axes)
    own_names = {name for stack in stacks.values() for name in stack.channels}
    if len(own_names) == len(stacks):
        return list(stacks.values())
    return [replace(stack, channels=[label]) for label, stack in stacks.items()]


def _named_apart(jobs: list[BatchJob]) -> list[BatchJob]:
    """Make the names fit for files, and distinct even where case is ignored."""
    uses = Counter(job.name for job in jobs)
    taken = set()
    named = []
    for job in jobs:
        full = job.name if uses[job.name] == 1 else f"{job.folder}_{job.name}"
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", full)
        name = plain
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{plain} ({copies})"
        taken.add(name.casefold())
        named.append(replace(job, name=name))
    return named
