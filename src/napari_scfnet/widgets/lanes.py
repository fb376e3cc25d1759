"""Slow work off the main thread, one job at a time, of which only the latest is heard.

superqt's workers swallow `RuntimeError`, which torch raises when memory runs out.
"""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal  # type: ignore[attr-defined]

from napari_scfnet.core.parallel import Stopped
from napari_scfnet.core.progress import Phase, Progress, quiet

TELL_EVERY = 0.05  # seconds


class Job:
    """A running job's link to the main thread."""

    def __init__(self, lane: "Lane", on_progress: Progress) -> None:
        self._lane, self._on_progress, self._told = lane, on_progress, 0.0
        self.cancelled = threading.Event()

    def progress(self, phase: Phase, done: int, total: int) -> None:
        """The `Progress` to pass on; it ends the job once that is cancelled."""
        if self.cancelled.is_set():
            raise Stopped
        if time.monotonic() - self._told > TELL_EVERY:
            self._told = time.monotonic()
            self.tell(self._on_progress, phase, done, total)

    def tell(self, listener: Callable[..., object], *values: Any) -> None:
        """Call `listener` in the main thread, unless a newer job has taken over by then."""
        self._lane.message.emit((self, listener, values))


class Lane(QObject):
    message = Signal(object)
    _job: Job | None = None

    def __init__(self, on_error: Callable[[str], None]) -> None:
        super().__init__()
        self._on_error, self._thread = on_error, ThreadPoolExecutor(1, "scfnet-widget")
        self.message.connect(self._deliver, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def start(
        self,
        work: Callable[[Job], Any],
        on_done: Callable[[Any], object],
        *,
        on_progress: Progress = quiet,
        on_cancelled: Callable[[], object] = lambda: None,
    ) -> None:
        self.drop()
        job = self._job = Job(self, on_progress)

        def run() -> None:
            try:
                job.progress(Phase.STARTING, 0, 0)
                job.tell(self._finish, on_done, work(job))
            except Stopped:
                job.tell(self._finish, on_cancelled)
            except Exception as error:
                job.tell(self._finish, self._on_error, in_words(error))

        self._thread.submit(run)

    def cancel(self) -> None:
        """Ask the job to end; it says when it has."""
        if self._job:
            self._job.cancelled.set()

    def drop(self) -> None:
        """Cancel the job and hear no more of it."""
        self.cancel()
        self._job = None

    def _finish(self, listener: Callable[..., object], *values: Any) -> None:
        self._job = None
        listener(*values)

    def _deliver(self, message: tuple[Job, Callable[..., object], tuple[Any, ...]]) -> None:
        job, listener, values = message
        if job is self._job:
            listener(*values)


def in_words(error: Exception) -> str:
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return (
            "There is not enough memory. Choose a smaller tile under Advanced, or write to a file."
        )
    if isinstance(error, ValueError | OSError):
        return str(error)
    traceback.print_exception(error)
    return f"That failed unexpectedly ({type(error).__name__}: {error})."
