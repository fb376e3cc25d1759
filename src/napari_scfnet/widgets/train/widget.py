"""The Train widget."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import napari

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.controls import button
from napari_scfnet.widgets.layout import collapsible, column, from_qt, side_by_side
from napari_scfnet.widgets.model_choice import library_changed
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.tasks import BackgroundTask
from napari_scfnet.widgets.train.before_after import BeforeAfter
from napari_scfnet.widgets.train.form import TrainForm
from napari_scfnet.widgets.train.library import LibraryBrowser
from napari_scfnet.widgets.train.plot import LossPlot
from napari_scfnet.widgets.train.request import TrainRequest
from napari_scfnet.widgets.train.unfinished import latest_form, load_form, save_form
from napari_scfnet.widgets.train.using import ModelUses

if TYPE_CHECKING:
    from napari_scfnet.training.trainer import Update
    from napari_scfnet.widgets.train.worker import Trained


class TrainWidget(Panel):
    """Adapts the network to the user's images, and keeps the result in their library."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.sources = SourceModel(self.viewer.layers, self.listen)
        self.source_list = SourceList(self, self.sources)
        self.form = TrainForm(self, self.source_list)
        self.library = LibraryBrowser(self)
        self.plot = LossPlot()
        self.pictures = BeforeAfter(self, self.sources)
        self.uses = ModelUses(self, self.sources, self.form.fusing_keywords)
        self.uses.handed_over.connect(self.pictures.end)
        self.train_button = button("Train", "Start a new run.", self.train)
        self.stop_button = button("Stop", "Stop, and keep the best model so far.", self.stop)
        self.resume_button = button(
            "Resume", "Go on with the last unfinished run; open the same images first.", self.resume
        )
        self._chart = from_qt(self.plot)
        self._runner = self.new_runner(on_error=self.fail)
        self._stopping = threading.Event()
        self._has_pictures = False
        self.lay_out(
            column(
                *self.form.sections,
                collapsible("My models", "Import, export, rename and delete.", self.library),
            ),
            self._chart,
            self.pictures.news,
            side_by_side(self.train_button, self.stop_button, self.resume_button),
        )
        self.append(self.uses)
        self.set_running(False)

    def train(self) -> None:
        with self.showing_errors():
            request = self.form.request()
            if self._runner.is_busy:
                return
            question = f"Discard the unfinished run {request.name}?"
            if request.checkpoint.exists() and not self.confirm(question):
                return
            keywords = request.keywords | {"resume": False}
            self._start(replace(request, keywords=keywords))

    def resume(self) -> None:
        with self.showing_errors():
            path = latest_form()
            if path is None or self._runner.is_busy:
                return
            self.form.restore(load_form(path))
            self._start(self.form.request())

    def stop(self) -> None:
        self._stopping.set()
        self.uses.cancel()

    def set_running(self, running: bool) -> None:
        self.train_button.enabled = not running
        self.stop_button.enabled = running
        self.resume_button.enabled = not running and latest_form() is not None
        self.uses.set_running(running)
        self._chart.visible = False

    def _start(self, request: TrainRequest) -> None:
        self._stopping.clear()
        self._has_pictures = False
        self.set_running(True)
        form_values = self.form.values()

        def work(task: BackgroundTask) -> "Trained":
            # Imported in the worker, so that loading torch does not hold up the window.
            from napari_scfnet.widgets.train.worker import run_training

            def after_checkpoint(update: "Update", first: list[Stack]) -> None:
                save_form(request.checkpoint, form_values)
                task.post(self._show_update, request, update, first)

            return run_training(request, task.progress, self._stopping.is_set, after_checkpoint)

        self._runner.start(work, self._show_result, on_progress=self.status.show_progress)

    def _show_update(self, request: TrainRequest, update: "Update", first: list[Stack]) -> None:
        """`first` are the sources of the first example."""
        self._chart.visible = True
        self.plot.show_losses(update.history.training, update.history.validation)
        if not self._has_pictures:
            self._has_pictures = True
            self.pictures.begin(request.keywords, first if isinstance(request.data, Path) else None)
            self.form.marking.outline()
        self.pictures.offer(update.model)

    def _show_result(self, trained: "Trained") -> None:
        self.pictures.show(trained.model)
        library_changed.emit()
        self.finish(trained.news)
