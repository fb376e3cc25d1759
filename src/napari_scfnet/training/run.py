"""A training run: its state, one step of it, and the checkpoint that holds it."""

import copy
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import nn

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.notes import note
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.goal import Goal
from napari_scfnet.training.optimiser import Optimiser
from napari_scfnet.training.pace import History

KEY = "napari-scfnet checkpoint"
FORMAT = 3  # the losses in format 1 are of another loss, and format 2 knows no goals


class Run:
    """Each step's randomness comes from the seed and its number, so no random state is stored."""

    def __init__(self, goal: Goal, rate: float, seed: int) -> None:
        self.goal = goal
        self.seed = seed
        self.device = goal.device
        self.network = goal.learner()
        self.best = copy.deepcopy(self.network)
        self.optimiser = Optimiser(nn.ModuleList([self.network, goal.learned]), rate)
        self.modules = nn.ModuleDict(
            {"network": self.network, "best": self.best, "loss": goal.learned}
        )
        self.history = History()
        self._recent: list[float] = []

    @torch.enable_grad()
    def step(self, share_done: float) -> None:
        rng = np.random.default_rng([self.seed, self.history.steps])
        loss = self.goal.loss(self.network, rng)
        self.optimiser.step(loss, share_done)
        self.history.steps += 1
        self._recent.append(loss.item())

    def validate(self) -> None:
        """Note the losses; keep the weights if they are the best so far."""
        history = self.history
        loss = self.held_out_loss(self.network)
        if not np.isfinite(loss):
            raise FloatingPointError
        if all(loss < earlier + self.goal.wavering for _, earlier in history.validation):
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
        if header["plan"].get("painting"):  # of a loss that no goal has
            is_same_run = all(header["plan"][key] == stated[key] for key in ("start", "seed"))
            if is_same_run and plan["goal"] in ("remove", "objects"):
                note("The checkpoint learned from a painting in another way, so this starts anew.")
                return
            stated["painting"] = 0
        if changed := [key for key, value in stated.items() if header["plan"].get(key) != value]:
            raise ValueError(
                f"The checkpoint {path} is of a run with other {' and '.join(changed)}. "
                "Set these as they were to resume it, or delete it to start afresh."
            )
        keys = [key for key in tensors if key.startswith("optimiser.")]
        optimiser = {key.removeprefix("optimiser."): tensors.pop(key) for key in keys}
        at_first = self.held_out_loss(self.network)
        self.modules.load_state_dict(tensors)
        self.optimiser.restore(optimiser)
        self.history = History(**header["history"])
        if header["format"] == 1:
            so_far = [self.history.steps, self.held_out_loss(self.best)]
            self.history.validation = [[0, at_first], so_far]
            self.history.training = []

    @torch.no_grad()
    def held_out_loss(self, network: SCFNet) -> float:
        return self.goal.validate(network)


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
