"""Slow work off the main thread, one task at a time, of which only the latest is heard.

superqt's workers swallow `RuntimeError`, which torch raises when memory runs out.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal  # type: ignore[attr-defined]

from napari_scfnet.core.parallel import Stopped
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.widgets.errors import describe_error

PROGRESS_INTERVAL = 0.05  # seconds


class BackgroundTask:
    """What running work is given, to reach the main thread and to learn that it is cancelled."""

    def __init__(self, runner: "TaskRunner", on_progress: Progress) -> None:
        self.cancelled = threading.Event()
        self._runner = runner
        self._on_progress = on_progress
        self._last_report = 0.0

    def progress(self, phase: Phase, done: int, total: int) -> None:
        """The `Progress` to pass on; it ends the task once that is cancelled."""
        if self.cancelled.is_set():
            raise Stopped
        now = time.monotonic()
        if now - self._last_report > PROGRESS_INTERVAL:
            self._last_report = now
            self.post(self._on_progress, phase, done, total)

    def post(self, listener: Callable[..., object], *values: Any) -> None:
        """Call `listener` in the main thread, unless a newer task has taken over by then."""
        self._runner.posted.emit(self, partial(listener, *values))


class TaskRunner(QObject):
    """One worker thread. Starting a task drops the one before it."""

    posted = Signal(object, object)
    # Qt may destroy the widget, and so drop the task, after the instance has been emptied.
    _task: BackgroundTask | None = None

    def __init__(self, on_error: Callable[[str], None]) -> None:
        super().__init__()
        self._on_error = on_error
        self._executor = ThreadPoolExecutor(1, "scfnet-widget")
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def start(
        self,
        work: Callable[[BackgroundTask], Any],
        on_done: Callable[[Any], object],
        *,
        on_progress: Progress = quiet,
        on_cancelled: Callable[[], object] = lambda: None,
    ) -> None:
        """Run `work` in the worker thread, and the listeners in the main thread."""
        self.drop()
        task = BackgroundTask(self, on_progress)
        self._task = task

        def run() -> None:
            try:
                task.progress(Phase.STARTING, 0, 0)
                result = work(task)
                task.post(self._finish, on_done, result)
            except Stopped:
                task.post(self._finish, on_cancelled)
            except Exception as error:
                task.post(self._finish, self._on_error, describe_error(error))

        self._executor.submit(run)

    def cancel(self) -> None:
        """Ask the task to end; it says when it has."""
        if self._task:
            self._task.cancelled.set()

    def drop(self) -> None:
        """Cancel the task and hear no more of it."""
        self.cancel()
        self._task = None

    def _finish(self, listener: Callable[..., object], *values: Any) -> None:
        self._task = None
        listener(*values)

    def _deliver(self, task: BackgroundTask, call: Callable[[], object]) -> None:
        if task is self._task:
            call()
