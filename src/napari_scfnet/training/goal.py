"""What a run is to make better. Each goal has its own loss, and its own way to say how it went."""

import copy
import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.examples import ExamplePart
from napari_scfnet.training.recipe import Recipe

RATE = 0.02
TUNING_SHARE = 0.25  # of the rate, for weights that are trained already

Split = tuple[list[ExamplePart], list[ExamplePart]]
"""The parts to train on, and those that are held out."""


@dataclass(frozen=True)
class Course:
    """What a run of any goal begins with."""

    split: Split
    start: Model
    recipe: Recipe
    seed: int
    device: torch.device


class Goal(ABC):
    name: str | None = None
    worthwhile = 0.005  # the share by which the held-out loss must fall
    wavering = 0.0  # by how much that loss varies by chance; within this, later weights are better

    def __init__(self, course: Course) -> None:
        self.trained_on, self.held_out = course.split
        self.start = course.start
        self.recipe = course.recipe
        self.seed = course.seed
        self.device = course.device
        self.learned = nn.Module()  # what the loss itself learns

    def learner(self) -> SCFNet:
        """A copy of the network that can learn this, with gradients for the weights that may."""
        return copy.deepcopy(self.start.network).to(self.device).requires_grad_(True)

    def rate(self, *, is_trained: bool) -> float:
        return RATE * (TUNING_SHARE if is_trained else 1)

    def finish(self, network: SCFNet) -> None:  # noqa: B027
        """The last touch to the best weights."""

    def accepts(self, model: Model) -> bool:
        """Whether a model with a lower loss meets the goal."""
        return True

    @abstractmethod
    def loss(self, network: SCFNet, rng: np.random.Generator) -> Tensor:
        """On a new batch."""

    @abstractmethod
    def validate(self, network: SCFNet) -> float:
        """The loss on held-out pixels, which are the same each time."""

    @abstractmethod
    def outcome(self, before: Model, after: Model) -> dict[str, Any]:
        """For the model's `about`: at least the "scores", from "before" and "after"."""

    def signature(self) -> str:
        """Tells one set of data from another by its shapes and a few of its pixels."""
        shapes = repr([part.box for part in self.trained_on]).encode()
        first = self.trained_on[0]
        planes = first.example.read(first.crops[0]).planes
        return hashlib.sha256(shapes + (planes[:, ::8, ::8] * 16).round().tobytes()).hexdigest()


def hold_overall_gain(network: SCFNet) -> None:
    """A gain that is only nearly 1 would show the windows on smooth images."""
    for parameter in network.gains.parameters():
        parameter.register_hook(lambda change: torch.cat([change[:-1], 0 * change[-1:]]))
