"""Pieces that both widgets are made of."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, ProgressBar, PushButton, Widget
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFrame,
    QMessageBox,
    QScrollArea,
    QSizePolicy,
)
from superqt import QCollapsible

from napari_scfnet.core.progress import Phase
from napari_scfnet.fusion.settings import ALIGNMENTS
from napari_scfnet.widgets.lanes import Lane, in_words

ERROR_COLOR = "#e8735a"


def text(value: str = "", tooltip: str | None = None) -> Label:
    """A wrapping label that shows users' names as they are, never as markup."""
    label = Label(value=value, tooltip=tooltip)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.native.setSizePolicy(policy)
    return label


def choice(label: str, choices: Any, tooltip: str, **keywords: Any) -> ComboBox:
    """A drop-down that long names do not widen."""
    box = ComboBox(label=label, choices=choices, tooltip=tooltip, **keywords)
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.native.setMinimumContentsLength(8)
    return box


def or_none(label: str, values: tuple[Any, ...]) -> list[tuple[str, Any]]:
    return [(label, None), *((str(value), value) for value in values)]


def align_choice() -> ComboBox:
    return choice("Align", or_none("no", ALIGNMENTS), "Register the sources to the base first.")


def device_choice() -> ComboBox:
    return choice("Device", ["auto", "cpu", "cuda", "mps"], "auto takes a GPU if there is one.")


def button(label: str, tooltip: str, action: Callable[[], object]) -> PushButton:
    pressed = PushButton(text=label, tooltip=tooltip)
    pressed.native.clicked.connect(lambda: action())
    return pressed


def narrow_readout(slider: Widget) -> None:
    """Leave the room to the slider; napari's style makes the number beside it wide."""
    readout = slider.native.findChild(QAbstractSpinBox)
    readout.setToolTip(slider.tooltip or "")
    readout.setStyleSheet("background: transparent; min-width: 34px; max-width: 34px; padding: 0")


def group(*widgets: Widget, labels: bool = False, across: bool = False) -> Container:
    box = Container(widgets=widgets, labels=labels, layout="horizontal" if across else "vertical")
    box.margins = (0, 0, 0, 0)
    box.native.layout().setSpacing(4)
    return box


def holding(native: Any) -> Container:
    """A plain Qt widget among magicgui's."""
    box = group()
    box.native.layout().addWidget(native)
    return box


def folded(title: str, tooltip: str, content: Container) -> Container:
    fold = QCollapsible(f"▸ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
    fold.toggled.connect(lambda is_open: fold.setText(f"{'▾' if is_open else '▸'} {title}"))
    fold.setToolTip(tooltip)
    fold.layout().setContentsMargins(0, 0, 0, 0)  # type: ignore[union-attr]
    fold.addWidget(content.native)
    return holding(fold)


def scrolling(content: Container) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(content.native)
    area.setWidgetResizable(True)
    area.setMinimumHeight(170)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


class Status(Container):
    """A progress bar with the time left, and a line for news and errors."""

    def __init__(self) -> None:
        self.bar = ProgressBar(max=1000, visible=False, tooltip="How far the work has come.")
        self.line = text()
        super().__init__(widgets=[self.bar, self.line], labels=False)
        self.margins = (0, 0, 0, 0)
        self._phase, self._since, self._first = "", 0.0, 0

    def say(self, message: str) -> None:
        self.line.native.setStyleSheet("")
        self.line.value, self.bar.visible, self._phase = message, False, ""

    def complain(self, message: str) -> None:
        self.say(message)
        self.line.native.setStyleSheet(f"color: {ERROR_COLOR}")

    def advance(self, phase: Phase, done: int, total: int) -> None:
        if phase != self._phase:
            self.say("")
            self._phase, self._since, self._first = phase, time.monotonic(), done
        self.bar.visible, self.bar.value = True, 1000 * done // max(total, 1)
        self.line.value = f"{phase}…"
        if done > self._first:
            seconds = (time.monotonic() - self._since) * (total - done) / (done - self._first)
            left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
            self.line.value += f" about {left} left"


class Panel(Container):
    """A docked widget whose work ends, and whose links to the viewer go, when it is closed."""

    closed = Signal()
    # Qt may destroy the widget after the garbage collector has emptied the instance.
    _lanes: tuple[Lane, ...] = ()
    _links: tuple[tuple[Any, Callable[..., None]], ...] = ()

    def __init__(self, viewer: Any) -> None:
        if not hasattr(viewer, "scene"):
            raise RuntimeError("SCFNet fusion needs napari 0.10 or later. Update napari.")
        super().__init__(labels=False)
        self.margins = (4, 4, 4, 4)
        # napari's proxy wraps each layer anew, so that none could be recognised.
        self.viewer, self.status = getattr(viewer, "__wrapped__", viewer), Status()
        self.native_parent_changed.connect(self._on_parent)
        self.listen(self.viewer.layers.events.removing, self._select_canvas)
        self.native.destroyed.connect(lambda: self.release())
        QApplication.instance().aboutToQuit.connect(self.release)  # type: ignore[union-attr]

    def lay_out(self, settings: Container, *actions: Widget) -> None:
        """The settings scroll when they must; the actions and the status stay in view."""
        settings.native.layout().addStretch()
        self._settings = settings  # Qt holds only its native half
        self.extend([holding(scrolling(settings)), *actions, self.status])
        self.native.layout().setStretch(0, 1)
        self.native.setMinimumWidth(360)
        # Otherwise napari fills the dock's spare height with empty space.
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def lane(self, on_error: Callable[[str], None]) -> Lane:
        self._lanes += (Lane(on_error),)
        return self._lanes[-1]

    def listen(self, event: Any, listener: Callable[..., None]) -> None:
        event.connect(listener)
        self._links += ((event, listener),)

    def confirm(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
        box = QMessageBox(QMessageBox.Icon.Question, "SCFNet", question, buttons, self.native)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(QMessageBox.StandardButton.No)
        return bool(box.exec() == QMessageBox.StandardButton.Yes)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Show wrong input in the status line."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.status.complain(in_words(error))

    def set_running(self, running: bool) -> None:
        """Enable the buttons that make sense now."""
        raise NotImplementedError

    def finish(self, news: str) -> None:
        self.set_running(False)
        self.status.say(news)

    def fail(self, message: str) -> None:
        self.set_running(False)
        self.status.complain(message)

    def release(self) -> None:
        for lane in self._lanes:
            lane.drop()
        links, self._links = self._links, ()
        for event, listener in links:
            event.disconnect(listener)

    def _select_canvas(self) -> None:
        """On removing a layer, napari sends its pending OpenGL commands to the current context.

        After a widget was repainted that is the window's, and the canvas then crashes.
        """
        self.viewer.window._qt_viewer.canvas.native.makeCurrent()

    def _on_parent(self, parent: object) -> None:
        if parent is None:  # the dock's x sends no close event
            self.closed.emit()
            self.release()
