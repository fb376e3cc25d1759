"""The images to train on, as crops that are read when first needed and scaled as in fusion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from napari_scfnet.batch.jobs import Locations, find_jobs
from napari_scfnet.core.errors import TooFewSourcesError, UngroupedFilesError
from napari_scfnet.core.lazy import Box
from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.engine import Fused, plane_tile, read_plane
from napari_scfnet.fusion.plan import Plan, make_plan, make_scene
from napari_scfnet.fusion.scene import Region, Scene
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import Sources, choose, split
from napari_scfnet.fusion.survey.sample import spread
from napari_scfnet.fusion.survey.survey import channel_names
from napari_scfnet.fusion.taught import finder_inputs
from napari_scfnet.network.model import Model
from napari_scfnet.training.crops import Crop

CROP = 384
MOST_CROPS = 256  # of one image
KEPT_CROPS = 768  # in memory, counted once per source
HELD_OUT = 5  # one part in so many
MOST_FILES = 100
ATTEMPTS = 4  # to draw a crop with signal


@dataclass(frozen=True, eq=False)
class Example:
    """One image to train on. It is surveyed when it is first read, as fusing it would be."""

    scene: Scene
    settings: Settings
    _fused: dict[tuple[Model, bool], Fused] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.scene, self.settings)

    @cached_property
    def order(self) -> list[int]:
        """The sources' indices as a `Crop` has them."""
        return sorted(self.scene.order, key=lambda index: self.plan.shading(index).glows)

    @property
    def backdrop(self) -> int:
        """How many sources belong to it."""
        return sum(not self.plan.shading(index).glows for index in self.order)

    def read(self, box: Box) -> Crop:
        """The one plane in a TZYX box."""
        planes = read_plane(self.plan, box)[[self.scene.order.index(i) for i in self.order]]
        noise = [self.plan.survey.tones[index].noise or (0, 0) for index in self.order]
        return Crop(planes, self.backdrop, np.array(noise, float))

    def inputs(self, box: Box, places: Sequence[int]) -> np.ndarray:
        """The same plane as a finder takes it, which looks at the sources in these places."""
        tile = plane_tile(self.plan, box)
        return finder_inputs(tile, places, tile.whole())[0].numpy()

    def picture(self, model: Model, box: Box, *, color: bool) -> np.ndarray:
        """The same plane as a model fuses it, in 0..1."""
        if (model, color) not in self._fused:
            settings = self.settings.changed(model=model, color=color, dtype="float32", ranges=None)
            plan = make_plan(self.scene, settings, survey=self.plan.survey)
            self._fused[model, color] = Fused(plan)
        return self._fused[model, color][box[0].start, box[1].start, *box[2:]]


@dataclass(frozen=True, eq=False)
class ExamplePart:
    """A TZYX box of an example."""

    example: Example
    box: Box

    @cached_property
    def crops(self) -> list[Box]:
        return spread(self.box, CROP, MOST_CROPS)

    def divide(self) -> tuple[ExamplePart, ExamplePart]:
        """A larger and a smaller part that share no pixel, cut along time, depth or a side."""
        sizes = [part.stop - part.start for part in self.box]
        if max(sizes[2:]) < 64:
            raise ValueError(
                f"Training needs an image of at least 64 pixels along a side, not {sizes[2:]}."
            )
        # Neighbouring planes look alike, so a plane that is large enough is cut itself.
        is_deep = max(sizes[2:]) < 2 * CROP and max(sizes[:2]) >= HELD_OUT
        axis = int(np.argmax(sizes[:2])) if is_deep else 2 + int(np.argmax(sizes[2:]))
        along = self.box[axis]
        cut = along.stop - math.ceil(sizes[axis] / (HELD_OUT - 1))
        return self.between(axis, along.start, cut), self.between(axis, cut, along.stop)

    def between(self, axis: int, start: int, stop: int) -> ExamplePart:
        box = list(self.box)
        box[axis] = slice(start, stop, 1)
        return ExamplePart(self.example, tuple(box))


