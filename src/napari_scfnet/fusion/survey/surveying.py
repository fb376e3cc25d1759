"""The survey: ranges and style, measured once and then frozen."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, model_validator

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.checked import Checked, FloatArray, check_format, json_hash, read_json
from napari_scfnet.core.errors import SurveyBaseError
from napari_scfnet.core.lazy import whole
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import brightness
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.sample import read_sample, spread
from napari_scfnet.fusion.survey.tones import Range, Tone, measure_tone
from napari_scfnet.fusion.windows import at_least
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import WINDOW

KEY = "napari-scfnet survey"
FORMAT = 1
RANGE_WINDOWS = 64
STYLE_WINDOWS = 32


class Survey(Checked):
    """What `survey` measured. Pass it to `fuse` to treat other images exactly alike."""

    tones: tuple[Tone, ...]
    base: int
    style: FloatArray | None = Field(default=None, repr=False)  # sources are its third axis
    model: str | None = None  # the hash of the model that the style belongs to

    @property
    def ranges(self) -> list[Range]:
        """For each source, the values that map to 0 and 1."""
        return [(tone.low, tone.high) for tone in self.tones]

    @property
    def identity(self) -> str:
        """A hash of the survey as canonical JSON, less the style, whose last digits vary."""
        return json_hash(self.model_dump(mode="json", exclude={"style"}, exclude_defaults=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Survey) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.identity)

    def only(self, indices: Sequence[int], base: int) -> Survey:
        """The survey of some of the sources, in this order."""
        tones = [self.tones[index] for index in indices]
        style = None if self.style is None else self.style[:, :, indices]
        return self.changed(tones=tones, base=base, style=style)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a JSON file; only a survey is ever replaced."""
        content = {KEY: FORMAT} | self.model_dump(mode="json")
        if overwrite and Path(path).exists():
            Survey.load(path)
        write_whole(Path(path), json.dumps(content).encode(), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Survey:
        try:
            content = read_json(Path(path))
            if KEY not in content:
                raise ValueError("It is another kind of file.")
            check_format(content.pop(KEY), FORMAT)
            return cls(**content)
        except ValueError as error:
            raise ValueError(f"Cannot use {path} as a survey. {error}") from None

    def check(self, scene: Scene, model: Model | None) -> None:
        """Refuse to serve other kinds of sources, another base or another model."""
        were_rgb = [bool(tone.mix) for tone in self.tones]
        are_rgb = ["S" in source.stack.axes for source in scene.sources]
        if were_rgb != are_rgb:
            raise ValueError(
                f"The survey is of {len(self.tones)} sources, which differ in number or in being "
                f"RGB from {', '.join(scene.names)}. Survey these, or choose the same channels."
            )
        if self.base != scene.base:
            raise SurveyBaseError(f"The survey has source {self.base} as its base.", self.base)
        if model is not None and self.model != model.hash:
            raise ValueError(
                f"The survey was not made with the model {model.name}. Survey again with it."
            )

    @model_validator(mode="after")
    def _fits_together(self) -> Survey:
        count = len(self.tones)
        if not 0 <= self.base < count:
            raise ValueError(f"The base is {self.base}, but there are {count} sources, from 0.")
        for tone in self.tones:
            if tone.low == tone.high:
                raise ValueError(f"A range's low and high must differ; both are {tone.low}.")
        if self.model is not None and self.style is None:
            raise ValueError("It names a model, but its style is missing.")
        if self.style is not None and self.style.shape[2:3] != (count,):
            raise ValueError(f"The style's shape {self.style.shape} does not fit {count} sources.")
        return self


def take_sample(scene: Scene, progress: Progress, count: int = RANGE_WINDOWS) -> list[np.ndarray]:
    return read_sample(scene, spread(whole(scene.shape), WINDOW, count), progress)


def pool(samples: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """One sample from those of several scenes."""
    by_source = zip(*samples, strict=True)
    return [np.concatenate([at_least(part) for part in parts]) for parts in by_source]


def measure(
    sample: list[np.ndarray],
    scene: Scene,
    ranges: Sequence[Range | None],
    model: Model | None,
    device: str,
    progress: Progress = quiet,
) -> Survey:
    """The survey of a sample; without a model it has no style."""

    def tone_of(index: int) -> Tone:
        inverted = scene.sources[index].stack.inverted
        return measure_tone(sample[index], ranges[index], inverted=inverted)

    devices.note_cores()
    tones = tuple(gather(tone_of, list(range(len(sample))), Phase.SURVEYING, progress))
    if model is None:
        return Survey(tones=tones, base=scene.base)
    style = _style(sample, tones, scene.order, model, devices.resolve(device))
    return Survey(tones=tones, base=scene.base, style=style, model=model.hash)


def _style(
    sample: list[np.ndarray],
    tones: Sequence[Tone],
    order: list[int],
    model: Model,
    device: torch.device,
) -> np.ndarray:
    """The network takes the sources in `order`; the style has them in the sample's."""
    evenly = np.linspace(0, len(sample[0]) - 1, STYLE_WINDOWS)
    chosen = np.unique(evenly.round().astype(int))
    with devices.using(device):
        windows = [brightness(at_least(sample[i][chosen]), tones[i], device) for i in order]
        style = model.on(device).style(torch.stack(windows)).cpu().numpy()
    return style[:, :, np.argsort(order)]
