"""The images of a batch: files, fields of a plate, and groups of one-channel files."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from napari_scfnet.formats.naming import Group, group, group_by_pattern, natural, stem
from napari_scfnet.formats.reading import Image, Location, format_of, members, open_images
from napari_scfnet.stack import Notice, Stack


@dataclass(frozen=True)
class Job:
    """One image of a batch. Its files are opened only while it is worked on."""

    name: str
    folder: str
    read: Callable[[], list[Stack]]


def find_jobs(
    inputs: Sequence[Location], axes: str | None = None, pattern: str | None = None
) -> list[Job]:
    """Every multichannel image, and every group of one-channel files with matching names."""
    listed: Callable[[Any], list[Image]] = lru_cache(2)(open_images)
    jobs, claimed, singles = [], set(), defaultdict(list)
    for place in (place for given in inputs for place in _places(given)):
        path = Path(place).absolute()
        if path in claimed:
            continue
        try:
            images = listed(place)
            first = images[0].read(axes)
        except (ValueError, OSError):
            singles[path.parent].append(path)  # it fails again, with its reason, in its turn
            continue
        claimed |= set(first.files)
        if first.sizes.get("C", 1) == len(images) == 1 and "://" not in str(place):
            singles[path.parent].append(path)
            continue
        for image in images:
            name = stem(path) + (f"_{image.name or image.index}" if len(images) > 1 else "")
            jobs.append(
                Job(name, path.parent.name, partial(_read_image, listed, place, image.index, axes))
            )
    groups = [
        (name or folder.name, folder.name, found)
        for folder, paths in singles.items()
        for name, found in (
            group_by_pattern(paths, pattern) if pattern else group(paths, apart=True)
        )
    ]
    if not pattern and groups and len(channels := groups[0][2].by_channel()) > 1:
        example = " + ".join(files[0].name for files in channels.values())
        warnings.warn(
            f"Files are grouped by name, as in {example}. If that is wrong, give a pattern.",
            Notice,
            stacklevel=2,
        )
    jobs += [Job(name, folder, partial(_read_group, found, axes)) for name, folder, found in groups]
    if not jobs:
        raise ValueError(f"There is no image in {', '.join(map(str, inputs))}.")
    return _named_apart(jobs)


def _places(given: Location) -> Iterator[Location]:
    """The files and stores in a folder; if it has none, those in its subfolders."""
    path = Path(given)
    if "://" in str(given) or not path.is_dir() or format_of(path):
        yield given
    elif inside := members(path):
        yield from [given] if "dicom" in inside.values() else inside
    else:
        folders = (
            p
            for p in path.iterdir()
            if p.is_dir() and not (p.is_symlink() or p.name.startswith("."))
        )
        yield from (place for folder in sorted(folders, key=natural) for place in _places(folder))


def _read_image(
    listed: Callable[[Any], list[Image]], place: Location, index: int, axes: str | None
) -> list[Stack]:
    return [listed(place)[index].read(axes)]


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
