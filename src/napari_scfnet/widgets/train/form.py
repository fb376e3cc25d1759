"""The Train widget's controls."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, FloatSlider, FloatSpinBox, LineEdit, SpinBox
from napari.layers import Labels

from napari_scfnet.network.catalog import checked
from napari_scfnet.training.recipe import BETAS, DEFAULT_MINUTES, TARGETS, Recipe
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers.conversion import axes_of, stack_of
from napari_scfnet.widgets.layers.view import current_view, rectangle
from napari_scfnet.widgets.models import ModelChoice
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.train.request import Lesson

KEYWORDS = (
    "minutes",
    "start",
    "noise",
    "contrast",
    "learning_rate",
    "seed",
    "beta",
    "target",
    "reconstruction",
    "align",
    "device",
)
PAINTING_HELP = (
    "In a Labels layer, paint things to keep with label 1, and to suppress with label 2."
)


class TrainForm:
    """The controls in KEYWORDS are named after their keyword of `train`."""

    def __init__(self, panel: parts.Panel, sources: SourceList) -> None:
        self._viewer, self.sources, usual = panel.viewer, sources, Recipe()
        self.data = parts.choice(
            "Learn from",
            ["Open layers", "Rectangle", "Folder"],
            "A rectangle is drawn in a Shapes layer. A folder is read as a batch.",
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Folder",
            tooltip="Multichannel files, or groups of one-channel files.",
        )
        self.folder_base = LineEdit(
            value="0", label="Base", tooltip="The base channel's name, or its number from 0."
        )
        self.minutes = FloatSpinBox(
            value=DEFAULT_MINUTES,
            min=0.05,
            max=1440,
            step=0.05,
            label="Minutes",
            tooltip="How long to train.",
        )
        self.start = ModelChoice(
            panel, "Start from", "A model to adapt, or scratch, which needs far longer.", "scratch"
        )
        self.noise = FloatSlider(
            value=usual.noise,
            min=0,
            max=2,
            step=0.05,
            label="Noise suppression",
            tooltip="0 keeps all the grain of the other sources; 2 smooths strongly.",
        )
        self.contrast = FloatSlider(
            value=usual.contrast,
            min=0.8,
            max=1.5,
            step=0.05,
            label="Contrast",
            tooltip="The result's contrast, relative to the sources'.",
        )
        self.name = LineEdit(
            value="My model", label="Name", tooltip="The new model's name in your library."
        )
        self.notes = LineEdit(
            label="Notes", tooltip="Kept with the model: stain, microscope, camera."
        )
        self.labels = parts.choice("Strokes", self._label_layers, PAINTING_HELP)
        self.painted = parts.choice(
            "On source",
            lambda _: [(row.title, id(row)) for row in sources.ticked],
            "The source that shows the painted things.",
        )
        self.learning_rate = parts.choice(
            "Learning rate",
            [("usual", None), *((f"{r:g}", r) for r in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05))],
            "Lower it if the loss diverges.",
        )
        self.seed = SpinBox(max=10**6, label="Seed", tooltip="Another seed draws other patches.")
        self.beta = parts.choice("Mean (β)", BETAS, "Whose mean brightness the target takes.")
        self.target = parts.choice(
            "Target", TARGETS, "How the rescaled sources combine into the target."
        )
        self.reconstruction = FloatSpinBox(
            value=usual.reconstruction,
            max=10,
            step=0.05,
            label="Target weight",
            tooltip="The weight of the paper's reconstruction loss.",
        )
        self.align, self.device = parts.align_choice(), parts.device_choice()
        for slider in (self.noise, self.contrast):
            parts.narrow_readout(slider)
        self._where = parts.group(self.folder, self.folder_base, labels=True)
        self._painting = parts.group(
            parts.text(PAINTING_HELP), parts.group(self.labels, self.painted, labels=True)
        )
        self._rare = parts.group(
            self.learning_rate,
            self.seed,
            self.beta,
            self.target,
            self.reconstruction,
            self.align,
            self.device,
            sources.channel_axis,
            labels=True,
        )
        self.sections = [
            parts.group(self.data, labels=True),
            sources,
            self._where,
            parts.group(
                self.minutes,
                self.start,
                self.noise,
                self.contrast,
                self.name,
                self.notes,
                labels=True,
            ),
            parts.folded("Teach by painting", PAINTING_HELP, self._painting),
            parts.folded(
                "Advanced", "The learning rate, the seed and the paper's options.", self._rare
            ),
        ]
        for event in (
            self._viewer.layers.events.inserted,
            self._viewer.layers.events.removed,
            sources.edited,
        ):
            panel.listen(event, self._follow)
        self._is_painted_chosen = False
        self.painted.native.activated.connect(lambda: setattr(self, "_is_painted_chosen", True))
        self.data.changed.connect(self._follow)
        self._follow()

    def lesson(self) -> Lesson:
        keywords = {key: getattr(self, key).value for key in KEYWORDS}
        name, notes = checked(self.name.value.strip()), self.notes.value
        if self.data.value == "Folder":
            if not self.folder.line_edit.value.strip():
                raise ValueError("Choose the folder to learn from.")
            folder = Path(self.folder.line_edit.value.strip())
            return Lesson(name, notes, folder, keywords | {"base": self.folder_base.value})
        keywords |= self.sources.settings()
        painting = None
        for layer in (layer for layer in self._viewer.layers if id(layer) == self.labels.value):
            labels = stack_of(layer)
            if isinstance(layer.data, np.ndarray):  # the user may paint on while it trains
                labels = replace(labels, array=layer.data.copy(), axes=axes_of(layer))
            painting = [id(row) for row in self.sources.ticked].index(self.painted.value), labels
        view = current_view(self._viewer, self.sources.axes())
        area = rectangle(self._viewer) if self.data.value == "Rectangle" else None
        return Lesson(name, notes, self.sources.stacks(), keywords, view, area, painting)

    def values(self) -> dict[str, Any]:
        """What `restore` needs after napari was closed, as values that JSON can hold."""
        keys = (*KEYWORDS, "data", "folder_base", "name", "notes")
        titles = {"channels": [row.title for row in self.sources.ticked]}
        strokes = [self.labels.current_choice, self.painted.current_choice]
        return {
            "controls": {key: getattr(self, key).value for key in keys},
            "folder": self.folder.line_edit.value,
            "sources": None if self.data.value == "Folder" else self.sources.settings() | titles,
            "strokes": strokes if self.labels.value else [],
        }

    def restore(self, values: dict[str, Any]) -> None:
        if values["sources"]:
            titles = values["sources"]["channels"]
            if not set(titles) <= {row.title for row in self.sources.rows}:
                raise ValueError(
                    f"To resume, open the run's layers under their names: {', '.join(titles)}."
                )
            self.sources.apply(**values["sources"])
        self.folder.line_edit.value = values["folder"]
        self.labels.value = None
        for box, title in zip((self.labels, self.painted), values["strokes"], strict=False):
            if (index := box.native.findText(title)) < 0:
                raise ValueError(f"The run used the layer {title}. Open it again to resume.")
            box.native.setCurrentIndex(index)
        for key, value in values["controls"].items():
            control = getattr(self, key)
            if value is not None and value not in getattr(control, "choices", [value]):
                raise ValueError(
                    f"The run used {value}, which is not there now. Open it again to resume."
                )
            if value is not None or None in getattr(control, "choices", ()):
                control.value = value

    def _label_layers(self, _: object) -> list[tuple[str, int | None]]:
        layers = [layer for layer in self._viewer.layers if isinstance(layer, Labels)]
        return [("none", None), *((layer.name, id(layer)) for layer in layers)]

    def _follow(self, *_: object) -> None:
        is_folder = self.data.value == "Folder"
        self._where.visible, self.sources.visible = is_folder, not is_folder
        self.labels.reset_choices()
        self.painted.reset_choices()
        others = [row for row in self.painted.choices if row != self.sources.base.value]
        if others and not self._is_painted_chosen:
            self.painted.value = others[-1]
