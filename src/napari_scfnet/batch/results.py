"""The results in a batch's folder, and whether they were made from a job's files."""

from dataclasses import dataclass
from pathlib import Path

from napari_scfnet.batch.jobs import BatchJob
from napari_scfnet.batch.marks import file_marks, older_file_mark
from napari_scfnet.batch.memo import Memo
from napari_scfnet.formats.reading import open_images


@dataclass(frozen=True)
class Results:
    folder: Path
    suffix: str
    memo: Memo

    def path(self, name: str) -> Path:
        return self.folder / (name + self.suffix)

    def exists(self, name: str) -> bool:
        return self.path(name).exists()

    def marks(self, name: str) -> dict[str, str]:
        """Those that a result was given; none if it is not there or is no batch's."""
        try:
            return open_images(self.path(name))[0].read().record.batch
        except (ValueError, OSError):
            return {}

    def file_marks(self, job: BatchJob) -> dict[str, str]:
        """Those that a result of this job would be given; none if it cannot be read."""
        try:
            return dict(self.memo.get(job.state, "marks", lambda: file_marks(job.read())))
        except (ValueError, OSError):
            return {}

    def remember(self, job: BatchJob, marks: dict[str, str]) -> None:
        self.memo.get(job.state, "marks", lambda: marks)

    def content_of(self, job: BatchJob) -> str | None:
        return self.file_marks(job).get("files")

    def is_made_from(self, name: str, job: BatchJob) -> bool:
        return self.exists(name) and self.has_files_of(self.marks(name), job)

    def has_files_of(self, marks: dict[str, str], job: BatchJob) -> bool:
        if "files" not in marks:
            return False
        if "times" in marks:
            return marks["files"] == self.content_of(job)
        try:
            older = self.memo.get(job.state, "older mark", lambda: older_file_mark(job.read()))
        except (ValueError, OSError):
            return False
        return bool(marks["files"] == older)
