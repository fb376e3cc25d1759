"""Which channels of a layer get a row of their own."""

from typing import Literal

from napari.layers import Image

from napari_scfnet.core.axes import letter_of
from napari_scfnet.fusion.sources import MAX_SOURCES
from napari_scfnet.widgets.layers.conversion import RESULT, axes_of, guess_channel_axis
from napari_scfnet.widgets.sources.row import LayerChannel

MAX_ROWS = 4 * MAX_SOURCES  # of one layer

ChannelAxis = int | Literal["guess", "none"]


def layer_channels(layer: Image, choice: ChannelAxis, *, is_alone: bool) -> list[LayerChannel]:
    """Empty if the layer is one source. `is_alone` says that there is no other to fuse it with."""
    axis = _guess_axis(layer, is_alone) if choice == "guess" else choice
    if not isinstance(axis, int) or RESULT in layer.metadata:
        return []
    if layer.ndim <= 2 or axis >= layer.ndim:
        return []
    is_labelled_otherwise = letter_of(layer.axis_labels[axis]) not in ("", "C")
    if is_labelled_otherwise and not is_alone:
        return []
    count = min(layer.data.shape[axis], MAX_ROWS)
    return [LayerChannel(axis, number) for number in range(count)]


def _guess_axis(layer: Image, is_alone: bool) -> int | None:
    axis = guess_channel_axis(layer) if is_alone else None
    if axis is None and 2 < layer.ndim <= 5:
        axes = axes_of(layer)
        if "C" in axes:
            return axes.index("C")
    return axis
