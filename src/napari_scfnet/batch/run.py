"""Many images fused alike, with one set of ranges and one style."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from napari_scfnet.batch.cohorts import Census, Cohort
from napari_scfnet.batch.jobs import BatchJob, Locations, find_jobs, places_of
from napari_scfnet.batch.layouts import describe_types, unaligned_scene
from napari_scfnet.batch.ledger import Ledger
from napari_scfnet.batch.marks import Marker
from napari_scfnet.batch.memo import Memo
from napari_scfnet.batch.report import BatchReport, JobOutcome
from napari_scfnet.batch.results import Results
from napari_scfnet.batch.survey import FolderSurveys
from napari_scfnet.batch.tasks import BatchRun, Task
from napari_scfnet.core.errors import OtherResultsError, TooFewSourcesError, UngroupedFilesError
from napari_scfnet.core.lazy import count_blocks
from napari_scfnet.core.notes import collecting_notes, note
from napari_scfnet.core.parallel import has_cluster, on_cluster_or_threads
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import tile_shape
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.reading import Location
from napari_scfnet.formats.registry import WRITERS, writers_for
from napari_scfnet.fusion.plan import check_ranges, model_for, with_base_of
from napari_scfnet.fusion.scene import Region, check_inverted
from napari_scfnet.fusion.settings import Settings, settings_for
from napari_scfnet.fusion.sources import each
from napari_scfnet.fusion.survey.survey import Survey

LOCK = ".survey.lock"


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

    The folder keeps that survey, so images that are later added to a plate are treated alike; a
    plate that is added later gets its own. An image that fails does not stop the rest, and a result
    that an earlier run made in the same way is kept.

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
    results = Results(folder, WRITERS[format].suffixes[0], Memo(folder))
    jobs = find_jobs(inputs, axes, pattern, results.memo)
    _check_links(jobs, folder)

    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / LOCK):
        results.memo.load()
        ledger = Ledger(folder)
        entries = ledger.enter(jobs, results)
        census = Census(settings, results.memo)
        census.take(jobs, entries, progress)
        _check_cohorts(census, settings)
        if survey is None:
            # With a cluster the device is the workers', and this machine may have none like it.
            here = settings.changed(device=None) if has_cluster() else settings
            kept = FolderSurveys(results, ledger, here, progress)
            surveys = kept.for_each(census.cohorts, renew=overwrite)
        else:
            _fit_to(survey, census, settings)
            surveys = [survey] * len(census.cohorts)
        ledger.save()
        results.memo.save()

    number, parts = part
    names = [entries[job.plate].names[job.key] for job in jobs[number - 1 :: parts]]
    tasks: dict[str, Task] = {}
    for cohort, own_survey in zip(census.cohorts, surveys, strict=True):
        tasks |= _tasks_of(cohort, Marker(settings, own_survey, region), results, overwrite)
    report = BatchReport()
    left = _left_to_do([tasks[name] for name in names if name in tasks], results, report)
    for name in names:
        if name in census.failures:
            report.failed[name] = str(census.failures[name])
            watch(name, report.failed[name])
    total = len(left) + len(report.failed)

    def tick(phase: Phase = Phase.FUSING, *_: int) -> None:
        done = len(report.written) + len(report.failed)
        progress(phase if phase is Phase.WAITING else Phase.FUSING, done, total)

    # A worker may not have the model's file.
    run = BatchRun(left, format, settings.changed(ranges=None, model=model))
    try:
        for index, outcome in _outcomes(run, census.cohorts[0].typical.grid, tick):
            task = left[index]
            report.add(task.member.name, task.output, outcome)
            if outcome.file_marks:
                results.remember(task.member.job, outcome.file_marks)
            watch(task.member.name, outcome.failure)
        tick()
    finally:  # a later run skips these images, and would not give their notes
        for text in report.summarise_notes():
            note(text)
    with filelock.FileLock(folder / LOCK):
        results.memo.save()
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


def _check_links(jobs: list[BatchJob], folder: Path) -> None:
    """An input folder may hold links to files that lie in the output folder."""
    files = {path for job in jobs for path in job.files}
    places = files | {path.parent for path in files}
    check_apart(
        folder.resolve(),
        [path for path in places if path.is_symlink() and _leads_into(path, folder)],
    )


def _leads_into(link: Path, folder: Path) -> bool:
    return link.resolve().is_relative_to(folder.resolve())


def _check_cohorts(census: Census, settings: Settings) -> None:
    """What would fail every image is refused once."""
    if not census.cohorts:
        name, failure = next(iter(census.failures.items()))
        kind = UngroupedFilesError if isinstance(failure, TooFewSourcesError) else ValueError
        raise kind(f"No image of the batch can be fused. {name}: {failure}")
    each(settings.weights, len(census.cohorts[0].typical.sources), "weights")


def _fit_to(survey: Survey, census: Census, settings: Settings) -> None:
    """Fail the cohorts that a given survey cannot serve; refuse it if it serves none."""
    fitting = []
    errors = []
    for cohort in census.cohorts:
        try:
            _check_fit(survey, cohort, settings)
            fitting.append(cohort)
        except ValueError as error:
            errors.append(error)
            census.failures |= {member.name: error for member in cohort.members}
    if not fitting:
        raise errors[0]
    census.cohorts = fitting


def _check_fit(survey: Survey, cohort: Cohort, settings: Settings) -> None:
    if cohort.is_odd:
        raise ValueError(f"{_odd_types(cohort)}, so one survey cannot serve both.")
    stacks = cohort.members[0].sources()
    with collecting_notes():
        scene = unaligned_scene(stacks, with_base_of(survey, stacks, settings))
    check_inverted(scene, settings, survey.matched(scene).ranges)


def _odd_types(cohort: Cohort) -> str:
    return f"Its values are {describe_types(cohort.typical)}, unlike most of its plate's"


def _tasks_of(cohort: Cohort, marker: Marker, results: Results, overwrite: bool) -> dict[str, Task]:
    tasks = {}
    for member in cohort.members:
        if cohort.is_odd:
            text = f"{_odd_types(cohort)}, so it has ranges of its own and cannot be compared."
            member = replace(member, notes=(*member.notes, text))
        tasks[member.name] = Task(member, marker, results.path(member.name), overwrite)
    return tasks


def _left_to_do(tasks: list[Task], results: Results, report: BatchReport) -> list[Task]:
    """The results that an earlier run made in the same way go into the report instead.

    Other results are refused unless they may be replaced, since new ones would not compare.
    """
    left = []
    for task in tasks:
        member = task.member
        if not task.output.exists():
            left.append(task)
            continue
        found = results.marks(member.name)
        differences = task.marker.differences(member.settings, found)
        if not results.has_files_of(found, member.job):
            differences = ["files", *differences] if found else ["files or settings"]
        if differences and not task.overwrite:
            causes = " and ".join(differences)
            raise OtherResultsError(f"{task.output} was made from other {causes}.")
        if differences:
            left.append(task)
        elif found.get("times") and found["times"] != results.file_marks(member.job).get("times"):
            text = "Its files have a new date and are too large to compare, so it is fused again."
            member = replace(member, notes=(*member.notes, text))
            left.append(replace(task, member=member, overwrite=True))
        else:
            report.present[member.name] = task.output
    return left


def _outcomes(
    run: BatchRun, grid: Stack, tick: Callable[..., None]
) -> Iterator[tuple[int, JobOutcome]]:
    """Whichever there are more of, images or tiles in each, are spread over the workers."""
    indices = range(len(run.tasks))
    tiles = count_blocks(grid.shape, tile_shape(grid.sizes, run.settings.tile))
    if len(indices) > tiles:
        return on_cluster_or_threads(run, indices, tick, Phase.FUSING)
    return ((index, run(index, tick)) for index in indices)
