"""From sources and settings to a plan: the one place where the pipeline is put together.

settings → scene → sample → survey → plan
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from napari_scfnet.core.errors import RangesWithSurveyError
from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.notes import note
from napari_scfnet.core.parallel import has_cluster
from napari_scfnet.core.progress import Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.fusion.dyes import stated_kinds
from napari_scfnet.fusion.hues import Hue, choose_hues, stated_color, usual_colors
from napari_scfnet.fusion.scene import Scene, arrange, check_inverted
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import Sources, choose, each, each_range, split
from napari_scfnet.fusion.survey.gathering import sample_of, sample_of_many
from napari_scfnet.fusion.survey.measuring import Surveyor
from napari_scfnet.fusion.survey.sample import Sample
from napari_scfnet.fusion.survey.survey import Survey
from napari_scfnet.fusion.taught import places_in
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
    taught: tuple[int, ...] = ()  # the sources that the model's finders take, in their order

    def shading(self, index: int) -> Shading:
        is_shaped = self.model is not None and self.model.network.config.kinds
        return Shading(self.survey.tones[index], self.weights[index], is_shaped)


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
    if not has_cluster():  # whose workers have their own
        devices.resolve(settings.device)  # one that is not there is refused before the slow steps
    devices.note_cores()

    if isinstance(sources, Scene):
        inputs = sources
    else:
        settings = with_base_of(survey, sources, settings)
        inputs = make_scene(sources, settings, cache=cache, progress=progress)
    count = len(inputs.sources)
    weights = each(settings.weights, count, "weights", 1.0)
    used = _used(weights)
    scene = inputs.only(used)

    ranges = _pick(each_range(settings.ranges, count), used)
    for_ranges = survey is None and None in ranges
    sample = partial(_sample, inputs, used, for_ranges, settings, cache, progress)
    taught = _taught(inputs, used, model)
    kinds = _with_taught(_pick(_given_kinds(settings, count), used), taught, model)
    surveyor = Surveyor(scene, sample, kinds, settings.flatten, model, progress)
    if survey is None:
        key = (settings.up_to(Stage.SURVEY), used, model and model.hash)
        survey = cache.get("survey", key, partial(surveyor.measure, ranges))
    else:
        matched = survey.matched(inputs)
        check_inverted(inputs, settings, matched.ranges)
        survey = surveyor.complete(matched.only(used, scene.base))

    stated, usual = _colors(inputs, used, survey, settings)
    hues = choose_hues(survey.tones, stated, usual, scene.base) if settings.color else []
    return Plan(
        settings=settings,
        scene=scene,
        survey=survey,
        model=model,
        weights=_pick(weights, used),
        colors=stated,
        hues=tuple(hues),
        dtype=np.dtype(settings.dtype or _usual_dtype(inputs)),
        inputs=inputs,
        taught=taught,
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


def with_base_of(survey: Survey | None, sources: Sources, settings: Settings) -> Settings:
    """Unless the settings name a base, it is the survey's."""
    if survey is None or settings.base is not None:
        return settings
    places = survey.places_of(choose(split(sources), settings.channels))
    return settings.changed(base=places.index(survey.base)) if survey.base in places else settings


def survey_together(scenes: Sequence[Scene], settings: Settings, progress: Progress) -> Survey:
    """One survey of many scenes of the same sources, for `make_plan` to treat them all alike.

    A scene whose pixels cannot be read is passed over; it fails again when it is fused.
    """
    pooled, first, field = sample_of_many(scenes, progress)
    count = len(first.sources)
    model = model_for(settings)
    used = _used(each(settings.weights, count, "weights", 1.0))
    taught = _pick(used, list(_taught(first, used, model)))
    kinds = _with_taught(_given_kinds(settings, count), taught, model)
    surveyor = Surveyor(first, lambda: pooled, kinds, settings.flatten, model, progress)
    return surveyor.measure(each_range(settings.ranges, count)).changed(field=field)


def model_for(settings: Settings) -> Model | None:
    """The model that the method needs, if any."""
    if settings.method != "scfnet":
        return None
    return load_model(cast(ModelLike, settings.model))


def check_ranges(settings: Settings, survey: Survey | None) -> None:
    if settings.ranges is not None and survey is not None:
        raise RangesWithSurveyError("A survey holds its own ranges.")


def _used(weights: Sequence[float]) -> list[int]:
    return [index for index, weight in enumerate(weights) if weight > 0]


def _given_kinds(settings: Settings, count: int) -> list[Kind | None]:
    return [kind and Kind(kind) for kind in each(settings.kinds, count, "kinds")]


def _taught(inputs: Scene, used: list[int], model: Model | None) -> tuple[int, ...]:
    """Where the sources that the model was taught on lie among those that are used."""
    sources = model.network.config.sources if model else ()
    if not sources:
        return ()
    if len(used) >= len(sources):
        return tuple(places_in(inputs.only(used), sources))
    unused = [inputs.names[place] for place in places_in(inputs, sources) if place not in used]
    raise ValueError(
        f"The model was taught to look at {', '.join(unused)}. Give it a weight above 0."
    )


def _with_taught(
    given: Sequence[Kind | None], taught: Sequence[int], model: Model | None
) -> list[Kind | None]:
    """Unless it is given, a source's kind is the one that the model was taught with."""
    kinds = list(given)
    for place, source in zip(taught, model.network.config.sources if model else (), strict=True):
        kinds[place] = kinds[place] or Kind(source.kind)
    return kinds


def _colors(
    inputs: Scene, used: list[int], survey: Survey, settings: Settings
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The stated and the usual colours. A source without weight keeps its own from the others."""
    stacks = [source.stack for source in inputs.sources]
    given = each(settings.colors, len(stacks), "colors")
    stated = list(map(stated_color, stacks, given))
    if not settings.color:
        return _pick(stated, used), ()
    kinds = stated_kinds(stacks)
    if kinds[inputs.base] is None:
        kinds[inputs.base] = Kind.ANATOMY
    for index, tone in zip(used, survey.tones, strict=True):
        kinds[index] = tone.kind
    return _pick(stated, used), _pick(usual_colors(stacks, kinds, stated, inputs.base), used)


def _sample(
    inputs: Scene,
    used: list[int],
    for_ranges: bool,
    settings: Settings,
    cache: PlanCache,
    progress: Progress,
) -> list[Sample]:
    """Each source is read once, and only when it first has a weight."""
    step = "sample for ranges" if for_ranges else "sample"
    by_source: dict[int, Sample] = cache.get(step, settings.up_to(Stage.SCENE), dict)
    unread = [index for index in used if index not in by_source]
    if unread:
        samples = sample_of(inputs.only(unread), progress, for_ranges=for_ranges)
        by_source.update(zip(unread, samples, strict=True))
    return [by_source[index] for index in used]


def _usual_dtype(scene: Scene) -> str:
    are_bytes = all(source.stack.dtype == np.uint8 for source in scene.sources)
    return "uint8" if are_bytes else "uint16"


def _pick(values: Sequence[Value], indices: list[int]) -> tuple[Value, ...]:
    return tuple(values[index] for index in indices)
