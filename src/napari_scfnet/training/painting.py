"""Teaching by painting: what the user marked becomes stamps, to be planted all over the images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from napari_scfnet.align.grids import pixel_map
from napari_scfnet.core.lazy import Converted, blocks
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene, Source
from napari_scfnet.fusion.sources import Choice, find
from napari_scfnet.training.examples import ExamplePart

KEEP = 1
SUPPRESS = 2
SIDE = 64  # of a stamp; a longer stroke gives several
MARGIN = 6  # pixels around a stroke that show its background
MOST_STAMPS = 256


@dataclass(frozen=True)
class Painting:
    """Strokes on one source of the first example: 1 in `labels` is keep, and 2 is suppress.

    `labels` is an array in the shape of the fused image, or a Stack that says where it lies.
    """

    source: Choice
    labels: Any


@dataclass(frozen=True)
class Stamp:
    """What a stroke adds to its source's background, and the weights that read its contrast."""

    source: int  # in the order of a `Crop`
    keep: bool
    profile: np.ndarray
    reader: np.ndarray


def stamps_of(painting: Painting, part: ExamplePart) -> list[Stamp]:
    scene = part.example.scene
    source = part.example.order.index(find(painting.source, scene.names))
    strokes = _on_grid(painting.labels, scene)
    stamps = []
    for box in blocks(scene.shape, (1, 1, 2048, 2048)):
        values, coverage = strokes.read(box)
        signed = (values if coverage is None else values * (coverage > 0))[0, 0]
        painted = np.select([signed > 0.5, signed < -0.5], [KEEP, SUPPRESS])
        if painted.any():
            stamps += _cut(part.example.read(box).planes[source], painted, source)
    if not stamps:
        raise ValueError(
            "Nothing is painted that stands out from its background. Paint with label 1 or 2."
        )
    return stamps[:: math.ceil(len(stamps) / MOST_STAMPS)]


def _on_grid(labels: Any, scene: Scene) -> Source:
    """The strokes as +1 and −1, which keeps the two kinds apart when they are resampled."""
    stack = labels if isinstance(labels, Stack) else Stack(labels)
    signs = Converted(stack.array, _signs, np.int8)
    stack = replace(stack, array=signs, name="the painting", levels=())
    return Source(stack, scene.grid, pixel_map(scene.grid, stack)[None])


def _signs(labels: np.ndarray) -> np.ndarray:
    return (labels == KEEP).astype(np.int8) - (labels == SUPPRESS)


def _cut(plane: np.ndarray, painted: np.ndarray, source: int) -> list[Stamp]:
    plane = np.pad(plane, SIDE, "reflect")
    painted = np.pad(painted, SIDE)
    stamps = []
    for label in (KEEP, SUPPRESS):
        strokes, _ = ndimage.label(painted == label, np.ones((3, 3)))
        for number, bounds in enumerate(ndimage.find_objects(strokes), 1):
            corner = [part.start for part in bounds]
            pixels = np.argwhere(strokes[bounds] == number) + corner
            for box in _squares_over(pixels):
                lifted = _lift(plane[box], strokes[box] == number)
                if lifted:
                    stamps.append(Stamp(source, label == KEEP, *lifted))
    return stamps


def _squares_over(pixels: np.ndarray) -> Iterator[tuple[slice, ...]]:
    """Squares of a stamp's size that together cover these (N, YX) pixels."""
    half = SIDE // 2
    while len(pixels):
        is_near = abs(pixels - pixels[0]).max(1) < half
        centre = pixels[is_near].mean(0).astype(int)
        yield tuple(slice(middle - half, middle + half) for middle in centre)
        is_covered = abs(pixels - centre).max(1) < half - MARGIN
        pixels = pixels[~is_covered]


def _lift(patch: np.ndarray, stroke: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The patch under a stroke, less the background around it."""
    distance = ndimage.distance_transform_edt(~stroke)
    around = (distance > MARGIN / 2) & (distance <= MARGIN)
    inside = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
    fade = np.sin(np.pi / 2 * np.minimum(inside / MARGIN, 1)) ** 2
    background = np.percentile(patch[around] if around.any() else patch, 40)
    excess = ndimage.gaussian_filter(patch, 0.5) - background
    profile = excess * np.clip(2 - 2 * distance / MARGIN, 0, 1) * fade * fade[:, None]
    strength = abs(profile)
    core = strength > np.percentile(strength[stroke], 95) / 2
    far = ndimage.binary_dilation(core, iterations=MARGIN)
    near = ndimage.binary_dilation(core, iterations=2)
    surround = far & ~near
    if strength.max() < 0.02 or not surround.any():
        return None
    reader = core / core.sum() - surround / surround.sum()
    return profile.astype(np.float32), reader.astype(np.float32)
