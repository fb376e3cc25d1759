"""The survey: ranges and style, measured once and then frozen."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.lazy import whole
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import brightness
from napari_scfnet.fusion.scene import Scene, arrange, check_keywords
from napari_scfnet.fusion.settings import ARRANGING, MAX_BYTES
from napari_scfnet.fusion.sources import Choice, Sources, each
from napari_scfnet.fusion.survey.sample import read_sample, spread
from napari_scfnet.fusion.survey.tones import Range, Tone, measure_tone
from napari_scfnet.fusion.windows import at_least
from napari_scfnet.network.model import Model, ModelLike, load_model
from napari_scfnet.network.scfnet import WINDOW

KEY, FORMAT = "napari-scfnet survey", 1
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

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a JSON file; only a survey is ever replaced."""
        style = None if self.style is None else self.style.tolist()
        content = {KEY: FORMAT} | asdict(self) | {"style": style}
        if overwrite and Path(path).exists():
            Survey.load(path)
        write_whole(Path(path), json.dumps(content).encode(), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Survey:
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise ValueError("it is far too large")
            content = json.loads(Path(path).read_bytes())
            if content[KEY] != FORMAT:
                raise ValueError("it needs a newer napari-scfnet")
            tones = tuple(Tone(**tone | {"mix": tuple(tone["mix"])}) for tone in content["tones"])
            style = content["style"] and np.array(content["style"], np.float32)
            return cls(tones, content["base"], style, content["model"])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = error if isinstance(error, ValueError) else "it is another kind of file"
            raise ValueError(f"Cannot use {path} as a survey: {cause}.") from error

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
    check_keywords("survey", arrangement, ARRANGING)
    loaded = load_model(model)
    scene = arrange(sources, base=base, progress=progress, **arrangement)
    return measure(take_sample(scene, progress), scene, ranges, loaded, device, progress)


def check_one_of(ranges: Ranges, frozen: Survey | None) -> None:
    if ranges is not None and frozen is not None:
        raise ValueError("A survey holds its own ranges. Pass the ranges to survey() instead.")


def each_range(ranges: Ranges, count: int) -> list[Range | None]:
    """One range per source; a single (low, high) serves all."""
    is_single = isinstance(ranges, tuple | list) and all(isinstance(end, Real) for end in ranges)
    return [cast(Range, ranges)] * count if is_single else each(ranges, count, "ranges")


def take_sample(scene: Scene, progress: Progress, count: int = RANGE_WINDOWS) -> list[np.ndarray]:
    return read_sample(scene, spread(whole(scene.shape), WINDOW, count), progress)


def pool(samples: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """One sample from those of several scenes."""
    return [
        np.concatenate([at_least(part) for part in parts]) for parts in zip(*samples, strict=True)
    ]


def measure(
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
        inverted = scene.sources[index].stack.inverted
        return measure_tone(sample[index], limits[index], inverted=inverted)

    devices.note_cores()
    tones = gather(tone_of, list(range(len(sample))), Phase.SURVEYING, progress)
    plain = Survey(tuple(tones), scene.base)
    if model is None:
        return plain
    chosen = np.unique(np.linspace(0, len(sample[0]) - 1, STYLE_WINDOWS).round().astype(int))
    target = devices.resolve(device)
    with devices.using(target):
        windows = [
            brightness(at_least(sample[i][chosen]), plain.tones[i], target) for i in scene.order
        ]
        style = model.on(target).style(torch.stack(windows)).cpu().numpy()
    return replace(plain, style=style[:, :, np.argsort(scene.order)], model=model.hash)
