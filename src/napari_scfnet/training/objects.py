"""The goal "objects": teach a finder from masks, so that what they mark stands out."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_scfnet.core.lazy import Box, divide_up, span
from napari_scfnet.fusion.survey.sample import spread
from napari_scfnet.fusion.taught import places_in
from napari_scfnet.network.finder import LEVEL, Finder
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training import finding
from napari_scfnet.training.examples import CROP, HELD_OUT, Example, ExamplePart
from napari_scfnet.training.finder_goal import FinderGoal
from napari_scfnet.training.finding import SIDE, WINDOWS, Tally
from napari_scfnet.training.goal import Course, Split
from napari_scfnet.training.labels import Mask

Masks = dict[Example, Mask]

JUDGED_PIXELS = 2**20
LOGITS = np.linspace(-5, 3, 33)
LENIENCY = 3
MOST_BEYOND = 0.5  # times what is labelled; if more is found, the labels were only some
DEPTHS = (0.1, 0.25, 0.45, 0.7)
CAUTIOUS_DEPTH = 0.25
NEARLY = 0.99  # of the best merit
FEWEST_IMAGES = 3  # with labels, from which whole images are held out
GREYS = np.linspace(0, 1, 257)
FEWEST_PLANES = 8  # with labels, from which whole planes are held out


class Objects(FinderGoal):
    name = "objects"
    finds = "objects"

    def __init__(self, course: Course, masks: Masks) -> None:
        super().__init__(course, course.split[0][0].example)
        self.masks = masks
        self.places = {part: places_within(part, masks) for part in self.trained_on + self.held_out}
        self.labelled = [part for part in self.trained_on if len(self.places[part])]
        if not (self.labelled and any(len(self.places[part]) for part in self.held_out)):
            raise ValueError(
                "Too little is labelled to learn from some of it and to test on the rest. "
                "Outline a few more objects."
            )
        # On a familiar image, the U-Net seems better than it will be on the next one.
        examples = {part.example for part in self.trained_on}
        self.is_familiar = any(part.example in examples for part in self.held_out)
        self.depths = (CAUTIOUS_DEPTH,) if self.is_familiar else DEPTHS

    def loss(self, network: SCFNet, rng: np.random.Generator) -> Tensor:
        drawn = [self._window(rng, is_on_label=index % 2 == 0) for index in range(WINDOWS)]
        windows = torch.from_numpy(np.stack(drawn)).to(self.device)
        opinions = self.finder(network).opinions(finding.retoned(windows, self.sources, rng))
        plain, deep = (finding.finding_loss(logits, windows, LENIENCY) for logits in opinions)
        return plain + deep

    def validate(self, network: SCFNet) -> float:
        tallies = _tallies(self.finder(network), self._tests, self.depths)
        return 1 - max(float(found.merit.max()) for found in tallies)

    def finish(self, network: SCFNet) -> None:
        """Trust the U-Net only as far as that helps on held-out pixels, and set the level.

        Half of the windows lay on objects, so whole images need another level than 0.
        """
        finder = self.finder(network)
        tallies = _tallies(finder, self._tests, self.depths)
        merits = np.array([found.merit.max() for found in tallies])
        index = int(np.argmax(merits >= NEARLY * merits.max()))
        crops = self._marked_crops(self.trained_on)
        (familiar,) = _tallies(finder, crops, [self.depths[index]])
        best = np.argmax(tallies[index].merit ** 2 * familiar.merit)
        finder.depth.fill_(self.depths[index])
        finder.offset.fill_(-LOGITS[best])

    def outcome(self, before: Model, after: Model) -> dict[str, Any]:
        """A picture without a level of its own gets the best one for the held-out labels."""
        crops = _judged(self.held_out, self.places)
        then, now = (
            [part.example.picture(model, box, color=False) for part, box in crops]
            for model in (before, after)
        )
        found = finding.tally(now, self._tests, np.array([LEVEL, 1]))
        beyond = float(found.beyond[0] / found.labelled)
        everywhere = beyond <= MOST_BEYOND
        scene = self.trained_on[0].example.scene
        alone = {}
        for place, index in zip(
            places_in(scene, self.sources), finding.first_inputs(self.sources), strict=True
        ):
            levels = [marked[index].clip(0) for marked in self._tests]
            images = [level / (1 + level) for level in levels]
            alone[scene.names[place]] = self._best_dice(images, everywhere=everywhere)
        best = max(alone, key=alone.__getitem__)
        dice = round(float(found.dice(everywhere=everywhere)[0]), 4)
        return {
            "scores": {
                "before": {"dice": self._best_dice(then, everywhere=everywhere)},
                "after": {"dice": dice, "beyond": round(beyond, 4)},
            },
            "best_source": {"name": best, "dice": alone[best]},
            "familiar": self.is_familiar,
            "partly_labelled": not everywhere,
        }

    def signature(self) -> str:
        places = b"".join(places.tobytes() for places in self.places.values())
        return hashlib.sha256(super().signature().encode() + places).hexdigest()

    @cached_property
    def _tests(self) -> list[np.ndarray]:
        return self._marked_crops(self.held_out)

    def _marked_crops(self, parts: list[ExamplePart]) -> list[np.ndarray]:
        return [self.marked(part.example, box) for part, box in _judged(parts, self.places)]

    def _best_dice(self, images: list[np.ndarray], *, everywhere: bool) -> float:
        """After a light blur, for bright or for dark objects."""
        blurred = [ndimage.gaussian_filter(image, 1) for image in images]
        ways = (blurred, [1 - image for image in blurred])
        tallies = [finding.tally(way, self._tests, GREYS) for way in ways]
        best = max(tallies, key=lambda found: found.merit.max())
        return round(float(best.dice(everywhere=everywhere)[best.merit.argmax()]), 4)

    def _window(self, rng: np.random.Generator, *, is_on_label: bool) -> np.ndarray:
        parts = self.labelled if is_on_label else self.trained_on
        part = parts[rng.integers(len(parts))]
        if is_on_label:
            place = self.places[part][rng.integers(len(self.places[part]))]
            box = _crop_around(place, part.box)
            centre = (
                place[2:] - [box[2].start, box[3].start] + rng.integers(-SIDE // 3, SIDE // 3, 2)
            )
        else:
            box = part.crops[rng.integers(len(part.crops))]
            centre = rng.integers([len(span(along)) for along in box[2:]])
        return finding.turned(self.marked(part.example, box), centre, SIDE, rng)

    def mark(self, marks: np.ndarray, example: Example, box: Box) -> None:
        if mask := self.masks.get(example):
            labels = mask.read(box)[0, 0]
            marks[:] = labels, mask.known(box, labels)


def places_within(part: ExamplePart, masks: Masks) -> np.ndarray:
    """TZYX of some labelled pixels."""
    if part.example not in masks:
        return np.empty((0, 4), int)
    places = masks[part.example].places
    starts, stops = np.transpose([(along.start, along.stop) for along in part.box])
    return places[((places >= starts) & (places < stops)).all(1)]


def hold_out_labels(parts: list[ExamplePart], masks: Masks) -> Split:
    """Like `hold_out`, but so that some of the labels are held out."""
    labelled = [part for part in parts if len(places_within(part, masks))]
    if not labelled:
        raise ValueError("The masks have no labels. Outline a few objects first.")
    if len(labelled) >= FEWEST_IMAGES:
        held_out = labelled[2::HELD_OUT]
        return [part for part in parts if part not in held_out], held_out
    trained_on = [part for part in parts if part not in labelled]
    held_out = []
    for part in labelled:
        places = places_within(part, masks)
        is_deep = len(np.unique(places[:, :2], axis=0)) >= FEWEST_PLANES
        extents = np.ptp(places, axis=0)
        axis = int(extents[:2].argmax()) if is_deep else 2 + int(extents[2:].argmax())
        along = np.sort(places[:, axis])
        cut = int(along[len(along) * (HELD_OUT - 1) // HELD_OUT])
        if cut == along[0]:
            trained_on.append(part)
            continue
        trained_on.append(part.between(axis, part.box[axis].start, cut))
        held_out.append(part.between(axis, cut, part.box[axis].stop))
    return trained_on, held_out


def _judged(
    parts: Sequence[ExamplePart], places: dict[ExamplePart, np.ndarray]
) -> list[tuple[ExamplePart, Box]]:
    """Crops that cover small parts whole. Of large ones, half are spread and half lie on labels."""
    crops = []
    chosen = parts[:: divide_up(len(parts) * CROP**2, 2 * JUDGED_PIXELS)]
    for part in chosen:
        pixels = np.prod([min(len(span(along)), CROP) for along in part.box[2:]])
        count = max(2, int(JUDGED_PIXELS / len(chosen) / pixels))
        boxes = spread(part.box, CROP, count + 1)
        if len(boxes) > count or len(part.crops) > len(boxes):
            on_labels = places[part][:: max(1, 2 * len(places[part]) // count)]
            boxes = spread(part.box, CROP, count // 2)
            boxes += [_crop_around(place, part.box) for place in on_labels]
        crops += [(part, box) for index, box in enumerate(boxes) if box not in boxes[:index]]
    return crops


def _crop_around(place: np.ndarray, within: Box) -> Box:
    """The crop of a lattice that has this TZYX place nearest its middle."""
    box = [slice(index, index + 1, 1) for index in place[:2].tolist()]
    step = CROP // 2
    for index, along in zip(place[2:].tolist(), within[2:], strict=True):
        start = max(along.start, min((round(index / step) - 1) * step, along.stop - CROP))
        box.append(slice(start, min(start + CROP, along.stop), 1))
    return tuple(box)


def _tallies(finder: Finder, marked: list[np.ndarray], depths: Sequence[float]) -> list[Tally]:
    both = [finding.opinions_of(finder, image) for image in marked]
    return [
        finding.tally((plain + depth * (deep - plain) for plain, deep in both), marked, LOGITS)
        for depth in depths
    ]
