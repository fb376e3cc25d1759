"""A Stack in bands of whole rows, for formats that store values one after the other."""

from collections.abc import Iterator

import numpy as np

from napari_scfnet.core.lazy import blocks, count_blocks, fitting_block
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack

BAND = 2**24  # values


def rows(stack: Stack, order: str, progress: Progress) -> Iterator[np.ndarray]:
    """All values in C order, were the axes in `order`."""
    axes = [axis for axis in order if axis in stack.axes]
    shape = [stack.sizes[axis] for axis in axes]
    block = fitting_block(shape, BAND)
    for index, box in enumerate(blocks(shape, block)):
        progress(Phase.PACKING, index, count_blocks(shape, block))
        values = stack.array.read(tuple(box[axes.index(axis)] for axis in stack.axes))
        yield values.transpose([stack.axes.index(axis) for axis in axes])
