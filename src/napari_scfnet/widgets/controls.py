"""magicgui's controls, fitted to a narrow dock."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, FloatSlider, Label, PushButton
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QSizePolicy

from napari_scfnet.fusion.settings import ALIGNMENTS

ERROR_STYLE = "color: #e8735a"
READOUT_STYLE = "background: transparent; min-width: 34px; max-width: 34px; padding: 0"


class TextLine(Label):
    """A wrapping label that shows users' names as they are, never as markup."""

    def __init__(self, value: str = "", *, tooltip: str | None = None) -> None:
        super().__init__(value=value, tooltip=tooltip)
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.native.setWordWrap(True)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.native.setSizePolicy(policy)

    def show_text(self, text: str) -> None:
        self.native.setStyleSheet("")
        self.value = text

    def show_error(self, text: str) -> None:
        self.native.setStyleSheet(ERROR_STYLE)
        self.value = text


class DropDown(ComboBox):
    """A drop-down that long names do not widen. `none` is the text of a first choice, None."""

    def __init__(self, *, none: str | None = None, **keywords: Any) -> None:
        # Unless it is nullable, magicgui does not signal a change to None.
        self.null_string = none or ""
        super().__init__(nullable=none is not None, **keywords)
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)
        self.native.setMinimumContentsLength(8)

    def reset_choices(self, *_: Any) -> None:
        """Keep the value even if its text has changed; magicgui goes by the text."""
        value = self.value
        super().reset_choices()
        if value in self.choices:
            self.value = value

    def rename_none(self, text: str) -> None:
        self.null_string = text
        self.native.setItemText(0, text)

    def make_room(self, value: Any) -> None:
        """Offer `value`, if it is not among the choices."""
        if value not in self.choices:
            self.set_choice(str(value), value)


class NarrowSlider(FloatSlider):
    """Leaves the room to the slider; napari's style makes the number beside it wide."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        readout = self.native.findChild(QAbstractSpinBox)
        readout.setToolTip(self.tooltip or "")
        readout.setStyleSheet(READOUT_STYLE)

    def make_room(self, value: float) -> None:
        """Reach up to `value`, if it lies beyond the end."""
        if value > self.max:
            with self.changed.blocked():
                self.max = value


def button(text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
    control = PushButton(text=text, tooltip=tooltip)
    control.native.clicked.connect(lambda: action())
    return control


def align_control() -> DropDown:
    return DropDown(
        name="align",
        label="Align",
        none="no",
        choices=ALIGNMENTS,
        tooltip="Register the sources to the base first.",
    )


def device_control() -> DropDown:
    return DropDown(
        name="device",
        label="Device",
        choices=["auto", "cpu", "cuda", "mps"],
        tooltip="auto takes a GPU if there is one.",
    )
