"""From sources and settings to a plan: the one place where the pipeline is put together.

settings → scene → sample → survey → plan
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from napari_scfnet.core.errors import RangesWithSurveyError
from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.color import Hue, choose_hues, default_colors, stated_colors
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import Sources, each, each_range
from napari_scfnet.fusion.survey.surveying import (
    RANGE_WINDOWS,
    Survey,
    measure,
    pool,
    take_sample,
)
from napari_scfnet.network.model import Model, ModelLike, load_model

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a tile needs. A source without weight is no part of it.

    `settings` are as they were given. The other fields are what they came to for these sources,
    with one entry for each source of `scene`.
    """

    settings: Settings
    scene: Scene
    survey: Survey
    model: Model | None  # None for a plain rule
    weights: tuple[float, ...]
    colors: tuple[Any, ...]  # as given or as in the source's file, else None
    hues: tuple[Hue, ...]  # none for a grey result
    dtype: np.dtype
    inputs: Scene  # with the sources that have no weight, whose files are inputs all the same


class PlanCache:
    """The latest result of each slow step, for one set of sources whose pixels stay the same."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[object, Any]] = {}

    def get(self, step: str, key: object, make: Callable[[], Value]) -> Value:
        """What `make` gave for this key, if that was the step's latest; else it is called."""
        latest = self._latest.get(step)
        if latest is None or latest[0] != key:
            latest = (key, make())
            self._latest[step] = latest
        return cast(Value, latest[1])


def make_plan(
    sources: Sources | Scene,
    settings: Settings,
    *,
    survey: Survey | None = None,
    cache: PlanCache | None = None,
    progress: Progress = quiet,
) -> Plan:
    """Arrange and survey the sources, and resolve the settings for them.

    Parameters
    ----------
    sources
        As for `fuse`, or the scene that `make_scene` gave for them with these settings.
    survey
        One of all the sources, to use instead of measuring them.
    cache
        Reuses each step whose settings are as they were in the last call with this cache.
    """
    cache = cache or PlanCache()
    check_ranges(settings, survey)
    model = model_for(settings)
    devices.resolve(settings.device)  # one that is not there is refused before the slow steps
    devices.note_cores()

    if isinstance(sources, Scene):
        inputs = sources
    else:
        inputs = make_scene(sources, settings, cache=cache, progress=progress)
    count = len(inputs.sources)
    weights = each(settings.weights, count, "weights", 1.0)
    colors = stated_colors(inputs, each(settings.colors, count, "colors"))
    used = [index for index in range(count) if weights[index] > 0]
    scene = inputs.only(used)

    if survey is None:
        survey = _survey(inputs, used, settings, model, cache, progress)
    else:
        survey.check(inputs, model)
        survey = survey.only(used, scene.base)

    hues: list[Hue] = []
    if settings.color:
        defaults = default_colors(inputs, colors)
        hues = choose_hues(survey.tones, _pick(colors, used), _pick(defaults, used), scene.base)
    return Plan(
        settings=settings,
        scene=scene,
        survey=survey,
        model=model,
        weights=_pick(weights, used),
        colors=_pick(colors, used),
        hues=tuple(hues),
        dtype=np.dtype(settings.dtype or _usual_dtype(inputs)),
        inputs=inputs,
    )


def make_scene(
    sources: Sources,
    settings: Settings,
    *,
    cache: PlanCache | None = None,
    progress: Progress = quiet,
) -> Scene:
    """The first step of a plan alone, for those who need the sources' names and grid early."""
    cache = cache or PlanCache()
    key = settings.up_to(Stage.SCENE)
    scene = cache.get("scene", key, lambda: arrange(sources, settings, progress))
    for text in scene.notes:
        note(text)
    return scene


def survey_together(scenes: Sequence[Scene], settings: Settings, progress: Progress) -> Survey:
    """One survey of many scenes of the same sources, for `make_plan` to treat them all alike.

    A scene whose pixels cannot be read is passed over; it fails again when it is fused.
    """
    windows = math.ceil(2 * RANGE_WINDOWS / len(scenes))
    samples = []
    failures = []
    for scene in scenes:
        try:
            samples.append(take_sample(scene, progress, windows))
        except OSError as error:
            failures.append(error)
    if not samples:
        raise failures[-1]
    first = scenes[0]
    ranges = each_range(settings.ranges, len(first.sources))
    return measure(pool(samples), first, ranges, model_for(settings), settings.device)


def model_for(settings: Settings) -> Model | None:
    """The model that the method needs, if any."""
    if settings.method != "scfnet":
        return None
    return load_model(cast(ModelLike, settings.model))


def check_ranges(settings: Settings, survey: Survey | None) -> None:
    if settings.ranges is not None and survey is not None:
        raise RangesWithSurveyError("A survey holds its own ranges.")


def _survey(
    inputs: Scene,
    used: list[int],
    settings: Settings,
    model: Model | None,
    cache: PlanCache,
    progress: Progress,
) -> Survey:
    """The survey of the sources that are `used`."""
    ranges = each_range(settings.ranges, len(inputs.sources))

    def make() -> Survey:
        sample = _sample(inputs, used, settings, cache, progress)
        scene = inputs.only(used)
        return measure(sample, scene, _pick(ranges, used), model, settings.device, progress)

    key = (settings.up_to(Stage.SURVEY), used, model and model.hash)
    return cache.get("survey", key, make)


def _sample(
    inputs: Scene, used: list[int], settings: Settings, cache: PlanCache, progress: Progress
) -> list[np.ndarray]:
    """Each source is read once, and only when it first has a weight."""
    by_source: dict[int, np.ndarray] = cache.get("sample", settings.up_to(Stage.SCENE), dict)
    unread = [index for index in used if index not in by_source]
    if unread:
        by_source.update(zip(unread, take_sample(inputs.only(unread), progress), strict=True))
    return [by_source[index] for index in used]


def _usual_dtype(scene: Scene) -> str:
    are_bytes = all(source.stack.dtype == np.uint8 for source in scene.sources)
    return "uint8" if are_bytes else "uint16"


def _pick(values: Sequence[Value], indices: list[int]) -> tuple[Value, ...]:
    return tuple(values[index] for index in indices)
