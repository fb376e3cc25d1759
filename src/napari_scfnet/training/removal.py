"""The goal "remove": teach a finder the painted things, by planting them all over the images."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_scfnet.core.lazy import Box, span
from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.sources import find
from napari_scfnet.fusion.taught import Taught, places_in
from napari_scfnet.network import finder
from napari_scfnet.network.bands import LATTICE
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training import finding, painting
from napari_scfnet.training.examples import Example, ExamplePart
from napari_scfnet.training.finder_goal import FinderGoal
from napari_scfnet.training.finding import KNOWN, SIDE, TARGET, WINDOWS, Tally
from napari_scfnet.training.goal import Course
from napari_scfnet.training.painting import KEEP, SUPPRESS, Painting, Piece

TESTS = 128  # windows
PAINTED = 2  # windows of a batch that lie on the strokes
LENIENCY = 0.5
SWAPPED = 0.3  # shares of the others
BRIGHTENED = 0.5
BRIGHTENING = (-0.3, 1.2)  # as logarithms
SURE = 1.0  # the logit that most of what was painted should have
MOST_OFFSET = 2.5
LEVELS = np.array([-1.5, 0])
TOUCHED, TAKEN = range(2)  # at those logits, a quarter of a pixel is replaced, and all of it
PLANTED = 0.04  # the share of a window that stamps should cover
MOST_STAMPS = 5  # in a window
STRENGTHS = (0.5, 1.5)
GONE = 0.25  # the share of its contrast below which a thing counts as gone
MOST_CHECKED = 64  # pieces


class Removal(FinderGoal):
    name = "remove"
    finds = "debris"

    def __init__(
        self, course: Course, example: Example, painted: Painting, progress: Progress
    ) -> None:
        """`example` is the one that was painted on."""
        super().__init__(course, example)
        self.example = example
        self.places = places_in(example.scene, self.sources)
        firsts = finding.first_inputs(self.sources)
        self.strokes, self.kept = (
            painting.strokes_of(painted, label, example.scene, progress)
            for label in (SUPPRESS, KEEP)
        )
        read = partial(example.inputs, places=self.places)
        pieces = painting.pieces_of(self.strokes, read)
        if not pieces:
            raise ValueError("Nothing is painted to remove. Paint such things with label 2.")

        named = None if painted.source is None else self._source_index(painted.source)
        standing = [painting.prominence(pieces, index) for index in firsts]
        self.lead = firsts[int(np.argmax(standing)) if named is None else named]
        self.pieces = self._plain(pieces)
        if not self.pieces:
            raise ValueError(
                "Nothing is painted that stands out from its background. Cover each thing's whole "
                "width, and check the source that you chose."
            )
        shows = (np.array(standing) > painting.PROMINENT) | (np.array(firsts) == self.lead)
        for index, source in enumerate(self.sources):
            if shows[index] if named is None else index == named:
                self.sources[index] = replace(source, is_cleaned=True)

        shown = np.repeat(shows, [source.inputs for source in self.sources])
        stamp = partial(
            painting.stamp_of, showing=np.compress(shows, firsts).tolist(), inputs=shown
        )
        self.typical = painting.clearest(self.pieces, self.lead)
        self.stamps = list(map(stamp, self.typical))
        taught = zip(firsts, self.sources, strict=True)
        self.stains = [
            index for index, source in taught if source.kind == "stain" and not source.is_rgb
        ]
        self.kept_stamps = list(map(stamp, self._plain(painting.pieces_of(self.kept, read))))

    def loss(self, network: SCFNet, rng: np.random.Generator) -> Tensor:
        drawn = [self._painted_window(rng) for _ in range(PAINTED)]
        for _ in range(WINDOWS - PAINTED):
            drawn.append(self._varied(self._window(self.trained_on, rng), rng))
        planted = np.stack([self._planted(window, rng) for window in drawn])
        windows = torch.from_numpy(planted).to(self.device)
        _, logits = self.finder(network).opinions(finding.retoned(windows, self.sources, rng))
        return finding.finding_loss(logits, windows, LENIENCY)

    def validate(self, network: SCFNet) -> float:
        return 1 - float(_tally(self.finder(network), self._tests[1]).merit[TAKEN])

    @torch.no_grad()
    def finish(self, network: SCFNet) -> None:
        """Where many of the things were left unpainted, the finder is less sure of them all."""
        logits = []
        for piece, stamp in zip(self.typical[:MOST_CHECKED], self.stamps, strict=False):
            marked, inner = self._around(piece, Taught(network, self.places).needs)
            _, found = finding.opinions_of(self.finder(network), marked)
            logits.append(np.median(found[inner][stamp[-1] > 0]))
        self.finder(network).offset.fill_(np.clip(SURE - np.median(logits), 0, MOST_OFFSET))

    def outcome(self, before: Model, after: Model) -> dict[str, Any]:
        scene = self.example.scene
        taught = zip(self.places, self.sources, strict=True)
        return {
            "scores": {"before": self._scores(before), "after": self._scores(after)},
            "marked": len({piece.stroke for piece in self._checked}),
            "cleaned": [scene.names[place] for place, source in taught if source.is_cleaned],
        }

    def signature(self) -> str:
        places = self.strokes.places.tobytes() + self.kept.places.tobytes()
        choice = repr([source.is_cleaned for source in self.sources])
        return hashlib.sha256((super().signature() + choice).encode() + places).hexdigest()

    def _source_index(self, choice: Any) -> int:
        place = find(choice, self.example.scene.names)
        if place not in self.places:
            raise ValueError("The starting model does not look at that source. Start from general.")
        return self.places.index(place)

    def _plain(self, pieces: list[Piece]) -> list[Piece]:
        return [piece for piece in pieces if abs(piece.contrast(self.lead)) > painting.FAINTEST]

    @property
    def _checked(self) -> list[Piece]:
        return self.pieces[:MOST_CHECKED]

    @cached_property
    def _tests(self) -> tuple[np.ndarray, np.ndarray]:
        """Held-out windows as they are, and with stamps."""
        rng = np.random.default_rng(0)
        plain = [self._window(self.held_out, rng) for _ in range(TESTS)]
        return np.stack(plain), np.stack([self._planted(window, rng) for window in plain])

    @torch.no_grad()
    def _scores(self, model: Model) -> dict[str, float]:
        """How many marked things are gone; how much of their copies is; and how much else."""
        network = model.on(self.device)
        if network.debris is None:
            return {"gone": 0, "copies": 0, "altered": 0}
        left = defaultdict(list)
        for piece in self._checked:
            left[piece.stroke].append(self._left_of(piece, model.network))
        plain, planted = (_tally(self.finder(network), windows) for windows in self._tests)
        return {
            "gone": sum(int(np.mean(shares) < GONE) for shares in left.values()),
            "copies": round(float(planted.hits[TAKEN] / max(planted.labelled, 1)), 4),
            "altered": round(float((plain.errors + plain.beyond)[TOUCHED] / (TESTS * SIDE**2)), 4),
        }

    def _left_of(self, piece: Piece, network: SCFNet) -> float:
        """The share of a painted thing's contrast that fusing leaves."""
        taught = Taught(network, self.places)
        marked, inner = self._around(piece, taught.needs)
        find_debris = self.finder(network)
        logits = finding.opinions_of(find_debris, marked)[1] + find_debris.offset.item()
        cleaned = painting.filled(marked[[self.lead]], finder.known(torch.tensor(logits)).numpy())
        outline = piece.outline([self.lead])
        taken = (piece.planes[self.lead] - cleaned[0][inner])[outline].sum()
        return float(abs(1 - taken / piece.excess[self.lead][outline].sum()))

    def _around(
        self, piece: Piece, widened: Callable[[range], range]
    ) -> tuple[np.ndarray, tuple[slice, ...]]:
        """The marked image around a piece, and where that lies in it."""
        area = []
        inner = []
        for along, size in zip(piece.box[2:], self.example.scene.shape[2:], strict=True):
            needed = widened(span(along))
            start = max(needed.start, 0) // LATTICE * LATTICE
            area.append(slice(start, min(needed.stop, size), 1))
            inner.append(slice(along.start - start, along.stop - start))
        return self.marked(self.example, (*piece.box[:2], *area)), tuple(inner)

    def _painted_window(self, rng: np.random.Generator) -> np.ndarray:
        """A painted thing where it really lies."""
        index = rng.integers(len(self.typical))
        marked, inner = self._around(
            self.typical[index], lambda pixels: range(pixels.start - SIDE, pixels.stop + SIDE)
        )
        marked = marked.copy()
        thing = self.stamps[index][-1] > 0
        marked[TARGET][inner][thing] = 1
        marked[KNOWN][inner][thing] = 1
        centre = rng.choice(np.argwhere(thing)) + [along.start for along in inner]
        return finding.turned(marked, centre + rng.integers(-SIDE // 3, SIDE // 3, 2), SIDE, rng)

    def _window(self, parts: list[ExamplePart], rng: np.random.Generator) -> np.ndarray:
        """Half of them lie on what is bright, since that must not be taken for debris."""
        part = parts[rng.integers(len(parts))]
        box = part.crops[rng.integers(len(part.crops))]
        marked = self.marked(part.example, box)
        centres = rng.integers(marked.shape[1:], size=(rng.choice([1, 30]), 2))
        brightest = marked[self.lead][tuple(centres.T)].argmax()
        return finding.turned(marked, centres[brightest], SIDE, rng)

    def _varied(self, window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One image has few of the things that must stay, so make more from its other stains."""
        if len(self.stains) > 1 and rng.random() < SWAPPED:
            window[self.stains] = window[rng.permutation(self.stains)]
        if rng.random() < BRIGHTENED:
            for index in self.stains:
                window[index] *= np.exp(rng.uniform(*BRIGHTENING))
        return window

    def _planted(self, window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        window = window.copy()
        darkest = np.minimum(window[:TARGET], 0)
        if self.kept_stamps and rng.random() < 0.5:
            _plant(window, self.kept_stamps[rng.integers(len(self.kept_stamps))], 0, rng)
        for _ in range(rng.integers(MOST_STAMPS + 1)):
            if window[TARGET].mean() < PLANTED:
                _plant(window, self.stamps[rng.integers(len(self.stamps))], 1, rng)
        window[:TARGET] = np.maximum(window[:TARGET], darkest)
        return window

    def mark(self, marks: np.ndarray, example: Example, box: Box) -> None:
        """What is painted to remove does not count, as a brush is wider than what it covers."""
        if example is self.example:
            is_painted = ndimage.maximum_filter(self.strokes.read(box)[0, 0], 4 * painting.MARGIN)
            marks[KNOWN] = np.where(self.kept.read(box)[0, 0], 1, -1.0 * is_painted)


def _plant(window: np.ndarray, stamp: np.ndarray, target: float, rng: np.random.Generator) -> None:
    """At a random place, angle, size and strength."""
    thing = np.argwhere(stamp[-1])
    centre = thing[rng.integers(len(thing))]
    side = min(2 * SIDE, 3 * int(np.ptp(thing, axis=0).max()) + 12)
    turned = finding.turned(stamp, centre, side, rng, is_mirrored=False)
    corner = rng.integers(SIDE, size=2) - side // 2
    there = [slice(max(start, 0), min(start + side, SIDE)) for start in corner]
    part = turned[:, *(slice(t.start - s, t.stop - s) for t, s in zip(there, corner, strict=True))]
    patch = window[:, *there]
    patch[:TARGET] += rng.uniform(*STRENGTHS) * part[:-1]
    patch[TARGET][part[-1] > 0] = target
    patch[KNOWN][part[-1] > 0] = 1


def _tally(find_debris: finder.Finder, windows: np.ndarray) -> Tally:
    batches = find_debris.offset.new_tensor(windows[:, :TARGET]).split(WINDOWS)
    logits = torch.cat(list(map(find_debris, batches))).cpu().numpy()
    return finding.tally(logits, list(windows), LEVELS)
