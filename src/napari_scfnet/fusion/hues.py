"""Which colour each source has: the user's, its file's, its dye's, or one from a palette."""

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.dyes import dye_colors, hinted_colors

if TYPE_CHECKING:  # napari's reader gives layers these colours, and should not load torch
    from napari_scfnet.fusion.survey.tones import Tone

# Green with magenta first, which tell apart with every kind of colour blindness.
PALETTE = ("#00ff00", "#ff00c0", "#0010ff", "#ff9c00", "#00e0ff", "#ffff00", "#ff0000", "#9000ff")
UPTAKE = "hot"
TINTED = 0.25  # anatomy that was given no colour is only tinted, so that it keeps its look
NEAREST = 25  # degrees; a dye's colour gives way if another source has one this near
LEAST_LIGHTNESS = 0.55  # a screen's pure blue would be too dark to see


@dataclass(frozen=True, eq=False)
class Hue:
    """A source's colour at each brightness, as (N, RGB) with a maximum of 1; None for its own."""

    table: np.ndarray | None
    background: float = 0  # the brightness up to which it has no colour
    strength: float = 1
    is_ground: bool = False  # it lies under the others' colours, and is grey or a picture

    @property
    def lightness(self) -> float:
        """The grey that is as light as the full colour."""
        if self.table is None:
            return 1
        luminance = self.table[-1] ** 2.2 @ [0.2126, 0.7152, 0.0722]
        return max(float(luminance) ** (1 / 2.2), LEAST_LIGHTNESS)


def stated_color(stack: Stack, given: Any) -> Any:
    """A source's colour as given, else as in its file, where grey says nothing."""
    stored = next(iter(stack.colors), None)
    if given is None and stored and min(stored) < max(stored):
        return stored
    return given


def usual_colors(
    stacks: Sequence[Stack], kinds: Sequence[Kind | None], stated: Sequence[Any], base: int
) -> list[Any]:
    """A colour for each source that has none stated; None for those that stay as they are."""
    colors = list(stated)
    dyes = dye_colors(stacks)
    wanting = [
        index
        for index, kind in enumerate(kinds)
        if colors[index] is None
        and kind != Kind.LIGHT
        and not (kind == Kind.ANATOMY and index == base)
    ]
    for index in wanting:
        if kinds[index] == Kind.UPTAKE:
            colors[index] = UPTAKE
    hints = [None if dye else hint for dye, hint in zip(dyes, hinted_colors(stacks), strict=True)]
    for wishes in (dyes, hints):
        for index in wanting:
            wish = wishes[index]
            if colors[index] is None and wish and _distance(wish, colors) >= NEAREST:
                colors[index] = wish
    for index in wanting:
        if colors[index] is None:
            colors[index] = _next_color(colors)
    return colors


def choose_hues(
    tones: Sequence["Tone"], stated: Sequence[Any], usual: Sequence[Any], base: int
) -> list[Hue]:
    """Beside a base with colours of its own, anatomy without any adds brightness alone."""
    hues = []
    for tone, given, color in zip(tones, stated, usual, strict=True):
        is_backdrop = tone.kind is not None and tone.kind.is_backdrop
        if given is None and tone.colorful:
            hues.append(Hue(None, tone.background, is_ground=is_backdrop and color is None))
            continue
        if given is None and is_backdrop and tones[base].colorful:
            color = None
        strength = TINTED if is_backdrop and given is None else 1
        table = _table("white" if color is None else color)
        hues.append(Hue(table, tone.background, strength, is_ground=bool(np.all(table == 1))))
    return hues


def _next_color(taken: Sequence[Any]) -> str:
    """The first of the palette that lies well apart from the others, or else the farthest."""
    distances = [min(_distance(color, taken), 2 * NEAREST) for color in PALETTE]
    if not any(distances):
        return PALETTE[sum(color is not None for color in taken) % len(PALETTE)]
    return PALETTE[int(np.argmax(distances))]


def _distance(color: Any, taken: Sequence[Any]) -> float:
    """In degrees of hue, to the nearest that is taken."""
    turns = [_angle(other) - _angle(color) for other in taken if _has_hue(other)]
    return min((abs((turn + 180) % 360 - 180) for turn in turns), default=180)


def _has_hue(color: Any) -> bool:
    return color is not None and bool(np.any(_table(color) < 1))


def _angle(color: Any) -> float:
    return 360 * colorsys.rgb_to_hsv(*_table(color).mean(0))[0]


def _table(color: Any) -> np.ndarray:
    table = _rows(color)
    table = table[table.max(1) > 0] if table.any() else np.ones((1, 3))
    table = table / table.max(1, keepdims=True)
    is_one_hue = np.allclose(table, table[-1], atol=0.02)
    return np.array(table[-1:] if is_one_hue else table, np.float32)


def _rows(color: Any) -> np.ndarray:
    import cmap

    try:
        if not isinstance(color, str):
            return np.array(color, float, ndmin=2)[:, [0, 1, 2]].clip(0)
        with suppress(ValueError):
            return np.array([tuple(cmap.Color(color))[:3]])
        return np.array(cmap.Colormap(color).lut(256)[:, :3])
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(
            f"{color!r} is no colour. Give a name, '#rrggbb', RGB in 0..1, or a colormap's name."
        ) from error
