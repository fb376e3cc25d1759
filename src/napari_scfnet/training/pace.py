"""How far a run has come, when to look at it, and when it has stopped improving."""

import math
from dataclasses import dataclass, field

VALIDATIONS = 20  # in a run, at least
LONGEST_WAIT = 6  # seconds between two of them; in a long run, a tenth of the time so far
FEWEST = 8  # validations before a run may count as settled
RECENT = 0.4  # the share of them in which it must have gained something
SOMETHING = 0.01  # of all that it had gained before
COOLING = 0.3  # a settled run goes on for this share of its time, with a falling rate


@dataclass
class History:
    """`training` and `validation` hold [step, loss] pairs."""

    steps: int = 0
    seconds: float = 0
    training: list[list[float]] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)
    settled: float | None = None  # the seconds after which it had stopped improving

    @property
    def has_stalled(self) -> bool:
        losses = [loss for _, loss in self.validation]
        if len(losses) < FEWEST:
            return False
        earlier = min(losses[: -math.ceil(RECENT * len(losses))])
        return earlier - min(losses) <= SOMETHING * (losses[0] - earlier)


@dataclass
class Pace:
    """A run of so many steps takes them all, and so repeats exactly."""

    history: History
    minutes: float | None
    steps: int | None
    reviewed: float = 0  # the seconds at the last validation

    @property
    def share_done(self) -> float:
        history = self.history
        limit = 60 * (self.minutes or math.inf)
        share = max(history.steps / (self.steps or math.inf), history.seconds / limit)
        if history.settled is None:
            return share
        then = history.settled / limit
        cooled = (history.seconds / history.settled - 1) / COOLING
        return max(share, then + (1 - then) * cooled)

    def is_review_due(self, share_before: float) -> bool:
        if int(VALIDATIONS * self.share_done) > int(VALIDATIONS * share_before):
            return True
        wait = max(LONGEST_WAIT, self.reviewed / 10)
        return not self.steps and self.history.seconds - self.reviewed > wait

    def note_review(self) -> None:
        history = self.history
        self.reviewed = history.seconds
        has_time_left = self.share_done < 1 / (1 + COOLING)
        if not self.steps and history.settled is None and has_time_left and history.has_stalled:
            history.settled = history.seconds
