"""Many images fused alike, with one set of ranges and one style."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from napari_scfnet.formats.jobs import Job, find_jobs
from napari_scfnet.formats.reading import Location, open_images
from napari_scfnet.formats.safety import check_apart, fingerprint
from napari_scfnet.formats.writing import FORMATS, write
from napari_scfnet.fusion.fusing import fuse, model_for
from napari_scfnet.fusion.scene import Region, Scene, arrange
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.surveying import RANGE_WINDOWS, Survey, judge, pool, take_sample
from napari_scfnet.parallel import Progress, quiet
from napari_scfnet.stack import Stack

SURVEYED = 32  # images at most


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
    pattern: str | None = None,
    format: str | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    region: Region | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> Report:
    """Fuse every image of these files, folders and plates into `folder`, with one survey.

    `pattern`, such as "{image}_{channel}", groups one-channel files whose names do not explain
    themselves. `keywords` are those of `fuse`. An image that fails is reported and does not stop
    the rest; a result that an earlier run made from the same files in the same way is kept.
    """
    settings, report, format = Settings(**keywords), Report(), format or "ome-zarr"
    folder = Path(folder).expanduser()
    check_apart(folder.resolve(), [Path(path) for path in inputs if "://" not in str(path)])
    if format not in FORMATS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    jobs = find_jobs(inputs, axes, pattern)
    survey, usual = _survey(jobs, settings, progress)
    keywords.pop("ranges", None)

    def mark(stacks: list[Stack]) -> str:
        how = [fingerprint(stack) for stack in stacks], settings, region, survey
        return hashlib.sha256(repr(how).encode()).hexdigest()[:24]

    outputs = {job.name: folder / (job.name + FORMATS[format][1][0]) for job in jobs}
    for job in (job for job in jobs if outputs[job.name].exists() and not overwrite):
        with suppress(ValueError, OSError):
            if open_images(outputs[job.name])[0].read().record.get("batch") == mark(job.read()):
                report.present[job.name] = outputs[job.name]
        if job.name not in report.present:  # new results could not be compared with it
            raise FileExistsError(
                f"{outputs[job.name]} was made from other files, settings or ranges. "
                "Choose another folder, or allow overwriting."
            )
    for index, job in enumerate(jobs):
        if job.name not in report.present:
            with report.attempt(job):
                stacks = job.read()
                if (kind := _kind(_unaligned(stacks, settings))) != usual:
                    raise ValueError(f"Its sources are {kind}, where the others' are {usual}.")
                fused = fuse(stacks, survey=survey, region=region, **keywords)
                fused.record["batch"] = mark(stacks)
                tick = partial(_overall, progress, index, len(jobs))
                write(fused, outputs[job.name], overwrite=overwrite, format=format, progress=tick)
                report.written[job.name] = outputs[job.name]
    progress("Fusing", len(jobs), len(jobs))
    return report


def _survey(jobs: list[Job], settings: Settings, progress: Progress) -> tuple[Survey, str]:
    """The survey of an even choice of the images, and the kind of sources that most have."""
    model, count = model_for(settings.method, settings.model), min(SURVEYED, len(jobs))
    found, report = [], Report()
    for job in (jobs[index * len(jobs) // count] for index in range(count)):
        with report.attempt(job):
            scene = _unaligned(job.read(), settings)
            found.append(
                (scene, take_sample(scene, progress, math.ceil(2 * RANGE_WINDOWS / count)))
            )
    if not found:
        name, reason = next(iter(report.failed.items()))
        raise ValueError(
            f"No image of the batch can be fused; a pattern may group its files. {name}: {reason}"
        )
    usual = Counter(_kind(scene) for scene, _ in found).most_common(1)[0][0]
    scenes, samples = zip(*(pair for pair in found if _kind(pair[0]) == usual), strict=True)
    return judge(pool(samples), scenes[0], settings.ranges, model, settings.device), usual


def _unaligned(stacks: list[Stack], settings: Settings) -> Scene:
    arrangement: dict[str, Any] = settings.arrangement() | {"align": None, "drift": False}
    return arrange(stacks, **arrangement)


def _kind(scene: Scene) -> str:
    """What the images of a batch must share: their channels' names, where they have any."""
    stacks = [source.stack for source in scene.sources]
    return ", ".join(
        ("".join(s.channels) or "unnamed") + " (RGB)" * ("S" in s.axes) for s in stacks
    )


def _overall(progress: Progress, index: int, count: int, phase: str, done: int, total: int) -> None:
    progress("Fusing", index, count)
