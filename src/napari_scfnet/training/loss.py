"""The self-supervised loss: adaptive reconstruction, denoising, and keeping faint signal."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from napari_scfnet.network import bands
from napari_scfnet.network.gains import weigh_backdrop, weigh_stains
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.network.tone import WHITE_KNEE, bound, roll_off
from napari_scfnet.network.windows import Origin
from napari_scfnet.training import targets
from napari_scfnet.training.batches import Batch, Twins, images_of
from napari_scfnet.training.crops import PER_IMAGE
from napari_scfnet.training.noise import Noise
from napari_scfnet.training.recipe import Recipe

ALPHA_SPAN = 0.3
VISIBLE = 0.02  # larger errors count squared
FAINTEST = 0.025  # marks of less contrast are not read
TOO_MUCH = 1.5  # times a mark's contrast

KEEPING = 5.0  # weight of the marks in the backdrop, relative to the response
BACKDROP_ENOUGH = 0.85  # the share of a mark's contrast that should arrive
GRAIN = 1.3  # weight of noise passed, at the usual suppression
CLEANING = 1.6  # the strength of the targets' Wiener filter, likewise
WHITE = 0.95
OVERFLOW = 2.5  # weight of what lies beyond black or that white, relative to the overflow
EDGES = 4.0  # weight of edges that turn or change strength, relative to the gradient
HALO = 0.1  # weight of changes beside the marks, relative to the marks
SHADOW = 0.2  # weight of dark halos, likewise
CANCELLING = 7.0  # weight of coarse contrast that is cancelled, likewise
UNCANCELLED = 0.8
DARK = 0.25

STAIN_ENOUGH = 0.8
STAIN_KEEPING = 35.0  # weight of the marks, relative to the response
DENOISING = 2.0  # weight of a stain's error, on a logarithmic scale
SMALLEST_ERROR = 0.006
SMOOTHNESS = 0.5  # weight of the error's differences between neighbours, within that
ON_BLACK = 1.0  # how much more an error shows on black, where it takes a colour
NEAR_BLACK = 0.06
DETECTABLE = (3.0, 5.0)  # signal to noise over which a mark comes to count
LOCALLY_DETECTABLE = (1.1, 1.5)  # the same for a single pixel of its core
DARKENING = 30.0  # weight of a stain that sinks as more is added, relative to the steadiness
SLACK = 0.004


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
        loss = self.stretch.new_zeros(())
        picture = self.stretch.new_zeros(())
        sources = []
        if batch.backdrop:
            ideal = self._ideal(batch.backdrop)
            picture, term = self._backdrop(network, batch.backdrop, ideal, batch.origin)
            sources.append(ideal)
            loss = loss + term
        if batch.stains and batch.noise:
            shares, term = self._stains(network, batch.stains, batch.noise, batch.origin)
            loss = loss + term
            if not self.recipe.general:  # whose stains have nothing to do with its backdrop
                shares = shares.unflatten(0, (-1, batch.windows))
                picture = picture + shares.sum(0)
                sources.append(shares.detach())
        return loss + self.recipe.reconstruction * self._reconstruction(picture, torch.cat(sources))

    def _ideal(self, backdrop: Twins) -> Tensor:
        """The sources as they should count. A lab's own noise must not become a target."""
        sources = backdrop.plain
        if not self.recipe.general and len(sources) > 1:
            cleaned = targets.denoise(sources[1:], self.recipe.noise * CLEANING)
            sources = torch.cat([sources[:1], cleaned])
        return (sources * backdrop.weights).clamp(max=1)

    def _reconstruction(self, picture: Tensor, sources: Tensor) -> Tensor:
        """The paper's loss: how far the picture lies from the rescaled sources."""
        means = sources.unflatten(1, (-1, PER_IMAGE)).mean((2, 3, 4))
        means = means.repeat_interleave(PER_IMAGE, 1)[..., None, None]
        toward_others = {"base": 0, "other": 1, "learned": self.balance.sigmoid()}
        others = means[1:].mean(0) if len(means) > 1 else means[0]
        beta = means[0] + toward_others[self.recipe.beta] * (others - means[0])
        target = self.alpha * (sources - means) + beta
        if self.recipe.target == "max":
            target = target.amax(0)
        elif self.recipe.target == "mean":
            target = target.mean(0)
        return (picture - targets.leave_headroom(target, self.recipe.headroom)).abs().mean()

    def _backdrop(
        self, network: SCFNet, twins: Twins, ideal: Tensor, origin: Origin
    ) -> tuple[Tensor, Tensor]:
        """The backdrop's picture and its loss."""
        recipe = self.recipe
        if len(ideal) == 1 and not network.config.lone_backdrop:
            return twins.plain[0], ideal.new_zeros(())

        def fuse(planes: Tensor, style: Tensor | int) -> tuple[Tensor, Tensor, Tensor]:
            shrunk = bands.shrink(planes, network.config.halvings)
            weights, style = weigh_backdrop(network, shrunk, origin, style)
            mixed = bands.mix(planes, weights).sum(0)
            return roll_off(bound(mixed, planes), WHITE_KNEE, 1), mixed, style

        picture, mixed, style = fuse(twins.plain, images_of(twins.plain))
        wanted = recipe.contrast * targets.strongest_gradient(ideal)
        loss = recipe.gradient * (targets.sobel(picture) - wanted).abs().mean()
        loss = loss + recipe.gradient * EDGES * _lost_edges(picture, ideal)
        loss = loss + recipe.overflow * OVERFLOW * (F.relu(mixed - WHITE) + F.relu(-mixed)).mean()
        if not (recipe.response or recipe.noise):
            return picture, loss

        change = fuse(twins.twin, style)[0] - picture
        elsewhere = twins.planted.abs() < SLACK
        halo = (change.abs() * elsewhere).mean()
        keeping = _response(change, twins, BACKDROP_ENOUGH) + HALO * halo
        keeping = (
            keeping + SHADOW * _shadow(picture, ideal) + CANCELLING * _cancelled(picture, ideal)
        )
        grain = GRAIN * recipe.noise**2 * _grain(change, elsewhere)
        return picture, loss + recipe.response * KEEPING * keeping + grain

    def _stains(
        self, network: SCFNet, twins: Twins, noise: Noise, origin: Origin
    ) -> tuple[Tensor, Tensor]:
        """The stains' shares as (windows, Y, X), and their loss."""
        recipe = self.recipe

        def clean(planes: Tensor, style: Tensor | int) -> tuple[Tensor, Tensor]:
            shrunk = bands.shrink(planes, network.config.halvings)
            weights, style = weigh_stains(network, shrunk, noise.model, origin, style)
            return bands.mix(planes, weights)[0], style

        shares, style = clean(twins.plain, images_of(twins.plain))
        # With this much of the added noise taken off again, the target's noise is independent of
        # the input's (Pang et al., "Recorrupted-to-Recorrupted", 2021). It needs no clean image.
        target = twins.plain - recipe.noise * (1 + noise.own_share) * noise.added
        target = target * twins.weights * (recipe.contrast / Recipe.contrast)
        darkness = (-targets.blur(twins.plain - noise.added, 3)[0].relu() / NEAR_BLACK).exp()
        loss = DENOISING * _error((shares - target[0]) * (1 + ON_BLACK * darkness))

        change = clean(twins.twin, style)[0] - shares
        response = _response(change, twins, STAIN_ENOUGH, _detectability(twins, noise))
        sunk = F.relu(-change - SLACK) * (twins.marks.spread(_is_added(twins)) > 0)
        darkening = DARKENING * (sunk * (1 + sunk / SLACK)).mean()
        return (
            shares,
            loss + recipe.response * STAIN_KEEPING * response + recipe.steadiness * darkening,
        )


