"""How a job tells what it is doing."""

from collections.abc import Callable
from enum import StrEnum


class Phase(StrEnum):
    """What a job is doing. Each is also the text that describes it."""

    STARTING = "Starting"
    WAITING = "Waiting for workers"
    READING = "Reading"
    ALIGNING = "Aligning"
    SURVEYING = "Surveying"
    FUSING = "Fusing"
    WRITING = "Writing"
    PACKING = "Packing"
    COMPARING = "Comparing"
    TRAINING = "Training"
    SCORING = "Scoring"


Progress = Callable[[Phase, int, int], None]
"""Called with the phase, the work done and its total. Whatever it raises stops the job."""


def quiet(phase: Phase, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""
