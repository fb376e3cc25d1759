"""Everything that shapes a training run, apart from its data and its length."""

import math
from dataclasses import dataclass

DEFAULT_MINUTES = 2
GOALS = ("noise", "objects", "remove")
BETAS = ("base", "other", "learned")
TARGETS = ("max", "mean", "separate")


@dataclass(frozen=True)
class Recipe:
    """Keywords of `train`.

    Parameters
    ----------
    noise
        Noise suppression in the sources other than the base: 0 is none, 1 usual, 2 strong.
    contrast
        The factor on the sources' contrast, and the lower bound of the paper's α.
    weights
        How much each source should count in the result.
    learning_rate
        By default 0.02 from scratch, and a quarter of that from a trained model.
    beta, target
        The paper's options: whose mean the sources are rescaled around, and how they combine.
    reconstruction, gradient, response, steadiness, overflow
        The weights of the loss's terms.
    headroom
        The brightness that white is brought down to, so that spots still show on it.
    general
        Mix, invert and swap the sources, for a model that must serve any modalities.
    """

    noise: float = 1.0
    contrast: float = 1.1
    weights: tuple[float, ...] | None = None
    learning_rate: float | None = None
    beta: str = "base"
    target: str = "max"
    reconstruction: float = 0.2
    gradient: float = 1.0
    response: float = 0.8
    steadiness: float = 1.3
    overflow: float = 2.0
    headroom: float = 0.9
    general: bool = False

    def __post_init__(self) -> None:
        for name, choices in {"beta": BETAS, "target": TARGETS}.items():
            value = getattr(self, name)
            if value not in choices:
                raise ValueError(f"{name} is one of {', '.join(choices)}, not {value!r}.")
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be 0 or more, not {value}.")
        if not all(0 <= weight < math.inf for weight in self.weights or ()):
            raise ValueError(f"weights must be 0 or more, not {self.weights}.")