def _error(errors: Tensor) -> Tensor:
    """Each image's error on a logarithmic scale, so that clean images count as noisy ones do."""
    squares = errors.square().mean((1, 2))
    for axis in (1, 2):
        squares = squares + SMOOTHNESS * errors.diff(dim=axis).square().mean((1, 2))
    per_image = squares.view(-1, PER_IMAGE).mean(1)
    return (per_image / SMALLEST_ERROR**2).log1p().mean() / 2


def _response(change: Tensor, twins: Twins, enough: float, counts: Tensor | float = 1) -> Tensor:
    """How far the marks arrive with too little of their contrast, or too much."""
    put = twins.marks.contrast(twins.planted)
    is_readable = put.abs() > FAINTEST
    gain = twins.marks.contrast(change) / put.where(is_readable, 1)
    short = F.relu(enough * twins.wanted - gain)
    excess = F.relu(gain - TOO_MUCH * twins.wanted) * torch.where(twins.wanted > 0, 0.3, 1.5)
    errors = short + 3 * short.clamp(max=1) ** 2 + excess
    return (errors * counts * is_readable).sum() / is_readable.sum().clamp(min=1)


def _detectability(twins: Twins, noise: Noise) -> Tensor:
    """From 0 to 1 for each mark. To keep one that is lost in the noise is to keep the noise."""
    variance = noise.model[0, 0] + noise.model[1, 0] * twins.twin[0].relu() + SLACK**2
    squares = twins.planted.square() / variance
    overall = twins.marks.per_cell(squares).sqrt()
    locally = twins.marks.per_cell(squares * twins.marks.reader.relu()).sqrt()
    return _between(overall, *DETECTABLE) * _between(locally, *LOCALLY_DETECTABLE)


