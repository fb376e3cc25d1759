"""Colour: the fused brightness, tinted by each source where it has signal."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.tones import LUMA, Tone
from napari_scfnet.network import bands

# Green with magenta, then Okabe and Ito's set: all tell apart with colour blindness.
DEFAULTS = ("#00ff00", "#ff00ff", "#56b4e9", "#e69f00", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
FULL_TINT = 0.8  # a source's brightness, above its background, at which its hue is pure
MOST_BOOST = 1.5
TINY = 1e-3
NEVER = 2.0  # a floor that nothing passes


@dataclass(frozen=True)
class Hue:
    """A source's hue at each brightness, as (N, RGB) with a maximum of 1; None for its own RGB."""

    table: np.ndarray | None
    floor: float


def choose_hues(
    tones: Sequence[Tone], colors: Sequence[Any], defaults: Sequence[Any], base: int
) -> list[Hue]:
    """For each source: the colour given, else its own RGB, else its default.

    Beside a base with colours of its own, a source without any adds brightness alone.
    """
    hues = []
    for tone, color, default in zip(tones, colors, defaults, strict=True):
        if color is None and tone.colorful:
            hues.append(Hue(None, tone.floor))
        elif color is None and tones[base].colorful:
            hues.append(Hue(_table("white"), NEVER))
        else:
            hues.append(Hue(_table(default if color is None else color), tone.floor))
    return hues


def stated_colors(scene: Scene, colors: Sequence[Any]) -> list[Any]:
    """Each source's colour as given, else as in its file, where grey says nothing."""
    stored = (next(iter(source.stack.colors), None) for source in scene.sources)
    hues = (color if color and min(color) < max(color) else None for color in stored)
    return [hue if given is None else given for given, hue in zip(colors, hues, strict=True)]


def default_colors(scene: Scene, colors: Sequence[Any]) -> list[str]:
    """The defaults in turn for the other sources that have no colour."""
    defaults = itertools.cycle(DEFAULTS)
    return [
        next(defaults) if c is None and i != scene.base else "white" for i, c in enumerate(colors)
    ]


def _table(color: Any) -> np.ndarray:
    import cmap

    table = None
    if isinstance(color, str):
        with suppress(ValueError):
            table = np.array([tuple(cmap.Color(color))[:3]])
    try:
        if table is None and isinstance(color, str):
            table = cmap.Colormap(color).lut(256)[:, :3]
        elif table is None:
            table = np.array(color, float, ndmin=2)[:, [0, 1, 2]].clip(0)
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(
            f"{color!r} is no colour. Give a name, '#rrggbb', RGB in 0..1, or a colormap's name."
        ) from error
    table = table[table.max(1) > 0] if table.any() else np.ones((1, 3))
    table = table / table.max(1, keepdims=True)
    return np.array(table[-1:] if np.allclose(table, table[-1], atol=0.02) else table, np.float32)


def colorize(fused: Tensor, sources: Tensor, pictures: Tensor, hues: Sequence[Hue]) -> Tensor:
    """Turn (windows, Y, X) brightness into (RGB, windows, Y, X).

    `sources` and `hues` have the base first. `pictures` holds, in the same order, the R, G and B
    of the sources that bring their own hue. Tints are mixed at half size, which also evens noise.
    """
    own = iter(pictures.unflatten(0, (-1, 3)))
    levels = bands.halve(sources)
    floors = levels.new_tensor([hue.floor for hue in hues[1:]]).view(-1, 1, 1, 1)
    signals = ((levels[1:] - floors) / ((1 - floors).abs() * FULL_TINT)).clamp_(0, 1)
    picture = next(own) if hues[0].table is None else None
    base_tint = (
        levels.new_ones(3, 1, 1, 1) if picture is not None else _tint(hues[0], levels[0], own)
    )
    # A white base gives way to the others' colours; a coloured one mixes with them.
    strongest = signals.amax(0) if len(signals) else 0
    base_share = (levels[0] + TINY) * (1 - strongest * base_tint.amin(0))
    others = torch.zeros(3, *base_share.shape, device=fused.device)
    for hue, level, signal in zip(hues[1:], levels[1:], signals, strict=True):
        others.addcmul_(signal, _tint(hue, level, own))
    mixed = others + base_share * base_tint
    peak = mixed.amax(0).clamp_(min=TINY**2)
    if picture is None:
        return bands.double(mixed / peak).mul_(fused)
    luma = torch.tensordot(picture.new_tensor(LUMA), picture, 1)
    # Where another source brightens a dark picture, its hue is mostly noise and must not grow too.
    own_tint = 1 + (picture - luma) / (torch.maximum(luma, fused / MOST_BOOST) + TINY)
    tint = bands.double(others / peak) + bands.double(base_share / peak) * own_tint
    rgb = tint * fused
    return rgb / rgb.amax(0).clamp_(min=1)  # dimming all three keeps the hue; clipping would not


def _tint(hue: Hue, level: Tensor, own: Any) -> Tensor:
    if hue.table is None:
        picture = bands.halve(next(own)) + TINY
        return picture / picture.amax(0)
    table = torch.from_numpy(hue.table).to(level.device).T
    if len(hue.table) == 1:
        return table.view(3, 1, 1, 1)
    return table[:, (level * (len(hue.table) - 1)).round().long()]
