"""The Train widget."""

import json
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.network.catalog import user_folder
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.lanes import Job
from napari_scfnet.widgets.layers.results import PreviewLayer
from napari_scfnet.widgets.models import Library, library_changed
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.train.form import TrainForm
from napari_scfnet.widgets.train.plot import LossPlot
from napari_scfnet.widgets.train.request import Lesson


class TrainWidget(parts.Panel):
    """Adapts the network to the user's images, and keeps the result in their library."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.sources = SourceList(self)
        self.form = TrainForm(self, self.sources)
        self.library, self.plot = Library(self), LossPlot()
        self.train_button = parts.button("Train", "Start a new run.", self.train)
        self.stop_button = parts.button("Stop", "Stop, and keep the best model so far.", self.stop)
        self.resume_button = parts.button(
            "Resume", "Go on with the last unfinished run; open the same images first.", self.resume
        )
        self._chart = parts.holding(self.plot)
        self.lay_out(
            parts.group(
                *self.form.sections,
                parts.folded("My models", "Import, export, rename and delete.", self.library),
            ),
            self._chart,
            parts.group(self.train_button, self.stop_button, self.resume_button, across=True),
        )
        self.before = PreviewLayer(self, "Before training", lambda: None)
        self.after = PreviewLayer(self, "After training", lambda: None)
        self._lane, self._stopping = self.lane(self.fail), threading.Event()
        self._chart.visible = False
        self.set_running(False)

    def train(self) -> None:
        with self.explaining():
            lesson = self.form.lesson()
            if self._lane.is_busy or (
                lesson.checkpoint.exists()
                and not self.confirm(f"Discard the unfinished run {lesson.name}?")
            ):
                return
            self._start(replace(lesson, keywords=lesson.keywords | {"resume": False}))

    def resume(self) -> None:
        with self.explaining():
            if (form := _unfinished()) and not self._lane.is_busy:
                self.form.restore(json.loads(form.read_bytes()))
                self._start(self.form.lesson())

    def stop(self) -> None:
        self._stopping.set()

    def _start(self, lesson: Lesson) -> None:
        self._stopping.clear()
        self.set_running(True)

        form = json.dumps(self.form.values()).encode()

        def work(job: Job) -> str:
            from napari_scfnet.widgets.train.worker import teach

            def show(*news: Any) -> None:  # called just after each checkpoint
                write_whole(lesson.checkpoint.with_suffix(".json"), form, overwrite=True)
                job.tell(self._show, *news)

            return teach(lesson, job.progress, self._stopping.is_set, show)

        self._lane.start(work, self.finish, on_progress=self.status.advance)

    def _show(self, history: Any, before: Any, after: Any) -> None:
        self._chart.visible = True
        self.plot.show_losses(history.training, history.validation)
        if before:
            self.before.show(*before)
        self.after.show(*after)

    def finish(self, news: str) -> None:
        library_changed.emit()
        super().finish(news)

    def set_running(self, running: bool) -> None:
        self.train_button.enabled, self.stop_button.enabled = not running, running
        self.resume_button.enabled = not running and _unfinished() is not None


def _unfinished() -> Path | None:
    """The form of the latest run that left a checkpoint."""
    checkpoints = sorted(
        user_folder("checkpoints").glob("*.safetensors"), key=lambda path: -path.stat().st_mtime
    )
    return next(
        (form for path in checkpoints if (form := path.with_suffix(".json")).exists()), None
    )
