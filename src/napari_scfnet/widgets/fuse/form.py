"""The Fuse widget's controls, to and from `Settings`."""

from typing import Any

from magicgui.widgets import CheckBox, Container
from psygnal import Signal

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.settings import DTYPES, METHODS, Settings
from napari_scfnet.widgets.binding import Suggestion, named_controls, set_value
from napari_scfnet.widgets.controls import DropDown, NarrowSlider, align_control, device_control
from napari_scfnet.widgets.layers.colormaps import WHITE, color_of
from napari_scfnet.widgets.layout import labelled
from napari_scfnet.widgets.model_choice import ModelChoice
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.row import Row
from napari_scfnet.widgets.sources.source_list import SourceList


def _usual_controls(panel: Panel) -> Container:
    return labelled(
        NarrowSlider(
            name="noise",
            label="Noise",
            min=0,
            max=2,
            step=0.05,
            tooltip="How strongly stains are denoised: 0 keeps their grain, "
            "1 suits the noise that was measured, and 2 smooths strongly.",
        ),
        ModelChoice(
            panel,
            name="model",
            label="Model",
            tooltip="The network's weights: those that ship, or your own from the Train widget.",
        ),
    )


def _advanced_controls(source_list: SourceList) -> Container:
    return labelled(
        DropDown(
            name="method",
            label="Method",
            choices=METHODS,
            tooltip="scfnet is the network; the others are simple rules to compare it with.",
        ),
        CheckBox(
            name="flatten",
            text="Even out the background",
            tooltip="Take away the uneven glow under each stain, such as that of vignetting.",
        ),
        align_control(),
        CheckBox(
            name="drift",
            text="Align each time point",
            tooltip="For a source that drifts against the base.",
        ),
        CheckBox(
            name="project",
            text="Project along Z",
            tooltip="Take each source's maximum along Z, for one picture of a stack.",
        ),
        DropDown(
            name="dtype",
            label="Type",
            none="as the sources",
            choices=DTYPES,
            tooltip="The result's data type; float32 runs from 0 to 1.",
        ),
        DropDown(
            name="tile",
            label="Tile",
            none="usual",
            choices=(512, 1024, 2048, 4096),
            tooltip="Smaller tiles need less memory and give the same result.",
        ),
        device_control(),
        source_list.channel_axis,
    )


class FuseForm:
    """A control's `name` is its field of `Settings`, whose default it starts with.

    That is all it takes for a control to be previewed, run, saved, loaded and copied.
    """

    edited = Signal()

    def __init__(self, panel: Panel, source_list: SourceList) -> None:
        self._sources = source_list.model
        self.usual = _usual_controls(panel)
        self.advanced = _advanced_controls(source_list)
        color = CheckBox(
            name="color",
            text="Colour",
            tooltip="Give each stain a hue. To choose one, change its layer's colormap.",
        )
        self._color_suggestion = Suggestion(color, color.native.clicked)
        self.controls = named_controls(self.usual, self.advanced, color)
        self._set_controls(Settings())
        for control in self.controls.values():
            control.changed.connect(self.edited)
        self._sources.edited.connect(self._on_sources)
        self._sources.kinds_found.connect(self._suggest_color)
        self._on_sources()

    def __getitem__(self, name: str) -> Any:
        return self.controls[name]

    def settings(self, channels: list[int | str] | None = None) -> Settings:
        """`channels` says where the ticked sources are found among others."""
        keywords = {name: control.value for name, control in self.controls.items()}
        keywords |= self._sources.keywords()
        if keywords["color"]:
            keywords["colors"] = self._sources.colors()
        return Settings(channels=channels, **keywords)

    def apply(self, settings: Settings) -> None:
        """Set every control, or else none, with the reason."""
        self._sources.apply(settings)
        self._color_suggestion.overrule()
        self._set_controls(settings)
        self.edited.emit()

    def _set_controls(self, settings: Settings) -> None:
        for name, control in self.controls.items():
            set_value(control, getattr(settings, name))

    def _on_sources(self) -> None:
        self._suggest_color()
        self.edited.emit()

    def _suggest_color(self) -> None:
        self._color_suggestion.offer(any(map(self._wants_color, self._sources.ticked)))

    def _wants_color(self, row: Row) -> bool:
        kind = row.kind or self._sources.guessed_kind(row)
        if kind in (Kind.STAIN, Kind.UPTAKE) or row.layer.rgb:
            return True
        return (row.color or color_of(row.layer.colormap)) != WHITE
