"""Many images fused alike, with one set of ranges and one style."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_scfnet.batch.jobs import BatchJob, Locations, find_jobs, places_of
from napari_scfnet.batch.marks import Marker
from napari_scfnet.batch.report import BatchReport, JobOutcome
from napari_scfnet.batch.survey import describe_sources, survey_in, typical_scenes, unaligned_scene
from napari_scfnet.core.errors import OtherResultsError
from napari_scfnet.core.lazy import count_blocks
from napari_scfnet.core.notes import collecting_notes, note
from napari_scfnet.core.parallel import on_cluster_or_threads
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import tile_shape
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.reading import Location, open_images
from napari_scfnet.formats.registry import WRITERS, writers_for
from napari_scfnet.formats.writing import write
from napari_scfnet.fusion.plan import check_ranges, make_plan, model_for, with_base_of
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import Settings, settings_for
from napari_scfnet.fusion.sources import each
from napari_scfnet.fusion.survey.survey import Survey


@dataclass(frozen=True)
class BatchRun:
    """Fuses one of its jobs, in this process or on a worker."""

    jobs: list[BatchJob]
    folder: Path
    format: str
    settings: Settings
    survey: Survey
    usual_sources: str
    region: Region | None
    overwrite: bool

    def output(self, job: BatchJob) -> Path:
        return self.folder / (job.name + WRITERS[self.format].suffixes[0])

    def marker(self) -> Marker:
        return Marker(self.settings, self.survey, self.region)

    def __call__(self, index: int, progress: Progress = quiet) -> JobOutcome:
        failure = None
        with collecting_notes() as notes:
            try:
                self._fuse(self.jobs[index], progress)
            except ConnectionError:  # the cluster's fault, not the image's
                raise
            except (ValueError, OSError) as error:
                failure = str(error)
        return JobOutcome(failure, tuple(notes))

    def _fuse(self, job: BatchJob, progress: Progress) -> None:
        stacks = job.read()
        for stack in stacks:
            for text in stack.notes:
                note(text)
        sources = describe_sources(unaligned_scene(stacks, self.settings))
        if sources != self.usual_sources:
            raise ValueError(
                f"Its sources are {sources}, where the others' are {self.usual_sources}."
            )
        plan = make_plan(stacks, self.settings, survey=self.survey)
        fused = fused_stack(plan, self.region)
        record = fused.record.changed(batch=self.marker().marks(job.name, stacks))
        write(
            replace(fused, record=record),
            self.output(job),
            overwrite=self.overwrite,
            format=self.format,
            progress=progress,
        )


def fuse_batch(
    inputs: Locations,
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
) -> BatchReport:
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
    settings = settings_for("fuse_batch", keywords)
    format = format or "ome-zarr"
    folder = Path(folder).expanduser().absolute()
    _check(inputs, folder, format, part)
    check_ranges(settings, survey)
    model = model_for(settings)
    jobs = find_jobs(inputs, axes, pattern)

    scenes = typical_scenes(jobs, settings)
    if survey:
        stacks = [source.stack for source in scenes[0].sources]
        base = with_base_of(survey, stacks, settings.changed(channels=None)).base
        settings = settings.changed(base=base)
        scenes = typical_scenes(jobs, settings)
    typical = scenes[0]
    each(settings.weights, len(typical.sources), "weights")  # refused once, not for every image
    survey = survey or survey_in(folder, scenes, settings, progress, renew=overwrite)
    survey.matched(typical)

    number, parts = part
    run = BatchRun(
        jobs=jobs[number - 1 :: parts],
        folder=folder,
        format=format,
        settings=settings.changed(ranges=None, model=model),  # a worker may not have its file
        survey=survey,
        usual_sources=describe_sources(typical),
        region=region,
        overwrite=overwrite,
    )
    report = BatchReport(present=_done_before(run))
    left = [index for index, job in enumerate(run.jobs) if job.name not in report.present]

    def tick(phase: Phase = Phase.FUSING, *_: int) -> None:
        done = len(report.written) + len(report.failed)
        progress(phase if phase is Phase.WAITING else Phase.FUSING, done, len(left))

    for index, outcome in _outcomes(run, left, typical.grid, tick):
        job = run.jobs[index]
        report.add(job.name, run.output(job), outcome)
        watch(job.name, outcome.failure)
    tick()
    for text in report.summarise_notes():
        note(text)
    return report


def _check(inputs: Locations, folder: Path, format: str, part: tuple[int, int]) -> None:
    check_apart(folder.resolve(), [path for path in places_of(inputs) if isinstance(path, Path)])
    if format not in WRITERS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(WRITERS)}.")
    if writers_for(folder.name) and not folder.is_dir():
        raise ValueError(f"A batch fills a folder, and {folder.name} would look like one image.")
    number, parts = part
    if not 1 <= number <= parts:
        raise ValueError(f"The parts of a batch count from 1 to {parts}; there is no {number}.")


def _done_before(run: BatchRun) -> dict[str, Path]:
    """The results that an earlier run made in the same way.

    Other results are refused unless they may be replaced, since new ones would not compare.
    """
    marker = run.marker()
    done = {}
    for job in run.jobs:
        output = run.output(job)
        if not output.exists():
            continue
        try:
            found = open_images(output)[0].read().record["batch"]
            differences = marker.differences(job.name, job.read(), found)
        except (ValueError, OSError, KeyError):
            differences = ["files or settings"]
        if not differences:
            done[job.name] = output
        elif not run.overwrite:
            raise OtherResultsError(f"{output} was made from other {' and '.join(differences)}.")
    return done


def _outcomes(
    run: BatchRun, indices: list[int], grid: Stack, tick: Callable[..., None]
) -> Iterator[tuple[int, JobOutcome]]:
    """Whichever there are more of, images or tiles in each, are spread over the workers."""
    tiles = count_blocks(grid.shape, tile_shape(grid.sizes, run.settings.tile))
    if len(indices) > tiles:
        return on_cluster_or_threads(run, indices, tick, Phase.FUSING)
    return ((index, run(index, tick)) for index in indices)
