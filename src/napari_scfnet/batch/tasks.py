"""The fusing of one image of a batch, in this process or on a worker."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_scfnet.batch import ledger
from napari_scfnet.batch.cohorts import Member
from napari_scfnet.batch.marks import Marker, file_marks
from napari_scfnet.batch.report import JobOutcome
from napari_scfnet.core.errors import UnsharedFolderError
from napari_scfnet.core.notes import collecting_notes, note
from napari_scfnet.core.progress import Progress, quiet
from napari_scfnet.formats.output.fingerprint import InputWatch
from napari_scfnet.formats.writing import write
from napari_scfnet.fusion.plan import make_plan
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.settings import Settings


@dataclass(frozen=True)
class Task:
    member: Member
    marker: Marker
    output: Path
    overwrite: bool


@dataclass(frozen=True)
class BatchRun:
    """Is sent to each worker once, and then called with the index of a task."""

    tasks: list[Task]
    format: str
    settings: Settings

    def __call__(self, index: int, progress: Progress = quiet) -> JobOutcome:
        task = self.tasks[index]
        if not task.output.with_name(ledger.FILE).exists():
            raise UnsharedFolderError(f"A worker does not see the batch in {task.output.parent}.")
        failure = None
        marks = {}
        with collecting_notes() as notes:
            try:
                marks = self._fuse(task, progress)
            except ConnectionError:  # the cluster's fault, not the image's
                raise
            except (ValueError, OSError) as error:
                failure = str(error)
        return JobOutcome(failure, tuple(notes), marks)

    def _fuse(self, task: Task, progress: Progress) -> dict[str, str]:
        """Returns the marks of its files."""
        member = task.member
        stacks = member.job.read()
        watch = InputWatch([path for stack in stacks for path in stack.files])
        for text in (*member.notes, *(text for stack in stacks for text in stack.notes)):
            note(text)
        of_files = file_marks(stacks)
        plan = make_plan(member.sources(stacks), self.settings, survey=task.marker.survey)
        fused = fused_stack(plan, task.marker.region)
        marks = {"image": member.name} | of_files | task.marker.marks(member.settings)
        watch.check()
        write(
            replace(fused, record=fused.record.changed(batch=marks)),
            task.output,
            overwrite=task.overwrite,
            format=self.format,
            progress=progress,
        )
        return of_files