def _between(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


def _is_added(twins: Twins) -> Tensor:
    return twins.marks.per_cell(twins.planted).ge(0).float()


def _grain(change: Tensor, where: Tensor) -> Tensor:
    across = (change.diff(dim=-1).abs() * where[..., 1:]).mean()
    down = (change.diff(dim=-2).abs() * where[:, 1:]).mean()
    return (across + down) / 2


def _lost_edges(picture: Tensor, sources: Tensor) -> Tensor:
    """The share of the sources' edges that arrive with another direction or strength."""
    own = targets.sobel(sources)
    shown = targets.sobel(picture)[:, None]
    own_strength = (own.square().sum(0) + SLACK**2).sqrt()
    strength = (shown.square().sum(0) + SLACK**2).sqrt()
    parallel = ((own * shown).sum(0) / (own_strength * strength)).square()
    ratio = torch.minimum(own_strength, strength) / torch.maximum(own_strength, strength)
    arrived = parallel**4 * (10 * (ratio - 0.5)).sigmoid()
    per_window = (0, 2, 3)
    return 1 - ((arrived * own_strength).sum(per_window) / own_strength.sum(per_window)).mean()


def _shadow(picture: Tensor, sources: Tensor) -> Tensor:
    """How far the picture sinks below the base where the others are dark, as around hot spots."""
    if len(sources) == 1:
        return picture.new_zeros(())
    is_dark = targets.blur(sources[1:].amax(0), 2) < DARK
    sunk = F.relu(targets.blur(sources[0].clamp(max=targets.SHOULDER) - picture, 2) - VISIBLE)
    return (is_dark * sunk * (1 + sunk / VISIBLE)).mean()


def _cancelled(picture: Tensor, sources: Tensor) -> Tensor:
    """How much plain, coarse contrast is lost where sources run against each other."""
    own = targets.blur(sources, 2) - targets.blur(sources, 14)
    shown = targets.blur(picture, 2) - targets.blur(picture, 14)
    way = targets.vote(own)[0].sign()
    wanted = (own * way).amax(0)
    is_opposed = (own * way).amin(0) < -VISIBLE
    lost = (F.relu(UNCANCELLED * wanted - shown * way - VISIBLE) * is_opposed).mean()
    return lost * (len(sources) - 1) ** 2  # the more there are, the likelier they are to cancel
