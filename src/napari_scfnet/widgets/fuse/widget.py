"""The Fuse widget."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_scfnet.formats.registry import ENDINGS
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.fuse.comparison import ComparisonWindow
from napari_scfnet.widgets.fuse.form import FuseForm
from napari_scfnet.widgets.fuse.preview import Preview
from napari_scfnet.widgets.fuse.repeat import as_command, as_python, channels_of, for_rows
from napari_scfnet.widgets.fuse.request import Request
from napari_scfnet.widgets.layers.conversion import KEY
from napari_scfnet.widgets.layers.results import add_result
from napari_scfnet.widgets.layers.view import current_view, rectangle
from napari_scfnet.widgets.sources.source_list import SourceList

if TYPE_CHECKING:
    from napari_scfnet.widgets.fuse.worker import Outcome

IMAGES = f"Images (*{' *'.join(ENDINGS)})"
SETTINGS = "Settings (*.json)"


class FuseWidget(parts.Panel):
    """Fuses the ticked layers: live in the current view, and on request everywhere."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.sources = SourceList(self)
        self.form = FuseForm(self, self.sources)
        self.preview = Preview(self, self.sources, self.form, self.request)
        self.scope = parts.choice(
            "Fuse",
            ["Everything", "Current plane", "Rectangle"],
            "A rectangle is the one drawn in a Shapes layer, through all planes.",
        )
        self.to_file = CheckBox(
            text="To a file",
            label="",
            tooltip="Otherwise the result is a new layer, or a file if it is too large for that.",
        )
        self.path = FileEdit(
            mode=FileDialogMode.OPTIONAL_FILE,
            filter=IMAGES,
            visible=False,
            tooltip=f"Its ending picks the format: {', '.join(ENDINGS)}.",
        )
        self.to_file.changed.connect(lambda on: setattr(self.path, "visible", on))
        self.run_button = parts.button("Run", "Fuse at full detail.", self.run)
        self.compare_button = parts.button(
            "Compare methods", "Show the current view by every method, with scores.", self.compare
        )
        self.cancel_button = parts.button(
            "Cancel", "Stop. Running into the same file again goes on from here.", self.cancel
        )
        self._repeat = parts.group(
            parts.group(
                parts.button(
                    "Save settings…",
                    "Save these settings, for this widget and the command line.",
                    self._save_as,
                ),
                parts.button(
                    "Load settings…", "Apply a settings file to the open layers.", self._load_from
                ),
                across=True,
            ),
            parts.group(
                parts.button(
                    "Copy as command",
                    "Copy a terminal command that repeats this run.",
                    lambda: self.copy(as_command),
                ),
                parts.button(
                    "Copy as Python",
                    "Copy Python code that repeats this run.",
                    lambda: self.copy(as_python),
                ),
                across=True,
            ),
        )
        self.lay_out(
            parts.group(
                self.sources,
                self.form.usual,
                self.preview,
                parts.folded("Advanced", "Settings that are rarely needed.", self.form.advanced),
                parts.folded("Repeat", "Save, load and copy the settings.", self._repeat),
            ),
            parts.group(parts.group(self.scope, labels=True), self.to_file, across=True),
            self.path,
            parts.group(self.compare_button, self.run_button, self.cancel_button, across=True),
        )
        self._work = self.lane(self.fail)
        self.set_running(False)
        self.sources.chosen.connect(self._on_sources)

    def request(self) -> Request:
        settings = self.form.settings()
        return Request(self.sources.stacks(), settings, self.sources.version)

    def run(self) -> None:
        with self.explaining():
            request, path = self._scoped(), self._output()
            overwrite = bool(path and path.exists())
            if self._work.is_busy or (overwrite and not self.confirm(f"Replace {path}?")):
                return
            channels = self.sources.inner_channels()
            self._start(
                lambda studio, progress: studio.run(request, path, overwrite, progress),
                lambda done: self._add(done, channels),
            )

    def compare(self) -> None:
        with self.explaining():
            request, view = self.request(), current_view(self.viewer, self.sources.axes())
            self._start(
                lambda studio, progress: studio.compare(request, view, progress),
                self._show_comparison,
            )

    def cancel(self) -> None:
        self._work.cancel()

    def copy(self, as_text: Callable[..., str]) -> None:
        with self.explaining():
            text = as_text(
                self._scoped(), self.sources.ticked, str(self._output() or "fused.ome.zarr")
            )
            QApplication.clipboard().setText(text)  # type: ignore[union-attr]
            self.status.say("Copied.")

    def save_settings(self, path: str) -> None:
        with self.explaining():
            settings = replace(self.form.settings(), channels=channels_of(self.sources.ticked))
            settings.save(path, overwrite=True)  # the dialog has asked
            self.status.say(f"Saved {path}.")

    def load_settings(self, path: str) -> None:
        with self.explaining():
            self.form.apply(for_rows(Settings.load(path), self.sources.rows))
            self.status.say(f"Loaded {path}.")

    def _scoped(self) -> Request:
        request, scope = self.request(), self.scope.value
        if scope == "Current plane":
            return replace(request, plane=current_view(self.viewer, self.sources.axes()))
        return replace(request, area=rectangle(self.viewer)) if scope == "Rectangle" else request

    def _output(self) -> Path | None:
        if not self.to_file.value:
            return None
        if not (name := self.path.line_edit.value.strip()):
            raise ValueError("Choose the file to write.")
        return Path(name if Path(name).suffix else f"{name}.ome.tif").expanduser().absolute()

    def _start(self, work: Callable[..., Any], on_done: Callable[[Any], None]) -> None:
        self.set_running(True)
        self._work.start(
            lambda job: work(self.preview.studio(), job.progress),
            on_done,
            on_progress=self.status.advance,
            on_cancelled=lambda: self.finish("Cancelled."),
        )

    def _add(self, outcome: "Outcome", channels: tuple[int, int] | None) -> None:
        self.preview.live.value = False
        # A layer of the file that was just replaced would show the new pixels too.
        origin = outcome.layer[1]["metadata"].get(KEY)
        for layer in list(self.viewer.layers) if origin else ():
            if getattr(layer.metadata.get(KEY), "path", None) == origin.path:
                self.viewer.layers.remove(layer)
        add_result(self.viewer, *outcome.layer[:2], channels)
        self.finish(outcome.news)

    def _show_comparison(self, comparison: Any) -> None:
        self.comparison = ComparisonWindow(comparison, self.native)
        self.comparison.show()
        self.finish("")

    def _on_sources(self) -> None:
        if not self._work.is_busy:
            self.status.say("")

    def set_running(self, running: bool) -> None:
        self.run_button.enabled = self.compare_button.enabled = not running
        self.cancel_button.enabled = running

    def _save_as(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self.native, "Save settings", "fusion.json", SETTINGS)
        if path:
            self.save_settings(path)

    def _load_from(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, "Load settings", "", SETTINGS)
        if path:
            self.load_settings(path)