class Pool:
    """Crops of some parts, of which the latest stay in memory."""

    def __init__(self, parts: Sequence[ExamplePart]) -> None:
        self.parts = list(parts)
        most_sources = max(len(part.example.scene.sources) for part in parts)
        self.crop = lru_cache(2 * KEPT_CROPS // most_sources)(self._read)

    def _read(self, part: int, crop: int) -> Crop:
        return self.parts[part].example.read(self.parts[part].crops[crop])

    def draw(self, rng: np.random.Generator) -> Crop:
        """A crop; one without signal is mostly passed over."""
        part = int(rng.integers(len(self.parts)))
        for _ in range(ATTEMPTS):
            crop = self.crop(part, int(rng.integers(len(self.parts[part].crops))))
            if has_signal(crop.planes):
                break
        return crop


def has_signal(planes: np.ndarray) -> bool:
    """Whether any of the other sources rises clearly above its noise somewhere."""
    sides = [n // 4 for n in planes.shape[1:]]
    if not all(sides):
        return True
    sparse = planes[min(1, len(planes) - 1) :, : 4 * sides[0] : 2, : 4 * sides[1] : 2]
    coarse = sparse.reshape(-1, sides[0], 2, sides[1], 2).mean((2, 4))
    return bool((coarse.max((1, 2)) - coarse.mean((1, 2)) > 0.2).any())


def part_of(
    sources: Sources, settings: Settings, region: Region | None = None, progress: Progress = quiet
) -> ExamplePart:
    """The sources as an example: all of it, or a region."""
    scene = make_scene(sources, settings, progress=progress)
    return ExamplePart(Example(scene, settings), scene.box(region or {}))


def alike(parts: list[ExamplePart]) -> list[ExamplePart]:
    """All with the first one's order of channels and its kinds, since one image may mislead."""
    if len({len(part.example.scene.sources) for part in parts}) > 1:
        raise ValueError(
            "The examples differ in their number of sources. Choose the same channels in each."
        )
    first = parts[0].example
    settings = first.settings.changed(kinds=[tone.kind for tone in first.plan.survey.tones])
    wanted = channel_names([source.stack for source in first.scene.sources])
    others = []
    for part in parts[1:]:
        scene = part.example.scene
        names = channel_names([source.stack for source in scene.sources])
        if names and set(names) == set(wanted):
            scene = scene.only([names.index(name) for name in wanted])
        others.append(ExamplePart(Example(scene, settings), part.box))
    return [parts[0], *others]


def hold_out(parts: list[ExamplePart]) -> tuple[list[ExamplePart], list[ExamplePart]]:
    """Parts to train and to validate on: other images if there are enough, else other areas."""
    if len(parts) >= HELD_OUT:
        held_out = parts[2::HELD_OUT]
        return [part for part in parts if part not in held_out], held_out
    larger, smaller = zip(*(part.divide() for part in parts), strict=True)
    return list(larger), list(smaller)


def examples_in(
    inputs: Locations, axes: str | None = None, pattern: str | None = None
) -> list[list[Stack]]:
    """The images of a batch as examples for `train`; of very many, an even choice.

    The parameters are those of `fuse_batch`. What cannot be fused is left out, with a `Notice`.
    """
    jobs = find_jobs(inputs, axes, pattern)
    examples = []
    failures = []
    for job in jobs[:: math.ceil(len(jobs) / MOST_FILES)]:
        try:
            stacks = job.read()
            choose(split(stacks)[:2], None)
            examples.append(stacks)
        except (ValueError, OSError) as error:
            failures.append((job.name, error))
    if not examples:
        name, failure = failures[0]
        kind = UngroupedFilesError if isinstance(failure, TooFewSourcesError) else ValueError
        raise kind(f"There is no image to train on. {name}: {failure}")
    for name, failure in failures:
        note(f"Left out {name}: {failure}")
    return examples
