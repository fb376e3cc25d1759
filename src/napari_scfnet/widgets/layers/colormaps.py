"""The colormaps that our reader gives, and the colours that the user's colormaps stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.stored import PRIMARIES, color_bytes
from napari_scfnet.fusion.dyes import stated_base, stated_kinds

if TYPE_CHECKING:
    from napari.utils import Colormap

WHITE = "#ffffff"
NAMED = {f"#{color_bytes(color).hex()}": name for name, color in PRIMARIES.items()}


def usual_colormaps(channels: Sequence[Stack]) -> list[str]:
    """The colours that a fusion would give these channels, as far as metadata and names tell."""
    from napari_scfnet.fusion.hues import stated_color, usual_colors

    kinds = stated_kinds(channels)
    base = stated_base(channels)
    kinds[base] = kinds[base] or Kind.ANATOMY  # only its pixels could tell, so it stays grey
    stated = [stated_color(channel, None) for channel in channels]
    usual = usual_colors(channels, kinds, stated, base)
    colormaps = []
    for channel, own, color in zip(channels, stated, usual, strict=True):
        has_its_own_look = channel.inverted or channel.record or "S" in channel.axes
        colormaps.append(colormap_for(own if has_its_own_look else color, channel.inverted))
    return colormaps


def colormap_for(color: Any, inverted: bool) -> str:
    """napari's name for RGB in 0..1, for "#rrggbb", for a colormap's name or for None."""
    if isinstance(color, str):
        return NAMED.get(color, color)
    if color is None or min(color) == max(color):
        return "gray_r" if inverted else "gray"
    code = f"#{color_bytes(color).hex()}"
    return NAMED.get(code, code)


def color_of(colormap: Colormap) -> str:
    """A colormap as `fuse` takes it. All greys are WHITE."""
    colors = colormap.colors[:, :3]
    chroma = np.ptp(colors, axis=1)
    if chroma.max() < 0.02:
        return WHITE
    if len(colors) > 2:
        import cmap

        if colormap.name in cmap.Catalog().unique_keys():
            return str(colormap.name)
    return "#" + color_bytes(tuple(colors[chroma.argmax()])).hex()
