"""Notes: what a job assumed or left out, on their way to the user."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from napari_scfnet.core.errors import Notice

_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Tell the user: through whoever is collecting notes in this thread, or else as a `Notice`."""
    notes = _collected.get()
    if notes is None:
        warnings.warn(text, Notice, stacklevel=_levels_to_caller())
    elif text not in notes:
        notes.append(text)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gather this thread's notes in a list, which a task can return with its result."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


def _levels_to_caller() -> int:
    """The `stacklevel` at which a warning points to the user's own line."""
    levels = 0
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("napari_scfnet."):
        levels += 1
        frame = frame.f_back
    return levels
