"""Many images fused alike, with one set of ranges and one style."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.formats.naming import group, stem
from napari_scfnet.formats.reading import Image, Location, format_of, members, open_images
from napari_scfnet.formats.safety import check_apart
from napari_scfnet.formats.writing import FORMATS, write
from napari_scfnet.fusion.fusing import fuse, model_for
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.surveying import RANGE_WINDOWS, judge, pool, take_sample
from napari_scfnet.parallel import Progress, quiet
from napari_scfnet.stack import Stack

SURVEYED = 32  # images at most


@dataclass(frozen=True)
class Job:
    """One image of a batch. Its files are opened only while it is worked on."""

    name: str
    read: Callable[[], list[Stack]]


@dataclass
class Report:
    """By image name: what was written, what an earlier run had written, and why others failed."""

    written: dict[str, Path] = field(default_factory=dict)
    present: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def attempt(self, job: Job) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            self.failed[job.name] = str(error)


def fuse_batch(
    inputs: Sequence[Location],
    folder: Location,
    *,
    format: str | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    region: dict[str, int | slice] | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> Report:
    """Fuse every image of these files, folders and plates into `folder`, with one survey.

    `keywords` are those of `fuse`. An image that fails is reported and does not stop the rest;
    a result that is already there, made with the same settings and ranges, is kept.
    """
    settings, report, format = Settings(**keywords), Report(), format or "ome-zarr"
    check_apart(
        Path(folder).expanduser().resolve(),
        [Path(path) for path in inputs if "://" not in str(path)],
    )
    if format not in FORMATS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    model, jobs = model_for(settings.method, settings.model), find_jobs(inputs, axes)
    unaligned: dict[str, Any] = settings.arrangement() | {"align": None, "drift": False}
    ranges = keywords.pop("ranges", None)
    scenes: dict[str, Scene] = {}
    samples: dict[str, list[np.ndarray]] = {}
    count = min(SURVEYED, len(jobs))
    for job in (jobs[index * len(jobs) // count] for index in range(count)):
        with report.attempt(job):
            scene = arrange(job.read(), **unaligned)
            samples[job.name] = take_sample(scene, progress, math.ceil(2 * RANGE_WINDOWS / count))
            scenes[job.name] = scene
    if not scenes:
        raise ValueError(
            f"No image of the batch can be fused. The first: {next(iter(report.failed.values()))}"
        )
    usual = Counter(map(_kind, scenes.values())).most_common(1)[0][0]
    alike = [name for name, scene in scenes.items() if _kind(scene) == usual]
    survey = judge(
        pool(samples[name] for name in alike),
        scenes[alike[0]],
        ranges,
        model,
        settings.device,
    )
    del scenes, samples
    for index, job in enumerate(jobs):
        with report.attempt(job):
            stacks, output = job.read(), Path(folder, job.name + FORMATS[format][1][0])
            kind = _kind(arrange(stacks, **unaligned))
            if kind != usual:
                raise ValueError(
                    f"Its sources are {', '.join(kind)}, where the others' are {', '.join(usual)}."
                )
            fused = fuse(stacks, survey=survey, region=region, **keywords)
            if not overwrite and _holds(output, fused):
                report.present[job.name] = output
                continue
            tick = partial(_overall, progress, index, len(jobs))
            write(fused, output, overwrite=overwrite, format=format, progress=tick)
            report.written[job.name] = output
    progress("Fusing", len(jobs), len(jobs))
    return report


def find_jobs(inputs: Sequence[Location], axes: str | None = None) -> list[Job]:
    """Every multichannel image, and every group of one-channel files with matching names."""
    listed = lru_cache(2)(open_images)
    places: list[Any] = []
    for given in inputs:
        path = Path(given)
        is_folder = "://" not in str(given) and path.is_dir() and not format_of(path)
        inside = members(path) if is_folder else {}
        places += [given] if not inside or "dicom" in inside.values() else inside
    jobs, singles, claimed = [], [], set()
    for place in places:
        if Path(place).absolute() in claimed:
            continue
        try:
            images = listed(place)
            first = images[0].read(axes)
        except (ValueError, OSError):
            singles.append(Path(place))  # it fails again, with its reason, when its turn comes
            continue
        claimed |= set(first.files)
        if first.sizes.get("C", 1) == len(images) == 1 and "://" not in str(place):
            singles.append(Path(place))
            continue
        for image in images:
            name = stem(Path(place)) + (f"_{image.name or image.index}" if len(images) > 1 else "")
            jobs.append(Job(name, partial(_read_image, listed, place, image.index, axes)))
    return _named_apart(jobs + _grouped(singles, axes))


def _read_image(
    listed: Callable[[Any], list[Image]], place: Location, index: int, axes: str | None
) -> list[Stack]:
    return [listed(place)[index].read(axes)]


def _grouped(paths: list[Path], axes: str | None) -> list[Job]:
    def read(files: list[Path]) -> list[Stack]:
        only = tuple(path.absolute() for path in files)
        return [
            (open_images(only[0].parent, only) if len(only) > 1 else open_images(only[0]))[0].read(
                axes
            )
        ]

    by_folder: dict[Path, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(path.parent, []).append(path)
    return [
        Job(name or folder.resolve().name, partial(read, list(found.files.values())))
        for folder, siblings in by_folder.items()
        for name, found in group(siblings, apart=True).items()
    ]


def _named_apart(jobs: list[Job]) -> list[Job]:
    """Make the names fit for files, and distinct even where case is ignored."""
    taken: set[str] = set()
    named = []
    for job in jobs:
        name = plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", job.name)
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{plain} ({copies})"
        taken.add(name.casefold())
        named.append(Job(name, job.read))
    return named


def _kind(scene: Scene) -> tuple[str, ...]:
    """What the images of a batch must share: their channels' names, where they have any."""
    stacks = [source.stack for source in scene.sources]
    return tuple(("".join(s.channels) or "unnamed") + " (RGB)" * ("S" in s.axes) for s in stacks)


def _holds(output: Path, fused: Stack) -> bool:
    """Whether `output` was made like `fused`, and after its inputs last changed."""
    if not output.exists() or any(
        path.stat().st_mtime > output.stat().st_mtime for path in fused.files if path.is_file()
    ):
        return False
    return open_images(output)[0].read().record == fused.record


def _overall(progress: Progress, index: int, count: int, phase: str, done: int, total: int) -> None:
    progress("Fusing", index, count)
