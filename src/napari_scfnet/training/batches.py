"""One training step's windows: as they are, and as twins with faint marks planted in them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.network.bands import LATTICE
from napari_scfnet.network.windows import STEP, WINDOW, Origin
from napari_scfnet.training.crops import PER_IMAGE, Draw, mixed_images, own_images
from napari_scfnet.training.marks import MOST_MARKS, Marks, draw_marks
from napari_scfnet.training.noise import Noise, draw_noise
from napari_scfnet.training.recipe import Recipe

FAINT = (0.08, 0.25)  # the amplitudes of marks
STRONG = (0.3, 2.0)  # those that a few marks in stains have, to try for moats
MOST_WEIGHT = 1.5
TWIN_NOISE = 0.05  # the most that is added to a backdrop's twin


@dataclass(frozen=True)
class Twins:
    """`plain` and `twin` are (sources, windows, Y, X)."""

    plain: Tensor
    twin: Tensor
    weights: Tensor  # (sources, windows or 1, 1, 1): how much each source should count
    planted: Tensor  # (windows, Y, X): what the marks added
    marks: Marks
    wanted: Tensor  # (windows, marks): the share of each mark's contrast that should arrive


@dataclass(frozen=True)
class Batch:
    """Stains stand alone, so all their windows count as those of one source, stain by stain."""

    backdrop: Twins | None
    stains: Twins | None
    noise: Noise | None  # what was added to the stains
    origin: Origin
    windows: int  # of each source


def draw_batch(
    draw: Draw,
    recipe: Recipe,
    rng: np.random.Generator,
    device: torch.device,
) -> Batch:
    images = mixed_images(draw, rng) if recipe.general else own_images(draw, rng)
    split = images[0].backdrop
    planes = np.concatenate([image.planes for image in images], 1, dtype=np.float32)
    sources = torch.from_numpy(planes).to(device)
    count, windows = sources.shape[:2]
    weights = np.array(recipe.weights or [1.0] * count)

    backdrop = None
    if split:
        planter = _Planter(sources[:split], weights[:split, None], rng)
        planter.darken_on_bright()
        backdrop = planter.backdrop_twins(0 if recipe.general else recipe.noise)

    stains = None
    noise = None
    if split < count:
        alone = sources[split:].flatten(0, 1)[None]
        own_noise = np.stack([image.noise[split:] for image in images], 1).reshape(-1, 2)
        noise = draw_noise(alone, own_noise, rng, recipe.general)
        planter = _Planter(alone + noise.added, weights[split:].repeat(windows)[None], rng)
        planter.strengthen_some()
        stains = planter.stain_twins()

    top, left = (LATTICE * rng.integers(STEP // LATTICE, size=2)).tolist()
    return Batch(backdrop, stains, noise, (top, left), windows)


class _Planter:
    """Gives each cell of each window a mark, in one of the sources."""

    def __init__(self, plain: Tensor, weights: np.ndarray, rng: np.random.Generator) -> None:
        sources, windows = plain.shape[:2]
        cells = (windows, MOST_MARKS)
        self.plain = plain
        self.weights = np.broadcast_to(weights, (sources, windows))
        self.rng = rng
        self.marks = draw_marks(windows, WINDOW, rng, plain.device)
        self.owner = rng.integers(sources, size=cells)
        self.amplitude = rng.uniform(*FAINT, cells) * (rng.random(cells) < 0.75)
        self.dark_above = np.full(cells, 0.7)  # on a source that is brighter, a mark is dark
        owners_weight = self.weights[self.owner, np.arange(windows)[:, None]]
        self.wanted = np.minimum(owners_weight, MOST_WEIGHT)

    def darken_on_bright(self) -> None:
        self.dark_above[self.rng.random(self.owner.shape) < 0.2] = 0.25

    def strengthen_some(self) -> None:
        chosen = self.rng.random(self.owner.shape) < 0.12
        self.amplitude[chosen] = self.rng.uniform(*STRONG, chosen.sum())
        self.dark_above[chosen] = np.inf

    def backdrop_twins(self, suppression: float) -> Twins:
        """With noise suppression, the twins of all but the base are noisier too."""
        sources, windows = self.plain.shape[:2]
        is_noisier = self.rng.random((sources, windows, 1, 1)) < 0.6 * suppression
        is_noisier[0] = False
        deviation = self.rng.uniform(0, TWIN_NOISE, is_noisier.shape) * is_noisier
        noisier = self.plain
        if is_noisier.any():
            grain = self.rng.standard_normal(self.plain.shape, np.float32)
            noisier = (self.plain + self._tensor(deviation * grain)).relu()
        marked = (noisier + self._marks()).relu()
        return self._twins(marked, marked - noisier)

    def stain_twins(self) -> Twins:
        marks = self._marks()
        return self._twins(self.plain + marks, marks)

    def _marks(self) -> Tensor:
        """What to add to each source."""
        indices = torch.arange(len(self.plain), device=self.plain.device)
        is_owner = self.marks.spread(self._tensor(self.owner)) == indices[:, None, None, None]
        level = self.marks.per_cell((self.plain * is_owner).sum(0) * self.marks.reader.relu())
        sign = torch.where(level > self._tensor(self.dark_above), -1, 1)
        amplitude = self.marks.spread(sign * self._tensor(self.amplitude))
        return is_owner * amplitude * self.marks.profile

    def _twins(self, twin: Tensor, marks: Tensor) -> Twins:
        weights = self._tensor(self.weights.copy())[..., None, None]
        wanted = self._tensor(self.wanted)
        return Twins(self.plain, twin, weights, marks.sum(0), self.marks, wanted)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.plain.device, torch.float32)


def images_of(windows: Tensor) -> int:
    """How many images (sources, windows, Y, X) come from."""
    return windows.shape[1] // PER_IMAGE
