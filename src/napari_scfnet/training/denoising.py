"""The goal "noise": learn a camera and a lab's structures from the noisy images alone.

One pixel in nine is hidden, and stands in the input as its neighbours' interpolation. The stain's
share there should come near the hidden value, whose noise the network cannot know. So it is
nearest when it is nearest to the truth (Krull et al., "Noise2Void", 2019). The loss needs no model
of the noise, which would have to be exact where nearly all of the finest detail is noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from napari_scfnet.network import bands
from napari_scfnet.network.gains import weigh_backdrop, weigh_stains
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.network.windows import STEP, WINDOW, Origin
from napari_scfnet.quality import probes
from napari_scfnet.training.crops import PER_IMAGE, windows_of
from napari_scfnet.training.examples import Pool
from napari_scfnet.training.goal import Course, Goal, hold_overall_gain
from napari_scfnet.training.marks import draw_marks

STAINS = 6  # in a batch, each with `PER_IMAGE` windows
VALIDATION_BATCHES = 16
SPACING = 3  # of the hidden pixels
CORNERS = 0.2  # with 0.25 the interpolation would be exact for parabolas, but noisier than a pixel
QUIET = 0.002  # a stain with a lower deviation has no noise to learn from
FAINT_SPOT = 1.5  # deviations of the noise, where that is more than the probes' usual amplitude
PLAIN_SPOT = 4  # and one that the network must keep, though the images may have none
NUDGE = 0.3  # the same for the noise that is added to see how much passes
SPOTTED = 0.25  # the share of the steps that also try plain spots
KEEPING = 0.03  # the weight of those
WANTED = 0.8  # of their contrast
ATTEMPTS = 50


@dataclass(frozen=True)
class Windows:
    """Stains as (1, windows, Y, X), with the noise that `weigh_stains` takes."""

    stains: Tensor
    noise: Tensor
    origin: Origin
    hidden: tuple[slice, slice]
    backdrop: Tensor | None  # (sources, windows, Y, X), if several compete there


class Denoising(Goal):
    name = "noise"
    worthwhile = 0.0005  # nearly all of the loss is the noise of the hidden pixels
    wavering = 0.0003

    def __init__(self, course: Course) -> None:
        super().__init__(course)
        if not self.recipe.noise:
            raise ValueError("With noise=0 nothing is denoised, so there is nothing to learn.")
        if not self.start.network.config.kinds:
            raise ValueError("That model is too old to learn less noise. Start from general.")
        self.pool = Pool(self.trained_on)

    def learner(self) -> SCFNet:
        network = super().learner()
        hold_overall_gain(network)
        return network

    def loss(self, network: SCFNet, rng: np.random.Generator) -> Tensor:
        windows = self._draw(self.pool, rng)
        loss = self._error(network, windows) + self._drift(network, windows)
        if rng.random() < SPOTTED:
            short = (WANTED - self._spots(network, windows, PLAIN_SPOT, rng)).relu()
            loss = loss + KEEPING / SPOTTED * short.square().mean()
        return loss

    def validate(self, network: SCFNet) -> float:
        return float(np.mean([self._error(network, batch).item() for batch in self._batches]))

    def accepts(self, model: Model) -> bool:
        """A model that blurs less may be nearer the truth, but it is not what was asked for."""
        return self._probe(model)["noise"] < self._probe(self.start)["noise"]

    def outcome(self, before: Model, after: Model) -> dict[str, Any]:
        return {"scores": {"before": self._probe(before), "after": self._probe(after)}}

    @cached_property
    def _batches(self) -> list[Windows]:
        pool = Pool(self.held_out)
        rng = np.random.default_rng(0)
        return [self._draw(pool, rng) for _ in range(VALIDATION_BATCHES)]

    def _draw(self, pool: Pool, rng: np.random.Generator) -> Windows:
        stains = []
        models = []
        for _ in range(ATTEMPTS):
            crop = windows_of(pool.draw(rng), rng)
            noisy = np.flatnonzero(crop.noise.sum(1) > QUIET**2)
            for index in rng.permutation(noisy[noisy >= crop.backdrop])[:2]:
                stains.append(crop.planes[index])
                models.append(crop.noise[index])
            if len(stains) >= STAINS:
                break
        if not stains:
            raise ValueError(
                "Only stains and uptake are denoised, and none of those here has any noise. "
                "If a source's kind was guessed wrongly, give the kinds."
            )
        noise = self._tensor(np.repeat(models, PER_IMAGE, 0).T)
        top, left = (bands.LATTICE * rng.integers(STEP // bands.LATTICE, size=2)).tolist()
        row, column = rng.integers(1, 1 + SPACING, size=2).tolist()
        return Windows(
            stains=self._tensor(np.concatenate(stains))[None],
            noise=noise[:, None, :, None, None],
            origin=(top, left),
            hidden=(slice(row, -1, SPACING), slice(column, -1, SPACING)),
            backdrop=self._tensor(crop.planes[: crop.backdrop]) if crop.backdrop > 1 else None,
        )

    def _error(self, network: SCFNet, windows: Windows) -> Tensor:
        """In units of each stain's noise, so that the noisiest does not drown the others."""
        blinded = windows.stains.clone()
        blinded[..., *windows.hidden] = _interpolated(windows.stains)[..., *windows.hidden]
        # A network that has learned at a lower strength denoises that much more at the usual one.
        shares = _shares(network, blinded, windows, 1 / self.recipe.noise)
        errors = (shares - windows.stains)[..., *windows.hidden]
        return (errors.square() / _variance(windows).mean((2, 3), keepdim=True)).mean()

    def _drift(self, network: SCFNet, windows: Windows) -> Tensor | float:
        """The backdrop has the same weights as the stains, and should stay as it was."""
        if windows.backdrop is None:
            return 0
        shrunk = bands.shrink(windows.backdrop, network.config.halvings)
        now, _ = weigh_backdrop(network, shrunk, windows.origin, 1)
        then, _ = weigh_backdrop(self.start.on(self.device), shrunk, windows.origin, 1)
        return F.mse_loss(now, then)

    @torch.no_grad()
    def _probe(self, model: Model) -> dict[str, float]:
        """The share of the noise that passes, and of faint spots that keep their contrast."""
        network = model.on(self.device)
        rng = np.random.default_rng(0)
        passed = []
        kept = []
        for windows in self._batches:
            stains = windows.stains
            plain = _shares(network, stains, windows)
            deviation = _variance(windows).sqrt()
            grain = NUDGE * deviation * self._tensor(rng.standard_normal(stains.shape))
            change = _shares(network, stains + grain, windows) - plain
            passed += (change.std((2, 3)) / grain.std((2, 3)))[0].tolist()
            kept += (self._spots(network, windows, FAINT_SPOT, rng) >= probes.ENOUGH).tolist()
        return {"noise": round(float(np.mean(passed)), 4), "kept": round(float(np.mean(kept)), 4)}

    def _spots(
        self, network: SCFNet, windows: Windows, height: float, rng: np.random.Generator
    ) -> Tensor:
        """Plant marks so high above the noise, and give the share of each that arrives."""
        stains = windows.stains
        marks = draw_marks(stains.shape[1], WINDOW, rng, self.device)
        deviation = marks.per_cell(_variance(windows)[0].sqrt() * marks.reader.relu())
        planted = marks.profile * marks.spread((height * deviation).clamp(probes.AMPLITUDE))
        change = _shares(network, stains + planted, windows) - _shares(network, stains, windows)
        put = marks.contrast(planted)
        return marks.contrast(change[0])[put > 0] / put[put > 0]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)


def _shares(network: SCFNet, stains: Tensor, windows: Windows, strength: float = 1) -> Tensor:
    shrunk = bands.shrink(stains, network.config.halvings)
    images = stains.shape[1] // PER_IMAGE
    weights, _ = weigh_stains(network, shrunk, windows.noise, windows.origin, images, strength)
    return bands.mix(stains, weights)


def _variance(windows: Windows) -> Tensor:
    at_black, added = windows.noise
    return at_black + added * bands.blur(windows.stains, 3).relu() + QUIET**2


def _interpolated(planes: Tensor) -> Tensor:
    """Each pixel as its eight neighbours would have it."""
    padded = F.pad(planes, (1, 1, 1, 1))
    upright = padded[..., :-2, :] + padded[..., 2:, :]
    edges = upright[..., 1:-1] + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]
    corners = upright[..., :-2] + upright[..., 2:]
    return (0.25 + CORNERS) * edges - CORNERS * corners
