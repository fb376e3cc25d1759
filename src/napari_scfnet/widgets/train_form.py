"""The Train widget's controls."""

from pathlib import Path
from typing import Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, FloatSlider, FloatSpinBox, LineEdit, SpinBox
from napari.layers import Labels

from napari_scfnet.fusion.settings import ALIGNMENTS
from napari_scfnet.network.catalog import checked
from napari_scfnet.training.recipe import BETAS, TARGETS, Recipe
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.lesson import Lesson
from napari_scfnet.widgets.models import ModelChoice
from napari_scfnet.widgets.sources import SourceList
from napari_scfnet.widgets.view import current_view, rectangle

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
            value=2, min=0.05, max=1440, step=0.05, label="Minutes", tooltip="How long to train."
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
            lambda _: [row.title for row in sources.ticked][::-1],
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
        self.align = parts.choice(
            "Align",
            [("no", None), *((kind, kind) for kind in ALIGNMENTS)],
            "Register the sources to the base first.",
        )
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
            sources.chosen,
        ):
            panel.listen(event, self._follow)
        self.data.changed.connect(self._follow)
        self._follow()

    def lesson(self) -> Lesson:
        keywords = {key: getattr(self, key).value for key in KEYWORDS}
        name, notes = checked(self.name.value.strip()), self.notes.value
        if self.data.value == "Folder":
            if not self.folder.line_edit.value.strip():
                raise ValueError("Choose the folder to learn from.")
            return Lesson(
                name,
                notes,
                Path(self.folder.line_edit.value.strip()),
                None,
                None,
                None,
                keywords | {"base": self.folder_base.value},
            )
        keywords |= self.sources.settings()
        rows, painting = self.sources.ticked, None
        if self.labels.value is not None:
            labels = self._viewer.layers[self.labels.value].data
            painting = (
                [row.title for row in rows].index(self.painted.value),
                labels.copy() if isinstance(labels, np.ndarray) else labels,
            )
        view, area = (
            current_view(self._viewer, self.sources.axes()),
            rectangle(self._viewer) if self.data.value == "Rectangle" else None,
        )
        return Lesson(name, notes, [row.stack() for row in rows], view, area, painting, keywords)

    def values(self) -> dict[str, Any]:
        """What `restore` needs after napari was closed, as values that JSON can hold."""
        controls = {
            key: getattr(self, key).value
            for key in (*KEYWORDS, "data", "folder_base", "name", "notes", "labels", "painted")
        }
        rows = (
            self.sources.settings() | {"channels": [row.title for row in self.sources.ticked]}
            if self.data.value != "Folder"
            else None
        )
        return {"controls": controls, "folder": self.folder.line_edit.value, "sources": rows}

    def restore(self, values: dict[str, Any]) -> None:
        if values["sources"]:
            self.sources.apply(**values["sources"])
        self.folder.line_edit.value = values["folder"]
        for key, value in values["controls"].items():
            control = getattr(self, key)
            if value is not None and value not in getattr(control, "choices", [value]):
                raise ValueError(
                    f"The run used {value}, which is not there now. Open it again to resume."
                )
            if value is not None or None in getattr(control, "choices", ()):
                control.value = value

    def _label_layers(self, _: object) -> list[tuple[str, str | None]]:
        return [
            ("none", None),
            *(
                (layer.name, layer.name)
                for layer in self._viewer.layers
                if isinstance(layer, Labels)
            ),
        ]

    def _follow(self, *_: object) -> None:
        self._where.visible, self.sources.visible = (
            (shown := self.data.value == "Folder"),
            not shown,
        )
        self.labels.reset_choices()
        self.painted.reset_choices()
