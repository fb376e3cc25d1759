"""The images of a batch: files, fields of a plate, and groups of one-channel files."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from napari_scfnet.core.errors import Notice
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

Inputs = Location | Sequence[Location]


@dataclass(frozen=True)
class Job:
    """One image of a batch. Its files are opened only while it is worked on."""

    name: str
    folder: str
    read: Callable[[], list[Stack]]


class _Opener:
    """Lists a plate once for all its fields, in each process that it is sent to."""

    def __init__(self) -> None:
        self.images = lru_cache(2)(open_images)

    def __reduce__(self) -> tuple[object, ...]:
        return _Opener, ()

    def read(self, place: Path | str, index: int, axes: str | None) -> list[Stack]:
        return [self.images(place)[index].read(axes)]


def places_of(inputs: Inputs) -> list[Path | str]:
    return [located(given) for given in (inputs if isinstance(inputs, list | tuple) else [inputs])]  # type: ignore[arg-type]


def find_jobs(inputs: Inputs, axes: str | None = None, pattern: str | None = None) -> list[Job]:
    """Every multichannel image, and every group of one-channel files with matching names."""
    opener, jobs, singles = _Opener(), [], defaultdict(list)
    claimed: set[Path] = set()
    for place in (place for given in places_of(inputs) for place in _within(given)):
        if (path := Path(place)) in claimed:
            continue
        images, channels = [], 1
        with suppress(ValueError, OSError):  # it fails again, with its reason, in its turn
            images = opener.images(place)
            first = images[0].read(axes)
            channels = first.sizes.get("C", 1)
            claimed |= set(first.files)
        if not images or (channels == len(images) == 1 and isinstance(place, Path)):
            singles[path.parents[pattern.count("/")] if pattern else home(path)].append(path)
            continue
        for image in images:
            name = _name(path) + (f"_{image.name or image.index}" if len(images) > 1 else "")
            jobs.append(Job(name, path.parent.name, partial(opener.read, place, image.index, axes)))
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
    folders = [p for p in sorted(place.iterdir(), key=natural) if p.is_dir() and p not in inside]
    folders = [p for p in folders if not (p.is_symlink() or p.name.startswith("."))]
    below = {kind for folder in folders if inside for kind in members(folder).values()}
    if not inside or (set(inside.values()) == {"picture"} and below - {"picture"}):
        yield from (found for folder in folders for found in _within(folder))
        return
    if below:
        message = f"{place} holds images itself, so its subfolders are left out. Give them instead."
        warnings.warn(message, Notice, stacklevel=2)
    yield from [place] if "dicom" in inside.values() else inside


def _name(path: Path) -> str:
    """A well is named as it would be within its plate."""
    store = next((folder for folder in path.parents if folder.suffix == ".zarr"), None)
    return "_".join([stem(store), *path.relative_to(store).parts]) if store else stem(path)


def _grouped(singles: dict[Path, list[Path]], axes: str | None, pattern: str | None) -> list[Job]:
    jobs: list[Job] = []
    for folder, paths in singles.items():
        groups = group_by_pattern(paths, pattern) if pattern else group(paths, apart=True)
        for name, found in groups:
            if not (jobs or pattern) and len(channels := found.by_channel()) > 1:
                firsts = (str(files[0].relative_to(folder)) for files in channels.values())
                message = f"Files are grouped by name, as in {' + '.join(firsts)}."
                warnings.warn(f"{message} If that is wrong, give a pattern.", Notice, stacklevel=2)
            jobs.append(Job(name or folder.name, folder.name, partial(_read_group, found, axes)))
    return jobs


def _read_group(found: Group, axes: str | None) -> list[Stack]:
    """One Stack per channel, so that each keeps its own geometry."""
    stacks = {}
    for label, files in found.by_channel().items():
        images = (
            open_images(files[0].parent, tuple(files)) if len(files) > 1 else open_images(files[0])
        )
        if len(images) > 1:
            raise ValueError(f"{files[0].name} and {files[-1].name} are not planes of one image.")
        stacks[label] = images[0].read(axes)
    are_named = len({name for stack in stacks.values() for name in stack.channels}) == len(stacks)
    return [
        stack if are_named else replace(stack, channels=[label]) for label, stack in stacks.items()
    ]


def _named_apart(jobs: list[Job]) -> list[Job]:
    """Make the names fit for files, and distinct even where case is ignored."""
    uses, taken, named = Counter(job.name for job in jobs), set(), []
    for job in jobs:
        full = job.name if uses[job.name] == 1 else f"{job.folder}_{job.name}"
        name = plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", full)
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{plain} ({copies})"
        taken.add(name.casefold())
        named.append(replace(job, name=name))
    return named
