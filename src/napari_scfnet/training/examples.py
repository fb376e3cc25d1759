"""The images to train on, as crops that are read when first needed and scaled as in fusion."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from napari_scfnet.batch.jobs import Inputs, find_jobs
from napari_scfnet.core.errors import Notice
from napari_scfnet.core.lazy import Box
from napari_scfnet.core.progress import quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.brightness import read_plane
from napari_scfnet.fusion.scene import Region, Scene
from napari_scfnet.fusion.sources import choose, split
from napari_scfnet.fusion.survey.sample import spread
from napari_scfnet.fusion.survey.surveying import Ranges, measure, take_sample
from napari_scfnet.fusion.survey.tones import Tone

CROP = 384
MOST_CROPS = 256  # of one image
KEPT_CROPS = 768  # in memory, counted once per source
HELD_OUT = 5  # one part in so many
MOST_FILES = 100
ATTEMPTS = 4  # to draw a crop with signal


@dataclass(frozen=True, eq=False)
class Image:
    """A scene, with the tones that fusing it would use."""

    scene: Scene
    ranges: Ranges

    @cached_property
    def tones(self) -> tuple[Tone, ...]:
        return measure(take_sample(self.scene, quiet), self.scene, self.ranges, None, "cpu").tones

    def read(self, box: Box) -> np.ndarray:
        return read_plane(self.scene, self.tones, box)


@dataclass(frozen=True, eq=False)
class Part:
    """A TZYX box of an image."""

    image: Image
    box: Box

    @cached_property
    def crops(self) -> list[Box]:
        return spread(self.box, CROP, MOST_CROPS)

    def divide(self) -> tuple[Part, Part]:
        """A larger and a smaller part that share no pixel, cut along time, depth or a side."""
        sizes = [part.stop - part.start for part in self.box]
        # Neighbouring planes look alike, so a plane that is large enough is cut itself.
        deep = max(sizes[2:]) < 2 * CROP and max(sizes[:2]) >= HELD_OUT
        axis = int(np.argmax(sizes[:2])) if deep else 2 + int(np.argmax(sizes[2:]))
        if max(sizes[2:]) < 64:
            raise ValueError(
                f"Training needs an image of at least 64 pixels along a side, not {sizes[2:]}."
            )
        start, stop = self.box[axis].start, self.box[axis].stop
        cut = stop - math.ceil(sizes[axis] / (HELD_OUT - 1))
        first, second = (
            (*self.box[:axis], slice(*ends, 1), *self.box[axis + 1 :])
            for ends in ((start, cut), (cut, stop))
        )
        return Part(self.image, first), Part(self.image, second)


class Pool:
    """Crops of some parts, of which the latest stay in memory."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = list(parts)
        most_sources = max(len(part.image.scene.sources) for part in parts)
        self.crop = lru_cache(2 * KEPT_CROPS // most_sources)(self._read)

    def _read(self, part: int, crop: int) -> np.ndarray:
        return self.parts[part].image.read(self.parts[part].crops[crop])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A (sources, Y, X) crop; one without signal is mostly passed over."""
        part = int(rng.integers(len(self.parts)))
        for _ in range(ATTEMPTS):
            crop = self.crop(part, int(rng.integers(len(self.parts[part].crops))))
            if has_signal(crop):
                break
        return crop


def has_signal(planes: np.ndarray) -> bool:
    """Whether any of the other sources rises clearly above its noise somewhere."""
    sides = [n // 4 for n in planes.shape[1:]]
    if not all(sides):
        return True
    sparse = planes[1:, : 4 * sides[0] : 2, : 4 * sides[1] : 2]
    coarse = sparse.reshape(-1, sides[0], 2, sides[1], 2).mean((2, 4))
    return bool((coarse.max((1, 2)) - coarse.mean((1, 2)) > 0.2).any())


def part_of(scene: Scene, ranges: Ranges, region: Region | None) -> Part:
    return Part(Image(scene, ranges), scene.box(region or {}))


def hold_out(parts: list[Part]) -> tuple[list[Part], list[Part]]:
    """Parts to train and to validate on: other images if there are enough, else other areas."""
    if len(parts) >= HELD_OUT:
        return [part for i, part in enumerate(parts) if i % HELD_OUT != 2], parts[2::HELD_OUT]
    larger, smaller = zip(*(part.divide() for part in parts), strict=True)
    return list(larger), list(smaller)


def examples_in(
    inputs: Inputs, axes: str | None = None, pattern: str | None = None
) -> list[list[Stack]]:
    """The images of a batch as examples for `train`; of very many, an even choice.

    The parameters are those of `fuse_batch`. What cannot be fused is left out, with a `Notice`.
    """
    jobs, examples, reasons = find_jobs(inputs, axes, pattern), [], []
    for job in jobs[:: math.ceil(len(jobs) / MOST_FILES)]:
        try:
            stacks = job.read()
            choose(split(stacks)[:2], None)
            examples.append(stacks)
        except (ValueError, OSError) as error:
            reasons.append(f"{job.name}: {error}")
    if not examples:
        raise ValueError(f"There is no image to train on. {reasons[0]}")
    for reason in reasons:
        warnings.warn(f"Left out {reason}", Notice, stacklevel=2)
    return examples
