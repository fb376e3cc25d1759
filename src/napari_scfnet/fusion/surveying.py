"""The survey: ranges and style, measured once and then frozen."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, cast

import numpy as np
import torch

from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import brightness
from napari_scfnet.fusion.sample import read_sample, spread
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.sources import Choice, Sources, each
from napari_scfnet.fusion.tones import Range, Tone, measure_tone
from napari_scfnet.network.model import Model, ModelLike, load_model
from napari_scfnet.network.scfnet import WINDOW
from napari_scfnet.parallel import Progress, gather, quiet

RANGE_WINDOWS = 64
STYLE_WINDOWS = 32

Ranges = Sequence[Range | None] | Range | None


@dataclass(frozen=True)
class Survey:
    """What `survey` measured. Pass it to `fuse` to treat other images exactly alike."""

    tones: tuple[Tone, ...]
    base: int
    style: np.ndarray | None = field(default=None, repr=False)  # sources are its third axis
    model: str | None = None  # the hash of the model that the style belongs to

    @property
    def ranges(self) -> list[Range]:
        """For each source, the values that map to 0 and 1."""
        return [(tone.low, tone.high) for tone in self.tones]

    def only(self, indices: Sequence[int], base: int) -> Survey:
        style = None if self.style is None else self.style[:, :, indices]
        return Survey(tuple(self.tones[index] for index in indices), base, style, self.model)

    def check(self, scene: Scene, model: Model | None) -> None:
        """Refuse to serve other kinds of sources, another base or another model."""
        if [bool(tone.mix) for tone in self.tones] != ["S" in s.stack.axes for s in scene.sources]:
            raise ValueError(
                f"The survey is of {len(self.tones)} sources, which differ in number or in being "
                f"RGB from {', '.join(scene.names)}. Survey these, or choose the same channels."
            )
        if self.base != scene.base:
            raise ValueError(
                f"The survey has source {self.base} as its base. Pass base={self.base}."
            )
        if model is not None and self.model != model.hash:
            raise ValueError(
                f"The survey was not made with the model {model.name}. Survey again with it."
            )


def survey(
    sources: Sources,
    *,
    base: Choice = 0,
    model: ModelLike = "general",
    ranges: Ranges = None,
    device: str = "auto",
    progress: Progress = quiet,
    **arrangement: Any,
) -> Survey:
    """Measure ranges and style from a fixed sample of the sources.

    The parameters are those of `fuse`, as are `channels`, `invert`, `project`, `align` and `drift`.
    """
    loaded = load_model(model)
    scene = arrange(sources, base=base, progress=progress, **arrangement)
    return judge(take_sample(scene, progress), scene, ranges, loaded, device, progress)


def each_range(ranges: Ranges, count: int) -> list[Range | None]:
    """One range per source; a single (low, high) serves all."""
    is_single = isinstance(ranges, tuple | list) and all(isinstance(end, Real) for end in ranges)
    return [cast(Range, ranges)] * count if is_single else each(ranges, count, "ranges")


def take_sample(scene: Scene, progress: Progress, count: int = RANGE_WINDOWS) -> list[np.ndarray]:
    return read_sample(scene, spread(scene.shape, WINDOW, count), progress)


def pool(samples: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """One sample from those of several scenes."""
    return [
        np.concatenate([to_window(part) for part in parts]) for parts in zip(*samples, strict=True)
    ]


def judge(
    sample: list[np.ndarray],
    scene: Scene,
    ranges: Ranges,
    model: Model | None,
    device: str,
    progress: Progress = quiet,
) -> Survey:
    """The survey of a sample; without a model it has no style."""
    limits = each_range(ranges, len(sample))

    def tone_of(index: int) -> Tone:
        return measure_tone(
            sample[index], limits[index], inverted=scene.sources[index].stack.inverted
        )

    plain = Survey(
        tuple(gather(tone_of, list(range(len(sample))), "Surveying", progress)), scene.base
    )
    if model is None:
        return plain
    chosen = np.unique(np.linspace(0, len(sample[0]) - 1, STYLE_WINDOWS).round().astype(int))
    target = devices.resolve(device)
    with devices.using(target):
        windows = [
            brightness(to_window(sample[i][chosen]), plain.tones[i], target) for i in scene.order
        ]
        style = model.on(target).style(torch.stack(windows)).cpu().numpy()
    return replace(plain, style=style[:, :, np.argsort(scene.order)], model=model.hash)


def to_window(windows: np.ndarray, side: int = WINDOW) -> np.ndarray:
    """Mirror (windows, Y, X) values from a small image until they fill a window."""
    padding = [(0, side - n if axis in (1, 2) else 0) for axis, n in enumerate(windows.shape)]
    return np.pad(windows, padding, "reflect")
