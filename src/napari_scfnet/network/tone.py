"""The curves that keep a picture between black and white without ever going flat."""

from collections.abc import Iterable

import torch
from torch import Tensor

WHITE_KNEE = 0.93  # brighter values approach white instead of clipping
CEILING = 3.0  # times the sum of its sources, so that a black backdrop stays black


def roll_off(values: Tensor, knee: float, top: float) -> Tensor:
    """Leave the values up to `knee` as they are, and let the rest approach `top`."""
    room = top - knee
    rolled = values.clamp(min=knee).add_(room - knee).reciprocal_()
    return torch.minimum(values, (rolled * -(room**2)).add_(top))


def bound(mixed: Tensor, planes: Iterable[Tensor]) -> Tensor:
    """A backdrop's bands can ring, so hold their sum at black where all its `planes` are black."""
    first, *others = planes
    return torch.minimum(mixed.relu(), CEILING * sum(others, first))
