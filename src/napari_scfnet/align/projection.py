"""A stack's maximum along Z, computed region by region."""

import math
from dataclasses import replace

import numpy as np

from napari_scfnet.core.lazy import Box, Lazy, extent
from napari_scfnet.core.stack import Stack

MOST_VOXELS = 2**23  # read from the source at once


class Projected(Lazy):
    """The maximum, or for an inverted source the minimum, along one axis."""

    def __init__(self, parent: Lazy, axis: int, *, lowest: bool) -> None:
        super().__init__(parent.shape[:axis] + parent.shape[axis + 1 :], parent.dtype)
        self.parent = parent
        self.axis = axis
        self.keep = np.fmin if lowest else np.fmax
        self.derives_from(parent)
        self.identity = parent.identity and f"{parent.identity} {self.keep.__name__}"

    def read(self, box: Box) -> np.ndarray:
        step = max(1, MOST_VOXELS // math.prod(extent(box)))
        depth = self.parent.shape[self.axis]
        best = None
        for start in range(0, depth, step):
            planes = slice(start, min(start + step, depth), 1)
            slab = self.parent.read((*box[: self.axis], planes, *box[self.axis :]))
            extreme = self.keep.reduce(slab, self.axis)
            best = extreme if best is None else self.keep(best, extreme)
        return np.asarray(best)


def project(stack: Stack, *, lowest: bool) -> Stack:
    """Flatten a Stack along Z, if it has that axis."""
    if "Z" not in stack.axes:
        return stack
    array = Projected(stack.array, stack.axes.index("Z"), lowest=lowest)
    levels = tuple(project(level, lowest=lowest) for level in stack.levels)
    return replace(stack, array=array, axes=stack.axes.replace("Z", ""), uneven=(), levels=levels)
