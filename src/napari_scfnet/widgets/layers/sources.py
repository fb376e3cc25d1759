"""A layer as a source, described as its file describes it.

Kinds, hues and the base are guessed from that description, so they are the command line's.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.reading import open_images
from napari_scfnet.fusion.sources import split
from napari_scfnet.widgets.layers.conversion import KEY, Origin, axes_of, stack_of

if TYPE_CHECKING:
    from napari.layers import Image


class StoredImage(NamedTuple):
    """The image in a file, and the axes that `read` must be told to give it."""

    stack: Stack
    axes: str | None


_stored: WeakKeyDictionary[Image, dict[object, StoredImage | None]] = WeakKeyDictionary()


def source_of(layer: Image, channel_axis: int | None = None, channel: int = 0) -> Stack:
    """A layer, or one channel of it, as the widgets fuse it."""
    stack = stack_of(layer, channel_axis)
    if channel_axis is not None:
        stack = replace(stack.select(C=channel), name=f"{layer.name} {channel}")
    in_file = _channel_in_file(layer, channel_axis, channel)
    if in_file is None:
        return stack
    return replace(
        stack,
        name=in_file.name,
        channels=in_file.channels,
        colors=in_file.colors,
        kinds=in_file.kinds,
        wavelengths=in_file.wavelengths,
    )


def stored_image(layer: Image, channel_axis: int | None) -> StoredImage | None:
    """For a layer from napari's own reader, which ignores what the file says."""
    if layer.source.path is None or layer.source.reader_plugin != "napari":
        return None
    known = _stored.setdefault(layer, {})
    key = (channel_axis, layer.data.shape, axes_of(layer, channel_axis))
    if key not in known:
        known[key] = _open_like(layer, channel_axis)
    return known[key]


def _open_like(layer: Image, channel_axis: int | None) -> StoredImage | None:
    shown = stack_of(layer, channel_axis)
    for axes in (None, axes_of(layer, channel_axis)):
        try:
            stored = open_images(layer.source.path)[0].read(axes)
        except (ValueError, OSError):  # napari reads formats that we do not
            return None
        if stored.sizes == shown.sizes:
            return StoredImage(stored, axes)
    return None


def _channel_in_file(layer: Image, channel_axis: int | None, channel: int) -> Stack | None:
    origin = layer.metadata.get(KEY)
    if isinstance(origin, Origin):
        is_whole = channel_axis is None and layer.data.shape == origin.data.shape
        return origin.stack if is_whole else None
    stored = stored_image(layer, channel_axis)
    return split(stored.stack)[channel] if stored else None
