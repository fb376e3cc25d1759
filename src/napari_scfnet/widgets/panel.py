"""What the Fuse and Train widgets have in common: a dock's layout, its tasks and its end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import Container, Widget
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QMessageBox, QSizePolicy

from napari_scfnet.widgets.errors import describe_error
from napari_scfnet.widgets.layers.canvas import make_canvas_current
from napari_scfnet.widgets.layout import scrolling
from napari_scfnet.widgets.status import StatusBar
from napari_scfnet.widgets.tasks import TaskRunner


class Panel(Container):
    """A docked widget whose work ends, and whose links to the viewer go, when it is closed."""

    closed = Signal()
    # Qt may destroy the widget after the garbage collector has emptied the instance.
    _runners: tuple[TaskRunner, ...] = ()
    _links: tuple[tuple[Any, Callable[..., None]], ...] = ()

    def __init__(self, viewer: Any) -> None:
        if not hasattr(viewer, "scene"):
            raise RuntimeError("SCFNet fusion needs napari 0.10 or later. Update napari.")
        super().__init__(labels=False)
        self.margins = (4, 4, 4, 4)
        # napari's proxy wraps each layer anew, so that none could be recognised.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.status = StatusBar()
        self.listen(self.viewer.layers.events.removing, self._before_layer_is_removed)
        self.native_parent_changed.connect(self._on_parent)
        self.native.destroyed.connect(lambda: self.release())
        QApplication.instance().aboutToQuit.connect(self.release)  # type: ignore[union-attr]

    def lay_out(self, settings: Container, *actions: Widget) -> None:
        """The settings scroll when they must; the actions and the status stay in view."""
        settings.native.layout().addStretch()
        self._settings = settings
        self.extend([scrolling(settings), *actions, self.status])
        self.native.layout().setStretch(0, 1)
        self.native.setMinimumWidth(390)
        # Otherwise napari fills the dock's spare height with empty space.
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def new_runner(self, on_error: Callable[[str], None]) -> TaskRunner:
        """A worker thread whose task is dropped when the widget is closed."""
        runner = TaskRunner(on_error)
        self._runners += (runner,)
        return runner

    def listen(self, event: Any, listener: Callable[..., None]) -> None:
        """Connect to an event until the widget is closed."""
        event.connect(listener)
        self._links += ((event, listener),)

    def confirm(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
        box = QMessageBox(QMessageBox.Icon.Question, "SCFNet", question, buttons, self.native)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(QMessageBox.StandardButton.No)
        return bool(box.exec() == QMessageBox.StandardButton.Yes)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show wrong input in the status line."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.status.show_error(describe_error(error))

    def set_running(self, running: bool) -> None:
        """Enable the buttons that make sense now."""
        raise NotImplementedError

    def finish(self, news: str) -> None:
        self.set_running(False)
        self.status.show_text(news)

    def fail(self, message: str) -> None:
        self.set_running(False)
        self.status.show_error(message)

    def release(self) -> None:
        """End all tasks, and stop listening."""
        for runner in self._runners:
            runner.drop()
        links = self._links
        self._links = ()
        for event, listener in links:
            event.disconnect(listener)

    def _before_layer_is_removed(self) -> None:
        make_canvas_current(self.viewer)

    def _on_parent(self, parent: object) -> None:
        if parent is None:  # the dock's x sends no close event
            self.closed.emit()
            self.release()
