"""Whether a layer's colormap is the user's choice, or one that a reader or napari handed out."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary, WeakSet

from napari.layers import Image
from napari.utils.colormaps import ensure_colormap

from napari_scfnet.widgets.layers.colormaps import color_of
from napari_scfnet.widgets.layers.conversion import KEY, Origin

# What napari gives the layers of an image that it splits into two channels, and into more.
FOR_TWO = ("magenta", "green")
FOR_MORE = ("cyan", "magenta", "yellow", "blue", "green", "red")

# Both outlive the widgets.
_split_colormaps: WeakKeyDictionary[Image, str] = WeakKeyDictionary()
_touched: WeakSet[Image] = WeakSet()


def chosen_color(layer: Image) -> str | None:
    """The layer's colormap as `fuse` takes it; None while the choice is left to the fusion."""
    if layer.rgb:
        return None
    color = color_of(layer.colormap)
    if layer in _touched:
        return color
    if layer.colormap.name == _split_colormaps.get(layer):
        return None
    origin = layer.metadata.get(KEY)
    first = ensure_colormap(origin.colormap if isinstance(origin, Origin) else "gray")
    return None if color == color_of(first) else color


def note_touched(layer: Image) -> None:
    _touched.add(layer)


def note_split_layers(layers: Sequence[Image]) -> None:
    """Remember napari's own colormaps now, as the layers may be moved or deleted later."""
    for channels in _split_images(layers):
        colormaps = FOR_TWO if len(channels) == 2 else FOR_MORE
        for index, layer in enumerate(channels):
            colormap = colormaps[index % len(colormaps)]
            if layer.colormap.name == colormap:
                _split_colormaps[layer] = colormap


def _split_images(layers: Sequence[Image]) -> Iterator[list[Image]]:
    """napari leaves no mark on them but their blending: the first is opaque, and the rest add."""
    for start, first in enumerate(layers):
        if first.blending != "translucent_no_depth":
            continue
        channels = [first]
        for layer in layers[start + 1 :]:
            if layer.blending != "additive" or layer.data.shape != first.data.shape:
                break
            channels.append(layer)
        if len(channels) > 1:
            yield channels
