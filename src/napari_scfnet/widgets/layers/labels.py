"""Labels layers that lie on the sources: new ones to paint in, and painted ones as Stacks."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from napari_scfnet.core.lazy import whole
from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.layers.conversion import lie_alike, placement, stack_of
from napari_scfnet.widgets.layers.results import ChannelSlider, along_slider
from napari_scfnet.widgets.layers.view import WorldRegion

PAINTED_SIDE = 4096  # of a larger plane, a new layer covers so much around the view
PIXELS_IN_ONE_PIECE = 2**28


def add_labels(
    viewer: Any, data: Any, place: Stack, slider: ChannelSlider | None, **keywords: Any
) -> Any:
    """A Labels layer that lies where the Stack `place` does."""
    shown, where = along_slider(data, placement(place), slider)
    if shown is not data and isinstance(shown, np.ndarray):
        shown.flags.writeable = True  # a stroke then lands on every channel
    return viewer.add_labels(shown, **where, **keywords)


def add_blank_labels(
    viewer: Any, name: str, grid: Stack, view: WorldRegion, slider: ChannelSlider | None
) -> Any:
    """An empty layer on the grid, selected and with the brush in hand."""
    part = _around_view(grid, view)
    if math.prod(part.shape) <= PIXELS_IN_ONE_PIECE:
        data: Any = np.zeros(part.shape, np.uint8)
    else:
        import zarr

        chunks = (*[1] * (len(part.shape) - 2), 512, 512)
        data = zarr.zeros(part.shape, chunks=chunks, dtype="uint8")
    layer = add_labels(viewer, data, part, slider, name=name)
    layer.mode = "paint"
    return layer


def labels_of(layer: Any, grid: Stack, channel_axis: int | None) -> Stack:
    """The labels as they are now, whichever channel was in view while they were painted."""
    stack = stack_of(layer, channel_axis)
    pixels: Any = stack.data
    if isinstance(layer.data, np.ndarray):  # the user may paint on while it trains
        pixels = np.array(stack.array.read(whole(stack.shape)))
    if "C" in stack.axes:
        pixels = pixels.max(stack.axes.index("C"))
    stack = replace(stack, array=pixels, axes=stack.axes.replace("C", ""), levels=())
    if lie_alike(stack, grid):
        # A layer does not hold all of a scan's geometry.
        return replace(grid, array=pixels, name=layer.name, channels=[], files=(), padding=None)
    return stack


def _around_view(grid: Stack, view: WorldRegion) -> Stack:
    if max(grid.shape[-2:]) <= PAINTED_SIDE:
        return grid
    picks = {}
    in_view: dict[str, Any] = view.area(grid)
    for axis, part in in_view.items():
        centred = (part.start + part.stop - PAINTED_SIDE) // 2
        start = max(0, min(centred, grid.sizes[axis] - PAINTED_SIDE))
        picks[axis] = slice(start, start + PAINTED_SIDE)
    return grid.select(**picks)
