"""My models: look at, import, export, rename and delete the models of the user's library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from magicgui.widgets import Container
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_scfnet.network import library
from napari_scfnet.network.catalog import SUFFIX
from napari_scfnet.widgets.controls import TextLine, button
from napari_scfnet.widgets.layout import NO_MARGINS, side_by_side
from napari_scfnet.widgets.model_choice import OwnModelChoice, library_changed, model_renamed
from napari_scfnet.widgets.panel import Panel

MODEL_FILES = f"Models (*{SUFFIX})"


class LibraryBrowser(Container):
    def __init__(self, panel: Panel) -> None:
        self.models = OwnModelChoice(
            panel, label="My models", tooltip="The models in your library."
        )
        self.about = TextLine()
        buttons = side_by_side(
            button("Import…", "Add a model's file to your library.", self._import),
            button("Export…", "Save this model as one file, to share it.", self._export),
            button("Rename…", "Give this model another name.", self._rename),
            button("Delete", "Remove this model for good.", self._delete),
        )
        super().__init__(widgets=[self.models, self.about, buttons], labels=False)
        self.margins = NO_MARGINS
        self._panel = panel
        self._runner = panel.new_runner(on_error=self.about.show_text)
        self.models.changed.connect(self._describe)
        self._describe()

    def _describe(self) -> None:
        name = self.models.value
        self._runner.start(lambda task: _summary(name), self.about.show_text)

    @contextmanager
    def _changing_library(self, news: str) -> Iterator[None]:
        with self._panel.showing_errors():
            yield
            library_changed.emit()
            self._panel.status.show_text(news)

    def _import(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, "Import a model", "", MODEL_FILES)
        if not path:
            return
        with self._changing_library(f"Imported {path}."):
            library.import_file(Path(path))

    def _export(self) -> None:
        name = self.models.value
        if not name:
            return
        chosen, _ = QFileDialog.getSaveFileName(self.native, "Export", name + SUFFIX, MODEL_FILES)
        if not chosen:
            return
        path = chosen.removesuffix(SUFFIX) + SUFFIX
        has_dialog_asked = path == chosen
        with self._changing_library(f"Exported to {path}."):
            library.export(name, Path(path), overwrite=has_dialog_asked)

    def _rename(self) -> None:
        name = self.models.value
        if not name:
            return
        text, is_accepted = QInputDialog.getText(self.native, "Rename", "New name", text=name)
        if not is_accepted:
            return
        new_name = text.strip()
        with self._changing_library(f"Renamed {name}."):
            library.rename(name, new_name)
            model_renamed.emit(name, new_name)

    def _delete(self) -> None:
        name = self.models.value
        if name and self._panel.confirm(f"Delete the model {name} for good?"):
            with self._changing_library(f"Deleted {name}."):
                library.delete(name)


def _summary(name: str | None) -> str:
    """Called in a worker, so that loading torch does not hold up the window."""
    if not name:
        return ""
    from napari_scfnet.network.model import load_model
    from napari_scfnet.training.report import summary

    return summary(load_model(name).about)
