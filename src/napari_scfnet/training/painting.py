"""Teaching by painting: what the user marked becomes stamps, to be planted all over the images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from napari_scfnet.align.grids import pixel_map
from napari_scfnet.core.lazy import Converted, blocks
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Source
from napari_scfnet.fusion.sources import Choice, find
from napari_scfnet.training.examples import ExamplePart

KEEP, SUPPRESS = 1, 2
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

    source: int  # counting from the base
    keep: bool
    profile: np.ndarray
    reader: np.ndarray


def stamps_of(painting: Painting, part: ExamplePart) -> list[Stamp]:
    scene = part.example.scene
    source = scene.order.index(find(painting.source, scene.names))
    labels = painting.labels if isinstance(painting.labels, Stack) else Stack(painting.labels)
    # As +1 and −1, the two kinds stay apart when they are resampled.
    signs = Converted(
        labels.array, lambda v: (v == KEEP).astype(np.int8) - (v == SUPPRESS), np.int8
    )
    labels = replace(labels, array=signs, name="the painting", levels=())
    strokes, stamps = Source(labels, scene.grid, pixel_map(scene.grid, labels)[None]), []
    for box in blocks(scene.shape, (1, 1, 2048, 2048)):
        values, coverage = strokes.read(box)
        signed = (values if coverage is None else values * (coverage > 0))[0, 0]
        painted = np.select([signed > 0.5, signed < -0.5], [KEEP, SUPPRESS])
        if painted.any():
            stamps += _cut(part.example.read(box)[source], painted, source)
    if not stamps:
        raise ValueError(
            "Nothing is painted that stands out from its background. Paint with label 1 or 2."
        )
    return stamps[:: -(-len(stamps) // MOST_STAMPS)]


def _cut(plane: np.ndarray, painted: np.ndarray, source: int) -> list[Stamp]:
    stamps = []
    plane, painted = np.pad(plane, SIDE, "reflect"), np.pad(painted, SIDE)
    for label in (KEEP, SUPPRESS):
        strokes, _ = ndimage.label(painted == label, np.ones((3, 3)))
        for number, bounds in enumerate(ndimage.find_objects(strokes), 1):
            left = np.argwhere(strokes[bounds] == number) + [part.start for part in bounds]
            while len(left):
                centre = left[abs(left - left[0]).max(1) < SIDE // 2].mean(0).astype(int)
                box = tuple(slice(c - SIDE // 2, c + SIDE // 2) for c in centre)
                left = left[abs(left - centre).max(1) >= SIDE // 2 - MARGIN]
                if lifted := _lift(plane[box], strokes[box] == number):
                    stamps.append(Stamp(source, label == KEEP, *lifted))
    return stamps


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
    far, near = (ndimage.binary_dilation(core, iterations=reach) for reach in (MARGIN, 2))
    surround = far & ~near
    if strength.max() < 0.02 or not surround.any():
        return None
    reader = core / core.sum() - surround / surround.sum()
    return profile.astype(np.float32), reader.astype(np.float32)
