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
from napari_scfnet.widgets.layers.view import rectangle
from napari_scfnet.widgets.layout import collapsible, column, labelled
from napari_scfnet.widgets.model_choice import ModelChoice
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.train.marking import MarkingControls
from napari_scfnet.widgets.train.question import GoalQuestion
from napari_scfnet.widgets.train.request import TrainRequest

NOT_KEYWORDS = ("data", "folder_base", "name", "notes")


def _usual_controls() -> Container:
    return labelled(
        FloatSpinBox(
            name="minutes",
            label="Minutes at most",
            value=DEFAULT_MINUTES,
            min=0.05,
            max=1440,
            step=0.05,
            tooltip="It stops sooner once it has stopped improving.",
        ),
        LineEdit(
            name="name",
            label="Name",
            value="My model",
            tooltip="The new model's name in your library.",
        ),
    )


def _noise_control(defaults: Recipe) -> Container:
    return labelled(
        NarrowSlider(
            name="noise",
            label="Noise suppression",
            value=defaults.noise,
            min=0,
            max=2,
            step=0.05,
            tooltip="0 keeps all the grain, 1 is usual, and 2 smooths strongly.",
        )
    )


def _modality_controls(defaults: Recipe) -> Container:
    return labelled(
        NarrowSlider(
            name="contrast",
            label="Contrast",
            value=defaults.contrast,
            min=0.8,
            max=1.5,
            step=0.05,
            tooltip="The result's contrast, relative to the sources'.",
        ),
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
    )


def _advanced_controls(panel: Panel, source_list: SourceList) -> Container:
    return labelled(
        ModelChoice(
            panel,
            name="start",
            label="Start from",
            extra=("scratch",),
            tooltip="A model to adapt, or scratch, which needs far longer.",
        ),
        LineEdit(
            name="notes", label="Notes", tooltip="Kept with the model: stain, microscope, camera."
        ),
        DropDown(
            name="learning_rate",
            label="Learning rate",
            none="usual",
            choices=(0.001, 0.002, 0.005, 0.01, 0.02, 0.05),
            tooltip="Lower it if the loss diverges.",
        ),
        SpinBox(name="seed", label="Seed", max=10**6, tooltip="Another seed draws other patches."),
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
        self.question = GoalQuestion()
        self.marking = MarkingControls(panel, source_list)
        data = DropDown(
            name="data",
            label="Learn from",
            choices=self._data_choices,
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
        defaults = Recipe()
        usual = _usual_controls()
        self._noise = _noise_control(defaults)
        self._modality = _modality_controls(defaults)
        self._advanced = column(
            self.marking.advanced,
            self._noise,
            self._modality,
            _advanced_controls(panel, source_list),
        )
        self.controls = named_controls(data, folder_base, usual, self._advanced)
        self.sections = [
            self.question,
            self.marking.usual,
            labelled(data),
            source_list,
            self._folder_controls,
            usual,
            collapsible("Advanced", "Settings that are rarely needed.", self._advanced),
        ]
        data.changed.connect(self._on_data)
        self.question.answered.connect(self._on_goal)
        self._on_goal()

    def __getitem__(self, name: str) -> Any:
        return self.controls[name]

    def request(self) -> TrainRequest:
        values = self._control_values()
        goal = self.question.goal
        left_out = (*NOT_KEYWORDS, *self._hidden_names())
        keywords = {key: value for key, value in values.items() if key not in left_out}
        keywords["goal"] = goal
        name = checked(values["name"].strip())
        if self._is_from_folder:
            keywords["base"] = values["folder_base"].strip() or None
            return TrainRequest(name, values["notes"], self._folder_path(), keywords)
        keywords |= self._sources.keywords()
        if goal is not None:
            del keywords["weights"]
        # Labels meet the sources where the viewer shows them.
        stacks = self._sources.shown_stacks() if self._needs_labels else self._sources.stacks()
        return TrainRequest(
            name,
            values["notes"],
            stacks,
            keywords,
            area=rectangle(self._viewer) if values["data"] == "Rectangle" else None,
            masks=self.marking.masks(),
            strokes=self.marking.strokes(),
        )

    def fusing_keywords(self) -> dict[str, Any]:
        """The controls that the Fuse widget has too."""
        return {name: self[name].value for name in ("align", "device")}

    def values(self) -> dict[str, Any]:
        """What `restore` needs after napari was closed, as values that JSON can hold."""
        sources = None
        if not self._is_from_folder:
            sources = self._sources.keywords()
            sources["channels"] = [row.title for row in self._sources.ticked]
        return {
            "goal": self.question.goal,
            "controls": self._control_values(),
            "folder": self.folder.line_edit.value,
            "sources": sources,
            "labels": self.marking.titles(),
        }

    def restore(self, values: dict[str, Any]) -> None:
        if "goal" not in values:
            values = values | _goal_of_strokes(values["strokes"])
        self.question.choose(values["goal"])
        if values["sources"]:
            self._restore_sources(values["sources"])
        self.folder.line_edit.value = values["folder"]
        self.marking.restore(values["labels"])
        for name, value in values["controls"].items():
            _restore_control(self.controls[name], value)

    @property
    def _is_from_folder(self) -> bool:
        return bool(self["data"].value == "Folder")

    @property
    def _needs_labels(self) -> bool:
        return self.question.goal in ("objects", "remove")

    def _data_choices(self, _: object) -> list[str]:
        on_layers = ["Open layers", "Rectangle"]
        return on_layers if self._needs_labels else [*on_layers, "Folder"]

    def _goal_sections(self) -> list[tuple[Container, bool]]:
        """The controls that only some goals have, and whether the chosen one has them."""
        goal = self.question.goal
        return [(self._noise, goal in ("noise", None)), (self._modality, goal is None)]

    def _hidden_names(self) -> list[str]:
        hidden = [section for section, is_shown in self._goal_sections() if not is_shown]
        return list(named_controls(*hidden))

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

    def _on_goal(self) -> None:
        goal = self.question.goal
        self.marking.show_for(goal)
        self._source_list.show_weights(goal is None)
        for section, is_shown in self._goal_sections():
            section.visible = is_shown
        self["data"].reset_choices()
        self._on_data()

    def _on_data(self) -> None:
        self._folder_controls.visible = self._is_from_folder
        self._source_list.visible = not self._is_from_folder


def _goal_of_strokes(strokes: list[str]) -> dict[str, Any]:
    """Version 0.2.0 stored no goal, and painted what to keep and what to remove in one layer."""
    if not strokes:
        return {"goal": None, "labels": {}}
    layer, source = strokes
    return {"goal": "remove", "labels": {"remove": layer, "keep": layer, "source": source}}


def _restore_control(control: Any, value: Any) -> None:
    if isinstance(control, DropDown) and value in control.choices:
        control.value = value
    elif value is None:
        return
    elif isinstance(control, DropDown):
        raise ValueError(f"The run used {value}, which is not there now. Open it again to resume.")
    else:
        control.value = value
