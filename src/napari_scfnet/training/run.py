"""A training run: its state, one step of it, and the checkpoint that holds it."""

import copy
import json
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import nn

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.batches import Batch, draw_batch
from napari_scfnet.training.examples import Pool
from napari_scfnet.training.loss import Loss
from napari_scfnet.training.optimiser import Optimiser
from napari_scfnet.training.painting import Stamp
from napari_scfnet.training.recipe import Recipe

KEY = "napari-scfnet checkpoint"
FORMAT = 2  # the losses in the history of format 1 are of another loss
VALIDATION_BATCHES = 6


@dataclass
class History:
    """`training` and `validation` hold [step, loss] pairs."""

    steps: int = 0
    seconds: float = 0
    training: list[list[float]] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)

    @property
    def gain(self) -> float:
        """The share by which the best validation loss lies below the first."""
        losses = [loss for _, loss in self.validation]
        return 1 - min(losses) / losses[0] if losses[0] else 0


class Run:
    """Each step's randomness comes from the seed and its number, so no random state is stored."""

    def __init__(
        self,
        network: SCFNet,
        recipe: Recipe,
        rate: float,
        pools: tuple[Pool, Pool],
        stamps: list[Stamp],
        seed: int,
        device: torch.device,
    ) -> None:
        self.recipe = recipe
        self.pool = pools[0]
        self.stamps = stamps
        self.seed = seed
        self.device = device
        self.network = copy.deepcopy(network).to(device).requires_grad_(True)
        self.best = copy.deepcopy(self.network)
        self.loss = Loss(recipe).to(device)
        self.optimiser = Optimiser(nn.ModuleList([self.network, self.loss]), rate)
        self.modules = nn.ModuleDict(
            {"network": self.network, "best": self.best, "loss": self.loss}
        )
        if recipe.general and network.config.kinds:
            _hold_overall_gain(self.network)
        self.history = History()
        self.held_out = validation_batches(pools[1], recipe, stamps, device)
        self._recent: list[float] = []

    @torch.enable_grad()
    def step(self, share_done: float) -> None:
        rng = np.random.default_rng([self.seed, self.history.steps])
        batch = draw_batch(partial(self.pool.draw, rng), self.recipe, self.stamps, rng, self.device)
        loss = self.loss(self.network, batch)
        self.optimiser.step(loss, share_done)
        self.history.steps += 1
        self._recent.append(loss.item())

    def validate(self) -> None:
        """Note the losses; keep the weights if they are the best so far."""
        history = self.history
        loss = self._held_out_loss(self.network)
        if not np.isfinite(loss):
            raise FloatingPointError
        if all(loss < earlier for _, earlier in history.validation):
            self.best.load_state_dict(self.network.state_dict())
        history.validation.append([history.steps, loss])
        if self._recent:
            history.training.append([history.steps, float(np.mean(self._recent))])
            self._recent.clear()

    def save(self, path: Path, plan: dict[str, Any]) -> None:
        tensors = self.modules.state_dict() | {
            f"optimiser.{k}": v for k, v in self.optimiser.tensors().items()
        }
        header = {"format": FORMAT, "plan": plan, "history": asdict(self.history)}
        content = safetensors.torch.save(
            {k: v.cpu().contiguous() for k, v in tensors.items()}, {KEY: json.dumps(header)}
        )
        write_whole(path, content, overwrite=True)

    def resume(self, path: Path, plan: dict[str, Any]) -> None:
        """Take up a checkpoint of the same plan; any other file is refused and left alone."""
        header, tensors = read_checkpoint(path)
        stated = json.loads(json.dumps(plan))
        if changed := [key for key, value in stated.items() if header["plan"].get(key) != value]:
            raise ValueError(
                f"The checkpoint {path} is of a run with other {' and '.join(changed)}. "
                "Set these as they were to resume it, or delete it to start afresh."
            )
        keys = [key for key in tensors if key.startswith("optimiser.")]
        optimiser = {key.removeprefix("optimiser."): tensors.pop(key) for key in keys}
        at_first = self._held_out_loss(self.network)
        self.modules.load_state_dict(tensors)
        self.optimiser.restore(optimiser)
        self.history = History(**header["history"])
        if header["format"] < FORMAT:
            so_far = [self.history.steps, self._held_out_loss(self.best)]
            self.history.validation = [[0, at_first], so_far]
            self.history.training = []

    def _held_out_loss(self, network: SCFNet) -> float:
        return mean_loss(network, self.recipe, self.held_out, self.device)


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Its header and its tensors."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[KEY])
        tensors = safetensors.torch.load(path.read_bytes())
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a usable checkpoint. Delete it, or choose another name."
        ) from error
    if header["format"] > FORMAT:
        raise ValueError(f"The checkpoint {path} needs a newer napari-scfnet.")
    return header, tensors


def _hold_overall_gain(network: SCFNet) -> None:
    """A gain that is only nearly 1 would show the windows on smooth images."""
    for parameter in network.gains.parameters():
        parameter.register_hook(lambda change: torch.cat([change[:-1], 0 * change[-1:]]))


def validation_batches(
    pool: Pool,
    recipe: Recipe,
    stamps: list[Stamp],
    device: torch.device,
    count: int = VALIDATION_BATCHES,
) -> list[Batch]:
    rng = np.random.default_rng(0)
    return [
        draw_batch(partial(pool.draw, rng), recipe, stamps, rng, device)
        for _ in range(count * (8 if recipe.general else 1))
    ]


@torch.no_grad()
def mean_loss(network: SCFNet, recipe: Recipe, batches: list[Batch], device: torch.device) -> float:
    """With α and β as they start, so that the loss cannot fall by moving its own target."""
    loss = Loss(recipe).to(device)
    return float(np.mean([loss(network, batch).item() for batch in batches]))
