"""What the user painted becomes stamps, to be planted all over the images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from napari_scfnet.core.lazy import Box, divide_up
from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.sources import Choice
from napari_scfnet.fusion.tiles import mirrored
from napari_scfnet.network.bands import LATTICE
from napari_scfnet.network.finder import fill
from napari_scfnet.training.labels import Mask, chosen, placed, regions

KEEP = 1
SUPPRESS = 2
REGION = 1024  # pixels a side, in which strokes are told apart
LONGEST = 192  # of a piece of a stroke
MARGIN = 3  # pixels by which a stroke may miss a thing's edge
SURROUND = 24
MOST_PIECES = 256
OUTLINE = 0.12  # the share of its peak at which a thing ends
FAINTEST = 0.03
CLEAR = 0.5  # of the prominence of the clearer pieces
PROMINENT = 2.5  # from which the things show in a source


@dataclass(frozen=True)
class Painting:
    """Strokes on the first example: 2 in `labels` is remove, and 1 is keep.

    `source` is the one to remove them from, or None for all in which they show. `labels` is an
    array in the shape of the fused image, or a Stack that says where it lies.
    """

    source: Choice | None
    labels: Any


@dataclass(frozen=True)
class Piece:
    """A stroke, or a part of a long one, with a finder's inputs around it."""

    stroke: tuple[int, int]  # the same for all its pieces
    box: Box
    painted: np.ndarray  # (Y, X)
    planes: np.ndarray  # (inputs, Y, X)
    excess: np.ndarray  # of those over their surroundings, and 0 beside the stroke

    def smooth(self, index: int) -> np.ndarray:
        return np.asarray(ndimage.gaussian_filter(self.excess[index], 0.8))

    def contrast(self, index: int) -> float:
        """Of what is painted in one input; negative if that is dark."""
        values = self.smooth(index)[self.painted]
        low, high = np.percentile(values, (2, 98))
        return float(high if (values**3).sum() >= 0 else low)

    def prominence(self, index: int) -> float:
        """How far it stands out in one input from what lies around it."""
        is_around = ndimage.maximum_filter(self.painted, 6 * MARGIN) & (self.excess[index] == 0)
        unrest = self.planes[index][is_around].std() if is_around.any() else 0
        return abs(self.contrast(index)) / (float(unrest) + FAINTEST)

    def outline(self, indices: Sequence[int]) -> np.ndarray:
        """The thing itself in some inputs, since a brush is wider than what it covers."""
        outline = np.zeros_like(self.painted)
        for index in indices:
            if abs(contrast := self.contrast(index)) > FAINTEST:
                outline |= self.smooth(index) / contrast > OUTLINE
        return outline


def strokes_of(painting: Painting, label: int, scene: Scene, progress: Progress) -> Mask:
    labels = placed(painting.labels, scene.grid)
    mask = Mask(chosen(labels, lambda values: values == label, "the painting"), scene)
    mask.scan(progress)
    return mask


def pieces_of(strokes: Mask, read: Callable[[Box], np.ndarray]) -> list[Piece]:
    """`read` gives a finder's inputs in a box. Of very many pieces, an even choice."""
    found = []
    for number, region in enumerate(regions(strokes, REGION)):
        numbered, _ = ndimage.label(strokes.read(region)[0, 0], np.ones((3, 3)))
        for stroke, bounds in enumerate(ndimage.find_objects(numbered), 1):
            corner = [own.start + part.start for own, part in zip(region[2:], bounds, strict=True)]
            pixels = np.argwhere(numbered[bounds] == stroke) + corner
            found += [((number, stroke), region, part) for part in _divided(pixels)]
    every = divide_up(len(found), MOST_PIECES) or 1
    return [_piece(*stroke, strokes, read) for stroke in found[::every]]


def prominence(pieces: Sequence[Piece], index: int) -> float:
    """That of a typical piece."""
    return float(np.median([piece.prominence(index) for piece in pieces]))


def clearest(pieces: Sequence[Piece], index: int) -> list[Piece]:
    """A thing that lies on a cell cannot be lifted off it, and would teach to remove cells."""
    least = CLEAR * np.percentile([piece.prominence(index) for piece in pieces], 75)
    return [piece for piece in pieces if piece.prominence(index) >= least]


def stamp_of(piece: Piece, showing: Sequence[int], inputs: np.ndarray) -> np.ndarray:
    """What the thing adds to the chosen `inputs`, and last where it lies in those `showing` it."""
    outline = ndimage.binary_dilation(piece.outline(showing), np.ones((3, 3)))
    fading = np.minimum(2 * ndimage.gaussian_filter(outline.astype(np.float32), 1), 1)
    added = piece.excess * fading * inputs[:, None, None]
    return np.concatenate([added, outline[None]], dtype=np.float32)


def _divided(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """(N, YX) pixels, halved until each part fits a piece."""
    extents = np.ptp(pixels, axis=0)
    if extents.max() < LONGEST:
        yield pixels
        return
    along = pixels[:, extents.argmax()]
    is_first = along < along.min() + extents.max() / 2
    yield from _divided(pixels[is_first])
    yield from _divided(pixels[~is_first])


def _piece(
    stroke: tuple[int, int],
    region: Box,
    pixels: np.ndarray,
    strokes: Mask,
    read: Callable[[Box], np.ndarray],
) -> Piece:
    start = np.maximum(pixels.min(0) - SURROUND, 0)
    stop = np.minimum(pixels.max(0) + 1 + SURROUND, strokes.shape[2:])
    box = (*region[:2], *map(slice, start.tolist(), stop.tolist(), [1, 1]))
    painted = np.zeros(stop - start, bool)
    painted[tuple((pixels - start).T)] = True
    planes = read(box)
    is_hidden = ndimage.maximum_filter(strokes.read(box)[0, 0], 2 * MARGIN + 1)
    excess = planes - filled(planes, ~is_hidden)
    is_near = ndimage.maximum_filter(painted, 2 * MARGIN + 1)
    return Piece(stroke, box, painted, planes, excess * is_near)


def filled(planes: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    height, width = is_known.shape
    shape = [side + -side % LATTICE for side in is_known.shape]
    known = torch.tensor(mirrored(is_known[None], shape), dtype=torch.float32)
    return fill(torch.tensor(mirrored(planes, shape)), known)[:, :height, :width].numpy()
