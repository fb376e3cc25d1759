"""One plane or crop of a scene, which any plan of the whole image can show with changed pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from napari_scfnet.core.lazy import Box, extent, span
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion.brightness import BRIGHTEST
from napari_scfnet.fusion.engine import Fused, read_plane
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.fusion.scene import Region, Source
from napari_scfnet.fusion.survey.sample import spread
from napari_scfnet.fusion.survey.tones import Tone
from napari_scfnet.fusion.tiles import Pixels
from napari_scfnet.quality.scores import SMALLEST

WHOLE = 1024  # pixels a side; a larger plane, or several planes, are judged by crops
CROP = 512
CROPS = 4

Show = Callable[[np.ndarray], np.ndarray]
"""From a change of a view's `levels` to its picture, in grey or RGB and in 0..1."""


@dataclass(frozen=True)
class _Changed(Source):
    """A source with `change` added to its values in `box`. It reads each box only once."""

    box: Box = ()
    change: np.ndarray | None = None
    known: dict[tuple[range, ...], Pixels] = field(default_factory=dict)

    def read(self, box: Box) -> Pixels:
        key = tuple(map(span, box))
        if key not in self.known:
            self.known[key] = super().read(box)
        values, coverage = self.known[key]
        if self.change is None:
            return values, coverage
        change = np.pad(self.change, 1)  # whatever lies outside the box takes these zeros
        for axis, (asked, own) in enumerate(zip(key[2:], self.box[2:], strict=True)):
            change = change.take(np.array(asked) - own.start + 1, axis, mode="clip")
        return values + (change[..., None] if values.ndim == 5 else change), coverage


class View:
    """The plane in a TZYX box of a plain rule's plan. The base is first in all that it holds.

    `levels` is (sources, Y, X), with each source's range as 0..1 and nothing clipped.
    """

    def __init__(self, plan: Plan, box: Box) -> None:
        self.box = box
        self.scene = plan.scene
        self.tones = [plan.survey.tones[index] for index in plan.scene.order]
        self._sources = [
            _Changed(source.stack, source.grid, source.matrices, box=box)
            for source in plan.scene.sources
        ]
        pixels = [self._sources[index].read(box) for index in plan.scene.order]
        self.values = [values[0, 0] for values, _ in pixels]
        self.levels = np.stack(list(map(_level, pixels, self.tones)))

    @property
    def stains(self) -> list[int]:
        """The sources that glow: stains and uptake."""
        kinds = [tone.kind for tone in self.tones]
        return [index for index, kind in enumerate(kinds) if kind and not kind.is_backdrop]

    def unchanged(self) -> np.ndarray:
        """A change of nothing, to fill in."""
        return np.zeros_like(self.levels)

    def fused(self, plan: Plan, change: np.ndarray) -> np.ndarray:
        return Fused(self._with(plan, change)).read(self._whole_box(plan))[0, 0]

    def brightness(self, plan: Plan, change: np.ndarray) -> np.ndarray:
        return read_plane(self._with(plan, change), self.box)

    def _whole_box(self, plan: Plan) -> Box:
        return (*self.box, slice(0, 3, 1)) if plan.hues else self.box

    def _with(self, plan: Plan, change: np.ndarray) -> Plan:
        sources = list(self._sources)
        for index, tone, own in zip(self.scene.order, self.tones, change, strict=True):
            if own.any():
                unit = (tone.high - tone.low) / sum(tone.mix or [1])
                sources[index] = replace(sources[index], change=own * unit)
        return replace(plan, scene=replace(self.scene, sources=tuple(sources)))


def sample_views(
    plan: Plan, region: Region | None = None, progress: Progress = quiet
) -> list[View]:
    """At most a megapixel of a plain rule's plan. The view with most contrast leads."""
    box = plan.scene.box(region or {})
    times, depth, height, width = extent(box)
    if min(height, width) < SMALLEST:
        raise ValueError(f"Scores need at least {SMALLEST} pixels a side, not {height}×{width}.")
    is_small = times * depth == 1 and max(height, width) <= WHOLE
    boxes = spread(box, WHOLE if is_small else CROP, CROPS)
    views = gather(lambda part: View(plan, part), boxes, Phase.SURVEYING, progress)
    return sorted(views, key=lambda view: -view.levels.clip(0, 1).std((1, 2)).sum())


def _level(pixels: Pixels, tone: Tone) -> np.ndarray:
    values, coverage = pixels
    plane = values[0, 0].astype(float)
    plane[~np.isfinite(plane)] = np.nan
    if tone.mix:
        plane = plane @ tone.mix
    level = np.nan_to_num((plane - tone.low) / (tone.high - tone.low))
    if coverage is not None:
        level *= coverage[0, 0]
    return level.clip(-BRIGHTEST, BRIGHTEST).astype(np.float32)
