"""The self-supervised loss: adaptive reconstruction, and terms that keep faint signal."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from napari_scfnet.core.lazy import at_end
from napari_scfnet.fusion.windows import fade
from napari_scfnet.network.scfnet import SCFNet, bound
from napari_scfnet.training import targets
from napari_scfnet.training.batches import PER_IMAGE, Batch
from napari_scfnet.training.recipe import Recipe

ALPHA_SPAN = 0.3
ENOUGH, TOO_MUCH = 0.75, 1.5  # shares of a mark's contrast
FAINTEST = 0.025  # marks of less contrast, cut off by white or black, are not read
GRAIN = 1.3  # weight of noise passed, at the usual suppression
# The strength of the targets' Wiener filter, likewise. A lab's images may all be noisy, whereas
# most of a general model's are clean, and a strong filter would only take their detail.
CLEANING, GENERAL_CLEANING = 1.6, 0.6
WHITE = 0.92
HALO = 0.4  # weight of changes beside the marks, relative to the response
SHADOW = 0.6  # weight of dark halos, likewise
DARK = 0.25
VISIBLE = 0.02  # larger errors count squared


class Loss(nn.Module):
    """Holds what the loss itself learns: α within its bounds and, if asked, β between two means."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.stretch = nn.Parameter(torch.zeros(()))
        self.balance = nn.Parameter(torch.zeros(()))

    @property
    def alpha(self) -> Tensor:
        return self.recipe.contrast + ALPHA_SPAN * self.stretch.sigmoid()

    def forward(self, network: SCFNet, batch: Batch) -> Tensor:
        recipe, count = self.recipe, batch.plain.shape[1]
        has_twins = bool(recipe.response or recipe.noise)
        windows = torch.cat([batch.plain, batch.twin], 1) if has_twins else batch.plain
        mixed = network.mix(windows, windows.shape[1] // PER_IMAGE)
        fused = bound(mixed, windows)
        sources = self._ideal(batch.clean)
        wanted = recipe.contrast * targets.strongest_gradient(sources)
        gradient = targets.sobel(fused[:count]) - wanted
        loss = (
            recipe.reconstruction * self._reconstruction(fused[:count], sources)
            + recipe.gradient * gradient.abs().mean()
            + recipe.response * SHADOW * _shadow(fused[:count], sources)
            + recipe.steadiness * _unsteadiness(fused[:count], batch.offset)
            + recipe.overflow * (F.relu(mixed - WHITE) + F.relu(-mixed)).mean()
        )
        return loss + self._twins(fused[:count], fused[count:], batch) if has_twins else loss

    def _ideal(self, clean: Tensor) -> Tensor:
        """The sources as they should count. A lab's own noise must not become a target."""
        strength = self.recipe.noise * (GENERAL_CLEANING if self.recipe.general else CLEANING)
        sources = torch.cat([clean[:1], targets.denoise(clean[1:], strength)])
        if self.recipe.weights is None:
            return sources
        return (sources * sources.new_tensor(self.recipe.weights)[:, None, None, None]).clamp(max=1)

    def _reconstruction(self, fused: Tensor, sources: Tensor) -> Tensor:
        means = sources.unflatten(1, (-1, PER_IMAGE)).mean((2, 3, 4))
        means = means.repeat_interleave(PER_IMAGE, 1)[..., None, None]
        share = {"base": 0, "other": 1, "learned": self.balance.sigmoid()}[self.recipe.beta]
        beta = means[0] + share * (means[1:].mean(0) - means[0])
        rescaled = self.alpha * (sources - means) + beta
        if self.recipe.target != "separate":
            rescaled = rescaled.amax(0) if self.recipe.target == "max" else rescaled.mean(0)
        return (fused - targets.leave_headroom(rescaled, self.recipe.headroom)).abs().mean()

    def _twins(self, plain: Tensor, twin: Tensor, batch: Batch) -> Tensor:
        """A twin's result should differ by its marks, and by nothing else."""
        recipe, change, planted = self.recipe, twin - plain, batch.planted
        put = batch.marks.contrast(planted)
        readable = put.abs() > FAINTEST
        gain = batch.marks.contrast(change)[readable] / put[readable]
        wanted = batch.wanted[readable]
        short = F.relu(ENOUGH * wanted - gain)
        excess = F.relu(gain - TOO_MUCH * wanted) * torch.where(wanted > 0, 0.3, 1.5)
        response = (short + 3 * short.clamp(max=1) ** 2 + excess).sum() / max(len(gain), 1)

        elsewhere = planted.abs() < 0.004
        grain = (change.diff(dim=-1).abs() * elsewhere[..., 1:]).mean()
        grain = grain + (change.diff(dim=-2).abs() * elsewhere[:, 1:]).mean()
        halo = (change.abs() * elsewhere).mean()
        return recipe.response * (response + HALO * halo) + GRAIN * recipe.noise**2 * grain / 2


def _shadow(fused: Tensor, sources: Tensor) -> Tensor:
    """How far the result sinks below the base where the others are dark, as around bright cells."""
    is_dark = targets.blur(sources[1:].amax(0), 2) < DARK
    sunk = F.relu(targets.blur(sources[0].clamp(max=targets.SHOULDER) - fused, 2) - VISIBLE)
    return (is_dark * sunk * (1 + sunk / VISIBLE)).mean()


def _unsteadiness(fused: Tensor, offset: tuple[int, int]) -> Tensor:
    """How far two windows disagree where they overlap, as much as the cross-fade would show it."""
    first = at_end(*(slice(shift, None) for shift in offset))
    second = at_end(*(slice(None, -shift) for shift in offset))
    weights = fade(fused.device)[first] * fade(fused.device)[second]
    error = (fused[::2][first] - fused[1::2][second]).abs()
    return (weights * error * (1 + error / VISIBLE)).mean()
