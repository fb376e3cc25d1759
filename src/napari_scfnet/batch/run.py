"""Many images fused alike, with one set of ranges and one style."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from napari_scfnet.batch.jobs import Inputs, Job, find_jobs, places_of
from napari_scfnet.batch.survey import kind_of, survey_in, typical, unaligned
from napari_scfnet.core.lazy import count_blocks
from napari_scfnet.core.parallel import on_cluster_or_threads
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import tile_shape
from napari_scfnet.formats.output.fingerprint import digest, portable_fingerprint
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.reading import Location, open_images
from napari_scfnet.formats.registry import WRITERS, writers_for
from napari_scfnet.formats.writing import write
from napari_scfnet.fusion.fusing import fuse, model_for
from napari_scfnet.fusion.scene import Region, check_keywords
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import weighted
from napari_scfnet.fusion.survey.surveying import Survey, check_one_of

UNMARKED = ("tile", "device", "base", "model")  # without effect, or part of the survey


@dataclass
class Report:
    """By image name: what was written, what an earlier run had written, and why others failed."""

    written: dict[str, Path] = field(default_factory=dict)
    present: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Fuses one of its images, in this process or on a worker."""

    jobs: list[Job]
    folder: Path
    format: str
    settings: Settings
    survey: Survey
    kind: str
    region: Region | None
    overwrite: bool

    def output(self, job: Job) -> Path:
        return self.folder / (job.name + WRITERS[self.format].suffixes[0])

    def marks(self, job: Job, stacks: list[Stack]) -> dict[str, str]:
        """What a result shares with another run's only if the two are the same."""
        looks = {key: v for key, v in self.settings.keywords().items() if key not in UNMARKED}
        return {
            "image": job.name,
            "files": digest([portable_fingerprint(stack) for stack in stacks]),
            "settings": digest(looks, self.region or None),
            "ranges": digest(self.survey),
        }

    def differences(self, job: Job) -> list[str]:
        """In what the existing result differs from what this run would write."""
        with suppress(ValueError, OSError, KeyError, TypeError):
            theirs = open_images(self.output(job))[0].read().record["batch"]
            return [key for key, mark in self.marks(job, job.read()).items() if theirs[key] != mark]
        return ["files or settings"]

    def __call__(self, index: int, progress: Progress = quiet) -> str | None:
        """The reason, if it fails."""
        job = self.jobs[index]
        try:
            stacks = job.read()
            if (kind := kind_of(unaligned(stacks, self.settings))) != self.kind:
                raise ValueError(f"Its sources are {kind}, where the others' are {self.kind}.")
            keywords = self.settings.keywords()
            fused = fuse(stacks, survey=self.survey, region=self.region, **keywords)
            fused = replace(fused, record=fused.record.changed(batch=self.marks(job, stacks)))
            output, format = self.output(job), self.format
            write(fused, output, overwrite=self.overwrite, format=format, progress=progress)
        except ConnectionError:  # the cluster's fault, not the image's
            raise
        except (ValueError, OSError) as error:
            return str(error)
        return None


def fuse_batch(
    inputs: Inputs,
    folder: Location,
    *,
    pattern: str | None = None,
    format: str | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    part: tuple[int, int] = (1, 1),
    survey: Survey | None = None,
    region: Region | None = None,
    progress: Progress = quiet,
    watch: Callable[[str, str | None], None] = lambda name, reason: None,
    **keywords: Any,
) -> Report:
    """Fuse every image of these files, folders and plates into `folder`, with one survey.

    The folder keeps that survey, so images that are added later are treated alike. An image that
    fails does not stop the rest, and a result that an earlier run made in the same way is kept.

    Parameters
    ----------
    pattern
        Such as "{image}_{channel}": groups one-channel files whose names do not explain themselves.
    overwrite
        Survey again, and replace the results that would differ.
    part
        (3, 16) fuses the third of sixteen shares of the images, as one task of a job array.
    watch
        Called as each image ends, with its name and the reason if it failed.
    keywords
        Those of `fuse`, as are `survey`, `region` and `progress`.
    """
    check_keywords("fuse_batch", keywords, [f.name for f in fields(Settings)])
    settings, format = Settings(**keywords), format or "ome-zarr"
    folder = Path(folder).expanduser().absolute()
    _check(inputs, folder, format, part)
    check_one_of(settings.ranges, survey)
    model, jobs = model_for(settings.method, settings.model), find_jobs(inputs, axes, pattern)
    scenes = typical(jobs, settings)
    weighted(settings.weights, len(scenes[0].sources))  # refused once, not for every image
    survey = survey or survey_in(folder, scenes, settings, model, progress, renew=overwrite)
    survey.check(scenes[0], model)
    settings = replace(settings, ranges=None, model=model or settings.model)  # type: ignore[arg-type]
    share, kind = jobs[part[0] - 1 :: part[1]], kind_of(scenes[0])
    batch = Batch(share, folder, format, settings, survey, kind, region, overwrite)
    report = Report()
    for job in (job for job in share if batch.output(job).exists()):
        if not (differences := batch.differences(job)):
            report.present[job.name] = batch.output(job)
        elif not overwrite:  # new results could not be compared with it
            raise FileExistsError(
                f"{batch.output(job)} was made from other {' and '.join(differences)}. "
                "Choose another folder, or allow overwriting."
            )
    left = [index for index, job in enumerate(share) if job.name not in report.present]

    def tick(phase: Phase = Phase.FUSING, *_: int) -> None:
        done = len(report.written) + len(report.failed)
        progress(phase if phase is Phase.WAITING else Phase.FUSING, done, len(left))

    # Whichever there are more of, images or tiles in each, are spread over the workers.
    grid = scenes[0].grid
    if len(left) > count_blocks(grid.shape, tile_shape(grid.sizes, settings.tile)):
        outcomes = on_cluster_or_threads(batch, left, tick, Phase.FUSING)
    else:
        outcomes = ((index, batch(index, tick)) for index in left)
    for index, reason in outcomes:
        job = share[index]
        if reason is None:
            report.written[job.name] = batch.output(job)
        else:
            report.failed[job.name] = reason
        watch(job.name, reason)
    tick()
    return report


def _check(inputs: Inputs, folder: Path, format: str, part: tuple[int, int]) -> None:
    check_apart(folder.resolve(), [path for path in places_of(inputs) if isinstance(path, Path)])
    if format not in WRITERS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(WRITERS)}.")
    if writers_for(folder.name) and not folder.is_dir():
        raise ValueError(f"A batch fills a folder, and {folder.name} would look like one image.")
    if not 1 <= part[0] <= part[1]:
        raise ValueError(f"The parts of a batch count from 1 to {part[1]}; there is no {part[0]}.")
