"""The goal of a run that names none: the paper's loss, for a new modality."""

import copy
import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import Tensor

from napari_scfnet.fusion.tiles import mirrored
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.quality.comparison import assess, fusion_of
from napari_scfnet.training.batches import Batch, draw_batch
from napari_scfnet.training.examples import Pool
from napari_scfnet.training.goal import Course, Goal, hold_overall_gain
from napari_scfnet.training.loss import Loss

VALIDATION_BATCHES = 6
SCORED_SIDE = 256  # room for 25 of the probe's spots


class Modality(Goal):
    def __init__(self, course: Course) -> None:
        super().__init__(course)
        self.learned: Loss = Loss(self.recipe).to(self.device)
        self.pool = Pool(self.trained_on)
        self.held_out_pool = Pool(self.held_out)

    def learner(self) -> SCFNet:
        network = super().learner()
        if not network.config.kinds:
            return network
        if self.recipe.general:
            hold_overall_gain(network)
        weights = self.recipe.weights
        if weights and weights[0] != 1 and self.trained_on[0].example.backdrop == 1:
            network.config = replace(network.config, lone_backdrop=True)
        return network

    def loss(self, network: SCFNet, rng: np.random.Generator) -> Tensor:
        batch = draw_batch(partial(self.pool.draw, rng), self.recipe, rng, self.device)
        return self.learned(network, batch)

    def validate(self, network: SCFNet) -> float:
        """With α and β as they start, so that the loss cannot fall by moving its own target."""
        loss = Loss(self.recipe).to(self.device)
        return float(np.mean([loss(network, batch).item() for batch in self._batches]))

    def outcome(self, before: Model, after: Model) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        crops = [self.held_out_pool.draw(rng) for _ in range(3)]
        crops = [crop for crop in crops if len(crop.planes) == len(crops[0].planes)]
        planes = [mirrored(crop.planes.clip(0, 1), (SCORED_SIDE,) * 2) for crop in crops]
        kinds = ["anatomy" if i < crops[0].backdrop else "stain" for i in range(len(planes[0]))]

        def scores_of(model: Model) -> dict[str, float]:
            fusion = fusion_of(model=_without_finders(model), kinds=kinds, device=str(self.device))
            found = assess(fusion, planes)
            return {key: round(score, 4) for key, score in found.items() if math.isfinite(score)}

        scores = {"before": scores_of(before), "after": scores_of(after)}
        return {"alpha": round(self.learned.alpha.item(), 3), "scores": scores}

    @cached_property
    def _batches(self) -> list[Batch]:
        rng = np.random.default_rng(0)
        draw = partial(self.held_out_pool.draw, rng)
        count = VALIDATION_BATCHES * (8 if self.recipe.general else 1)
        return [draw_batch(draw, self.recipe, rng, self.device) for _ in range(count)]


def _without_finders(model: Model) -> Model:
    """The probes' sources are in another order than those that a finder knows."""
    network = copy.deepcopy(model.network)
    network.config = replace(network.config, sources=(), finds_objects=False)
    network.objects = None
    network.debris = None
    return Model(network, model.name)
