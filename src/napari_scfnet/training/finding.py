"""What the goals that teach a finder share: its windows, its loss, and Dice at each level."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from napari_scfnet.fusion.survey.survey import channel_names
from napari_scfnet.fusion.tiles import mirrored
from napari_scfnet.network.bands import LATTICE
from napari_scfnet.network.config import Config, TaughtSource
from napari_scfnet.network.finder import Finder
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.examples import Example

SIDE = 96  # of a window
WINDOWS = 12  # in a batch
ZOOM = 0.25  # as logarithms: the most by which a window is enlarged, and a source brightened
GAINS = {"stain": 0.4, "light": 0.25, "anatomy": 0.3, "uptake": 0.15}
LOOKALIKES = 0.4  # times what is labelled; with more of them, unknown pixels count less and less


# A marked image is (inputs + 2, Y, X): a finder's inputs, what it should find, and how well that
# is known: 1 surely, 0 not, and -1 for pixels that do not count at all.
TARGET = -2
KNOWN = -1


def taught_sources(example: Example, config: Config) -> list[TaughtSource]:
    """The sources that the network's finders take already, or else the example's."""
    if config.sources:
        return list(config.sources)
    stacks = [source.stack for source in example.scene.sources]
    names = channel_names(stacks) or [""] * len(stacks)
    tones = example.plan.survey.tones
    return [
        TaughtSource(name, str(tone.kind), is_rgb=bool(tone.mix))
        for name, tone in zip(names, tones, strict=True)
    ]


def first_inputs(sources: Sequence[TaughtSource]) -> list[int]:
    """Where each source's brightness lies among a finder's inputs."""
    return [sum(source.inputs for source in sources[:index]) for index in range(len(sources))]


def with_finders(start: SCFNet, config: Config, seed: int) -> SCFNet:
    """A frozen copy of the network, with new finders where the configuration has more."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = SCFNet(config)
    network.load_state_dict(start.state_dict(), strict=False)
    return network.requires_grad_(False)


def turned(
    planes: np.ndarray,
    centre: np.ndarray,
    side: int,
    rng: np.random.Generator,
    *,
    is_mirrored: bool = True,
) -> np.ndarray:
    """A square of (any, Y, X) planes at a random angle and size; beyond them, their mirror or 0.

    Each pixel is the nearest, since interpolation would change the noise.
    """
    steps = np.arange(side) - side // 2
    angle = rng.uniform(0, 4) if rng.random() < 0.5 else rng.integers(4)
    factor = np.exp(rng.uniform(-ZOOM, ZOOM) + 0.5j * np.pi * angle)
    offsets = factor * (rng.choice([-1, 1]) * steps[:, None] + 1j * steps)
    height, width = planes.shape[1:]
    rows = np.rint(centre[0] + offsets.real).astype(np.int32)
    columns = np.rint(centre[1] + offsets.imag).astype(np.int32)
    places = _mirror(rows, height) * width + _mirror(columns, width)
    square = planes.reshape(len(planes), -1).take(places, 1)
    return square if is_mirrored else square * ((rows // height == 0) & (columns // width == 0))


def retoned(windows: Tensor, sources: Sequence[TaughtSource], rng: np.random.Generator) -> Tensor:
    """The inputs of marked windows, as other exposures and surveys would give them."""
    counts = [source.inputs for source in sources]

    gains = np.array([GAINS[source.kind] for source in sources])

    def draw(limit: np.ndarray) -> Tensor:
        values = rng.uniform(-limit, limit, (len(windows), len(sources)))
        return windows.new_tensor(values.repeat(counts, 1))[..., None, None]

    inputs = windows[:, :TARGET]
    bent = inputs * (draw(gains / 2) * (inputs.abs() + 0.05).log() + draw(gains)).exp()
    return bent + draw(gains / 10)


def finding_loss(logits: Tensor, windows: Tensor, leniency: float) -> Tensor:
    """Cross-entropy and Dice.

    Unknown pixels count as background. But where much in them looks like the labelled things, as
    when most are left unlabelled, what is found there weighs less by the power `leniency`.
    """
    target = windows[:, TARGET]
    labelled = target.sum()
    is_unknown = windows[:, KNOWN] == 0
    found = logits.sigmoid()
    typical = (logits * target).sum() / (labelled + 1)
    lookalikes = 2 * ((logits > typical) * is_unknown).sum()  # half of them lie above that
    trust = (LOOKALIKES * labelled / (lookalikes + 1)).clamp(max=1) ** leniency
    unfound = (1 - found.detach()) ** 4
    weights = windows[:, KNOWN].relu() + is_unknown * (trust + (1 - trust) * unfound)
    entropy = F.binary_cross_entropy_with_logits(logits, target, weights, reduction="sum")
    dice = 2 * (found * target).sum() / ((found * weights).sum() + labelled + 1)
    return entropy / (labelled + 0.05 * target.numel()) + 1 - dice


def opinions_of(finder: Finder, marked: np.ndarray) -> np.ndarray:
    """The logits of both, for a marked image of any size."""
    height, width = marked.shape[1:]
    shape = [side + -side % LATTICE for side in (height, width)]
    inputs = finder.offset.new_tensor(mirrored(marked[:TARGET], shape))
    return torch.cat(finder.opinions(inputs[None]))[:, :height, :width].detach().cpu().numpy()


@dataclass(frozen=True)
class Tally:
    """For each of some levels, how many pixels lie above it."""

    hits: np.ndarray
    errors: np.ndarray  # on known background
    beyond: np.ndarray  # on unknown pixels
    labelled: int

    def dice(self, *, everywhere: bool) -> np.ndarray:
        """On the known pixels, or with all unknown ones as background."""
        found = self.hits + self.errors + everywhere * self.beyond
        return 2 * self.hits / np.maximum(found + self.labelled, 1)

    @property
    def merit(self) -> np.ndarray:
        """The geometric mean of recall and precision, with unknown pixels as background.

        Objects that nobody labelled lower it by a constant factor, so its best level stays the
        best (Lee and Liu, "Learning with positive and unlabeled examples", 2003).
        """
        found = self.hits + self.errors + self.beyond
        return self.hits / np.sqrt(np.maximum(found * float(self.labelled), 1))


def tally(images: Iterable[np.ndarray], marked: Sequence[np.ndarray], levels: np.ndarray) -> Tally:
    """Of (Y, X) images against their marked ones, at evenly spaced levels."""
    counts = np.zeros((4, len(levels) + 1), int)
    for image, own in zip(images, marked, strict=True):
        bins = np.ceil((image - levels[0]) / (levels[1] - levels[0])).clip(0, len(levels))
        kinds = np.where(own[TARGET] > 0, 0, 2 - own[KNOWN])
        flat = (kinds * counts.shape[1] + bins).astype(int).ravel()
        counts += np.bincount(flat, minlength=counts.size).reshape(counts.shape)
    hits, errors, beyond, _ = counts[:, :0:-1].cumsum(1)[:, ::-1]
    return Tally(hits, errors, beyond, int(counts[0].sum()))


def _mirror(places: np.ndarray, size: int) -> np.ndarray:
    folded = places % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)
