"""The Fuse widget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, Container, FileEdit
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_scfnet.formats.registry import ENDINGS
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.binding import set_value
from napari_scfnet.widgets.controls import DropDown, button
from napari_scfnet.widgets.fuse.comparison import ComparisonWindow
from napari_scfnet.widgets.fuse.files import channels_of, for_rows
from napari_scfnet.widgets.fuse.form import FuseForm
from napari_scfnet.widgets.fuse.preview import Preview
from napari_scfnet.widgets.fuse.repeat import as_command, as_python
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layers.results import ChannelSlider, add_result
from napari_scfnet.widgets.layers.view import current_view, rectangle
from napari_scfnet.widgets.layout import collapsible, column, labelled, side_by_side
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.tasks import BackgroundTask

if TYPE_CHECKING:
    from napari_scfnet.quality.comparison import Comparison
    from napari_scfnet.widgets.fuse.worker import Outcome

IMAGE_FILES = f"Images (*{' *'.join(ENDINGS)})"
SETTINGS_FILES = "Settings (*.json)"


class FuseWidget(Panel):
    """Fuses the ticked layers: live in the current view, and on request everywhere."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.sources = SourceModel(self.viewer.layers, self.listen)
        self.source_list = SourceList(self, self.sources)
        self.form = FuseForm(self, self.source_list)
        self.preview = Preview(self, self.source_list, self.form, self.request)
        self.scope = DropDown(
            label="Fuse",
            choices=["Everything", "Current plane", "Rectangle"],
            tooltip="A rectangle is the one drawn in a Shapes layer, through all planes.",
        )
        self.to_file = CheckBox(
            text="To a file",
            label="",
            tooltip="Otherwise the result is a new layer, or a file if it is too large for that.",
        )
        self.path = FileEdit(
            mode=FileDialogMode.OPTIONAL_FILE,
            filter=IMAGE_FILES,
            visible=False,
            tooltip=f"Its ending picks the format: {', '.join(ENDINGS)}.",
        )
        self.run_button = button("Run", "Fuse at full detail.", self.run)
        self.compare_button = button(
            "Compare methods", "Show the current view by every method, with scores.", self.compare
        )
        self.cancel_button = button(
            "Cancel", "Stop. Running into the same file again goes on from here.", self.cancel
        )
        self._repeat = self._repeat_buttons()
        self._runner = self.new_runner(on_error=self.fail)
        self.lay_out(
            column(
                self.source_list,
                self.form.usual,
                self.preview,
                collapsible("Advanced", "Settings that are rarely needed.", self.form.advanced),
                collapsible("Repeat", "Save, load and copy the settings.", self._repeat),
            ),
            side_by_side(labelled(self.scope), self.to_file),
            self.path,
            side_by_side(self.compare_button, self.run_button, self.cancel_button),
        )
        self.set_running(False)
        self.to_file.changed.connect(self._on_to_file)
        self.sources.ticks_changed.connect(self._on_ticks)

    def request(self) -> FuseRequest:
        settings = self.form.settings()
        return FuseRequest(self.sources.stacks(), settings, self.sources.version)

    def run(self) -> None:
        with self.showing_errors():
            request = self._request_in_scope()
            path = self._output_path()
            if self._runner.is_busy:
                return
            overwrite = path is not None and path.exists()
            if overwrite and not self.confirm(f"Replace {path}?"):
                return
            slider = self.sources.channel_slider()
            self._start(
                lambda task: self.preview.worker().run(request, path, overwrite, task.progress),
                partial(self._show_result, slider),
            )

    def compare(self) -> None:
        with self.showing_errors():
            request = self.request()
            view = current_view(self.viewer, self.sources.axes())
            self._start(
                lambda task: self.preview.worker().compare(request, view, task.progress),
                self._show_comparison,
            )

    def cancel(self) -> None:
        self._runner.cancel()

    def take_over(self, sources: SourceModel, model: str, keywords: dict[str, Any]) -> None:
        """Preview the sources of another widget with a model, and with other settings by name."""
        self.sources.copy_from(sources)
        for name, value in (keywords | {"method": "scfnet", "model": model}).items():
            set_value(self.form[name], value)
        self.preview.live.value = True

    def copy(self, as_text: Callable[..., str]) -> None:
        """Put the run on the clipboard, as `as_command` or `as_python` writes it."""
        with self.showing_errors():
            request = self._request_in_scope()
            output = self._output_path() or "fused.ome.zarr"
            text = as_text(request, self.sources.ticked, str(output))
            QApplication.clipboard().setText(text)  # type: ignore[union-attr]
            self.status.show_text("Copied.")

    def save_settings(self, path: str) -> None:
        with self.showing_errors():
            settings = self.form.settings(channels_of(self.sources.ticked))
            settings.save(path, overwrite=True)  # the dialog has asked
            self.status.show_text(f"Saved {path}.")

    def load_settings(self, path: str) -> None:
        with self.showing_errors():
            settings = Settings.load(path)
            self.form.apply(for_rows(settings, self.sources.rows))
            self.status.show_text(f"Loaded {path}.")

    def set_running(self, running: bool) -> None:
        self.run_button.enabled = not running
        self.compare_button.enabled = not running
        self.cancel_button.enabled = running

    def _repeat_buttons(self) -> Container:
        save = button(
            "Save settings…",
            "Save these settings, for this widget and the command line.",
            self._ask_where_to_save,
        )
        load = button(
            "Load settings…", "Apply a settings file to the open layers.", self._ask_what_to_load
        )
        copy_command = button(
            "Copy as command",
            "Copy a terminal command that repeats this run.",
            partial(self.copy, as_command),
        )
        copy_python = button(
            "Copy as Python",
            "Copy Python code that repeats this run.",
            partial(self.copy, as_python),
        )
        return column(side_by_side(save, load), side_by_side(copy_command, copy_python))

    def _request_in_scope(self) -> FuseRequest:
        request = self.request()
        if self.scope.value == "Current plane":
            return replace(request, plane=current_view(self.viewer, self.sources.axes()))
        if self.scope.value == "Rectangle":
            return replace(request, area=rectangle(self.viewer))
        return request

    def _output_path(self) -> Path | None:
        if not self.to_file.value:
            return None
        name = self.path.line_edit.value.strip()
        if not name:
            raise ValueError("Choose the file to write.")
        if not Path(name).suffix:
            name += ".ome.tif"
        return Path(name).expanduser().absolute()

    def _start(self, work: Callable[[BackgroundTask], Any], on_done: Callable[[Any], None]) -> None:
        self.set_running(True)
        self._runner.start(
            work,
            on_done,
            on_progress=self.status.show_progress,
            on_cancelled=partial(self.finish, "Cancelled."),
        )

    def _show_result(self, slider: ChannelSlider | None, outcome: "Outcome") -> None:
        self.preview.pause()
        data, keywords, _ = outcome.layer
        add_result(self.viewer, data, keywords, slider)
        self.finish(outcome.news)

    def _show_comparison(self, comparison: "Comparison") -> None:
        self.comparison = ComparisonWindow(comparison, self.native)
        self.comparison.show()
        self.finish("")

    def _on_to_file(self, is_on: bool) -> None:
        self.path.visible = is_on

    def _on_ticks(self) -> None:
        if not self._runner.is_busy:
            self.status.show_text("")

    def _ask_where_to_save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(
            self.native, "Save settings", "fusion.json", SETTINGS_FILES
        )
        if path:
            self.save_settings(path)

    def _ask_what_to_load(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, "Load settings", "", SETTINGS_FILES)
        if path:
            self.load_settings(path)
