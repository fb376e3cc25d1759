"""The Fuse widget's settings beside the sources, to and from `Settings`."""

from typing import Any

from magicgui.widgets import CheckBox
from psygnal import Signal

from napari_scfnet.fusion.settings import DTYPES, METHODS, Settings
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.models import ModelChoice
from napari_scfnet.widgets.sources.source_list import SourceList


class FuseForm:
    """Each control is named after its field of `Settings`."""

    edited = Signal()

    def __init__(self, panel: parts.Panel, sources: SourceList) -> None:
        self.sources = sources
        self.model = ModelChoice(
            panel,
            "Model",
            "The network's weights: those that ship, or your own from the Train widget.",
        )
        self.color = CheckBox(
            text="Colour", tooltip="Give each source the hue of its layer's colormap."
        )
        self.method = parts.choice(
            "Method",
            METHODS,
            "scfnet is the network; the others are simple rules to compare it with.",
        )
        self.align, self.device = parts.align_choice(), parts.device_choice()
        self.drift = CheckBox(
            text="Align each time point", tooltip="For a source that drifts against the base."
        )
        self.project = CheckBox(
            text="Project along Z",
            tooltip="Take each source's maximum along Z, for one picture of a stack.",
        )
        self.dtype = parts.choice(
            "Type",
            parts.or_none("as the sources", DTYPES),
            "The result's data type; float32 runs from 0 to 1.",
        )
        self.tile = parts.choice(
            "Tile",
            parts.or_none("usual", (512, 1024, 2048, 4096)),
            "Smaller tiles need less memory and give the same result.",
        )
        self.usual = parts.group(self.model, labels=True)
        rare = [
            self.method,
            self.align,
            self.drift,
            self.project,
            self.dtype,
            self.tile,
            self.device,
        ]
        self.advanced = parts.group(*rare, sources.channel_axis, labels=True)
        self._controls: dict[str, Any] = {
            key: control for key, control in vars(self).items() if hasattr(Settings, key)
        }
        for control in self._controls.values():
            control.changed.connect(self.edited)
        self._is_color_chosen = False
        self.color.native.clicked.connect(lambda: setattr(self, "_is_color_chosen", True))
        sources.edited.connect(self._on_sources)
        self._on_sources()

    def settings(self) -> Settings:
        values = {key: control.value for key, control in self._controls.items()}
        colors = [row.color for row in self.sources.ticked] if self.color.value else []
        return Settings(**values, **self.sources.settings(), colors=colors if any(colors) else None)

    def apply(self, settings: Settings) -> None:
        """Set every control, or else none, with the reason."""
        self.sources.apply(**vars(settings))
        self._is_color_chosen = True
        for key, control in self._controls.items():
            value = getattr(settings, key)
            if hasattr(control, "choices") and value not in control.choices:
                control.set_choice(str(value), value)
            control.value = value
        self.edited.emit()

    def _on_sources(self) -> None:
        if not self._is_color_chosen:
            self.color.value = any(row.color or row.layer.rgb for row in self.sources.ticked)
        self.edited.emit()
