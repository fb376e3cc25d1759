"""Muon for the weight matrices and AdamW for the rest.

Muon steps along the orthogonalised momentum. On a network this small an exact SVD costs next to
nothing, and it reaches a lower loss than AdamW alone in the same time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

ADAM_SHARE = 0.4  # of Muon's learning rate
MOMENTUM, DECAY = 0.9, 0.02
WARM_UP, COOL_DOWN = 0.05, 0.7  # shares of the run


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[nn.Parameter]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in (m for m in group["params"] if m.grad is not None):
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            ahead = matrix.grad.lerp(momentum, MOMENTUM).flatten(1).cpu()
            left, sizes, right = torch.linalg.svd(ahead, full_matrices=False)
            direction = (left * sizes / (sizes + 0.01 * sizes[0] + 1e-12)) @ right
            matrix.mul_(1 - DECAY * group["lr"]).sub_(
                direction.view_as(matrix).to(matrix), alpha=group["lr"]
            )


class Optimiser:
    """Both together, under one schedule."""

    def __init__(self, module: nn.Module, rate: float) -> None:
        self.module, self.rate = module, rate
        named = dict(module.named_parameters())
        # The gains' rows are outputs of their own, and a depthwise kernel is no matrix.
        matrices = [
            n for n, p in named.items() if p.ndim > 1 and "gains" not in n and ".spatial." not in n
        ]
        self.muon = Muon(named.pop(name) for name in matrices)
        self.adam = torch.optim.AdamW(named.values(), betas=(MOMENTUM, 0.98))

    def step(self, loss: torch.Tensor, share_done: float) -> None:
        rate = self.rate * min(share_done / WARM_UP + 0.1, 1, (1 - share_done) / COOL_DOWN)
        self.module.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.module.parameters(), 0.2)
        if not (loss + norm).isfinite():
            raise FloatingPointError
        for part, share in ((self.muon, 1), (self.adam, ADAM_SHARE)):
            part.param_groups[0]["lr"] = rate * share
            part.step()

    def tensors(self) -> dict[str, torch.Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name in ("muon", "adam")
            for index, state in getattr(self, name).state_dict()["state"].items()
            for key, value in state.items()
        }

    def restore(self, tensors: dict[str, torch.Tensor]) -> None:
        states: dict[str, dict[int, dict[str, torch.Tensor]]] = {"muon": {}, "adam": {}}
        for path, value in tensors.items():
            name, index, key = path.split(".")
            states[name].setdefault(int(index), {})[key] = value
        for name, state in states.items():
            part = getattr(self, name)
            part.load_state_dict(part.state_dict() | {"state": state})
