"""The progress bar and the line of news at the foot of a widget."""

import time
from dataclasses import dataclass

from magicgui.widgets import Container, ProgressBar

from napari_scfnet.core.progress import Phase
from napari_scfnet.widgets.controls import TextLine
from napari_scfnet.widgets.layout import NO_MARGINS

BAR_STEPS = 1000


@dataclass(frozen=True)
class PhaseStart:
    """When a phase was first heard of, and how much of it was done by then."""

    phase: Phase
    time: float
    done: int


class StatusBar(Container):
    """A progress bar with the time left, and a line for news and errors."""

    def __init__(self) -> None:
        self.bar = ProgressBar(max=BAR_STEPS, visible=False, tooltip="How far the work has come.")
        self.line = TextLine()
        super().__init__(widgets=[self.bar, self.line], labels=False)
        self.margins = NO_MARGINS
        self._start: PhaseStart | None = None

    def show_text(self, text: str) -> None:
        self._hide_progress()
        self.line.show_text(text)

    def show_error(self, text: str) -> None:
        self._hide_progress()
        self.line.show_error(text)

    def show_progress(self, phase: Phase, done: int, total: int) -> None:
        if self._start is None or self._start.phase != phase:
            self._start = PhaseStart(phase, time.monotonic(), done)
        self.bar.visible = True
        self.bar.value = BAR_STEPS * done // max(total, 1)
        text = f"{phase}…"
        if done > self._start.done:
            elapsed = time.monotonic() - self._start.time
            seconds_each = elapsed / (done - self._start.done)
            time_left = _duration_text(seconds_each * (total - done))
            text += f" about {time_left} left"
        self.line.show_text(text)

    def _hide_progress(self) -> None:
        self.bar.visible = False
        self._start = None


def _duration_text(seconds: float) -> str:
    if seconds > 90:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s"
