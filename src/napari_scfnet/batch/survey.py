"""The one survey of a batch, which its output folder keeps for later and parallel runs."""

import math
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from napari_scfnet.batch.jobs import Job
from napari_scfnet.core.errors import Notice
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import digest
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.survey.surveying import (
    RANGE_WINDOWS,
    Survey,
    each_range,
    measure,
    pool,
    take_sample,
)
from napari_scfnet.fusion.survey.tones import checked_range
from napari_scfnet.network.model import Model

SURVEYED = 32  # images at most


def unaligned(stacks: list[Stack], settings: Settings) -> Scene:
    arrangement: dict[str, Any] = settings.arrangement() | {"align": None, "drift": False}
    return arrange(stacks, **arrangement)


def kind_of(scene: Scene) -> str:
    """What the images of a batch must share: their channels' names, and which lack planes."""

    def words(stack: Stack) -> str:
        lacking = [a for a in "TZ" if stack.sizes.get(a, 1) == 1 < scene.grid.sizes.get(a, 1)]
        traits = ["RGB"] * ("S" in stack.axes) + [f"no {axis}" for axis in lacking]
        return ("".join(stack.channels) or "unnamed") + "".join(f" ({t})" for t in traits)

    return ", ".join(words(source.stack) for source in scene.sources)


def typical(jobs: list[Job], settings: Settings) -> list[Scene]:
    """Of some images, chosen without regard to the plate's layout, those of the usual kind."""
    scenes, errors = [], []
    for job in sorted(jobs, key=lambda job: digest(job.name))[:SURVEYED]:
        try:
            scenes.append(unaligned(job.read(), settings))
        except (ValueError, OSError) as error:
            errors.append(f"{job.name}: {error}")
    if not scenes:
        hint = " Or give a pattern that groups the files." * ("at least 2 sources" in errors[0])
        raise ValueError(f"No image of the batch can be fused. {errors[0]}{hint}")
    usual = Counter(map(kind_of, scenes)).most_common(1)[0][0]
    return [scene for scene in scenes if kind_of(scene) == usual]


def survey_in(
    folder: Path,
    scenes: list[Scene],
    settings: Settings,
    model: Model | None,
    progress: Progress,
    *,
    renew: bool,
) -> Survey:
    """The folder's survey for such images and settings; measured if it has none, or to `renew`."""
    first = scenes[0]
    given = each_range(settings.ranges, len(first.sources))
    ranges = [None if limits is None else checked_range(limits) for limits in given]
    inverted = [source.stack.inverted for source in first.sources]
    subject = kind_of(first), first.base, inverted, settings.channels, settings.project, ranges
    path = folder / f"survey-{digest(subject, model and model.hash)[:8]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".survey.lock"):
        stored = Survey.load(path) if path.exists() else None
        if stored and not renew:
            message = f"The ranges are those of this folder's first run, from {path.name}."
            warnings.warn(message, Notice, stacklevel=3)
            return stored
        fresh = measure(_sample(scenes, progress), first, ranges, model, settings.device)
        if stored and stored.tones == fresh.tones:  # its style differs by rounding at most
            return stored
        fresh.save(path, overwrite=True)
        return fresh


def _sample(scenes: list[Scene], progress: Progress) -> list[np.ndarray]:
    samples, failure = [], OSError()
    for scene in scenes:
        try:
            samples.append(take_sample(scene, progress, math.ceil(2 * RANGE_WINDOWS / len(scenes))))
        except OSError as error:  # it fails again in its turn
            failure = error
    if not samples:
        raise failure
    return pool(samples)
