"""The Train widget's controls, to a request and to and from the JSON of an unfinished run."""

from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import Container, FileEdit, FloatSpinBox, LineEdit, SpinBox

from napari_scfnet.fusion.settings import Settings
from napari_scfnet.network.catalog import checked
from napari_scfnet.training.recipe import BETAS, DEFAULT_MINUTES, TARGETS, Recipe
from napari_scfnet.widgets.binding import named_controls
from napari_scfnet.widgets.controls import DropDown, NarrowSlider, align_control, device_control
from napari_scfnet.widgets.layers.view import current_view, rectangle
from napari_scfnet.widgets.layout import collapsible, labelled
from napari_scfnet.widgets.model_choice import ModelChoice
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.train.painting import PAINTING_HELP, PaintingControls
from napari_scfnet.widgets.train.request import TrainRequest

NOT_KEYWORDS = ("data", "folder_base", "name", "notes")


def _usual_controls(panel: Panel, defaults: Recipe) -> Container:
    return labelled(
        FloatSpinBox(
            name="minutes",
            label="Minutes",
            value=DEFAULT_MINUTES,
            min=0.05,
            max=1440,
            step=0.05,
            tooltip="How long to train.",
        ),
        ModelChoice(
            panel,
            name="start",
            label="Start from",
            extra=("scratch",),
            tooltip="A model to adapt, or scratch, which needs far longer.",
        ),
        NarrowSlider(
            name="noise",
            label="Noise suppression",
            value=defaults.noise,
            min=0,
            max=2,
            step=0.05,
            tooltip="0 keeps all the grain of the other sources; 2 smooths strongly.",
        ),
        NarrowSlider(
            name="contrast",
            label="Contrast",
            value=defaults.contrast,
            min=0.8,
            max=1.5,
            step=0.05,
            tooltip="The result's contrast, relative to the sources'.",
        ),
        LineEdit(
            name="name",
            label="Name",
            value="My model",
            tooltip="The new model's name in your library.",
        ),
        LineEdit(
            name="notes", label="Notes", tooltip="Kept with the model: stain, microscope, camera."
        ),
    )


def _advanced_controls(source_list: SourceList, defaults: Recipe) -> Container:
    return labelled(
        DropDown(
            name="learning_rate",
            label="Learning rate",
            none="usual",
            choices=(0.001, 0.002, 0.005, 0.01, 0.02, 0.05),
            tooltip="Lower it if the loss diverges.",
        ),
        SpinBox(name="seed", label="Seed", max=10**6, tooltip="Another seed draws other patches."),
        DropDown(
            name="beta",
            label="Mean (β)",
            choices=BETAS,
            tooltip="Whose mean brightness the target takes.",
        ),
        DropDown(
            name="target",
            label="Target",
            choices=TARGETS,
            tooltip="How the rescaled sources combine into the target.",
        ),
        FloatSpinBox(
            name="reconstruction",
            label="Target weight",
            value=defaults.reconstruction,
            max=10,
            step=0.05,
            tooltip="The weight of the paper's reconstruction loss.",
        ),
        align_control(),
        device_control(),
        source_list.channel_axis,
    )


class TrainForm:
    """A control's `name` is its keyword of `train`, apart from those in NOT_KEYWORDS.

    The names are also the keys in the JSON of an unfinished run, which outlives an update.
    """

    def __init__(self, panel: Panel, source_list: SourceList) -> None:
        self._viewer = panel.viewer
        self._source_list = source_list
        self._sources = source_list.model
        data = DropDown(
            name="data",
            label="Learn from",
            choices=["Open layers", "Rectangle", "Folder"],
            tooltip="A rectangle is drawn in a Shapes layer. A folder is read as a batch.",
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Folder",
            tooltip="Multichannel files, or groups of one-channel files.",
        )
        folder_base = LineEdit(
            name="folder_base",
            label="Base",
            tooltip="The base channel's name, or its number from 0. Leave it empty for the guess.",
        )
        self._folder_controls = labelled(self.folder, folder_base)
        self.painting = PaintingControls(panel, source_list)
        defaults = Recipe()
        usual = _usual_controls(panel, defaults)
        self._advanced = _advanced_controls(source_list, defaults)
        self.controls = named_controls(data, folder_base, usual, self._advanced)
        self.sections = [
            labelled(data),
            source_list,
            self._folder_controls,
            usual,
            collapsible("Teach by painting", PAINTING_HELP, self.painting),
            collapsible(
                "Advanced", "The learning rate, the seed and the paper's options.", self._advanced
            ),
        ]
        data.changed.connect(self._on_data)
        self._on_data()

    def __getitem__(self, name: str) -> Any:
        return self.controls[name]

    def request(self) -> TrainRequest:
        values = self._control_values()
        keywords = {key: value for key, value in values.items() if key not in NOT_KEYWORDS}
        name = checked(values["name"].strip())
        if self._is_from_folder:
            keywords["base"] = values["folder_base"].strip() or None
            return TrainRequest(name, values["notes"], self._folder_path(), keywords)
        keywords |= self._sources.keywords()
        painting = self.painting.painting()
        view = current_view(self._viewer, self._sources.axes())
        area = rectangle(self._viewer) if values["data"] == "Rectangle" else None
        return TrainRequest(
            name, values["notes"], self._sources.stacks(), keywords, view, area, painting
        )

    def values(self) -> dict[str, Any]:
        """What `restore` needs after napari was closed, as values that JSON can hold."""
        sources = None
        if not self._is_from_folder:
            sources = self._sources.keywords()
            sources["channels"] = [row.title for row in self._sources.ticked]
        return {
            "controls": self._control_values(),
            "folder": self.folder.line_edit.value,
            "sources": sources,
            "strokes": self.painting.titles(),
        }

    def restore(self, values: dict[str, Any]) -> None:
        if values["sources"]:
            self._restore_sources(values["sources"])
        self.folder.line_edit.value = values["folder"]
        self.painting.restore(values["strokes"])
        for name, value in values["controls"].items():
            _restore_control(self.controls[name], value)

    @property
    def _is_from_folder(self) -> bool:
        return bool(self["data"].value == "Folder")

    def _control_values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _folder_path(self) -> Path:
        text = self.folder.line_edit.value.strip()
        if not text:
            raise ValueError("Choose the folder to learn from.")
        return Path(text)

    def _restore_sources(self, keywords: dict[str, Any]) -> None:
        titles = keywords["channels"]
        open_titles = {row.title for row in self._sources.rows}
        if not open_titles.issuperset(titles):
            listed = ", ".join(titles)
            raise ValueError(f"To resume, open the run's layers under their names: {listed}.")
        self._sources.apply(Settings(**keywords))

    def _on_data(self) -> None:
        self._folder_controls.visible = self._is_from_folder
        self._source_list.visible = not self._is_from_folder


def _restore_control(control: Any, value: Any) -> None:
    if isinstance(control, DropDown) and value in control.choices:
        control.value = value
    elif value is None:
        return
    elif isinstance(control, DropDown):
        raise ValueError(f"The run used {value}, which is not there now. Open it again to resume.")
    else:
        control.value = value
