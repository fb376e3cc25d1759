"""The one survey of a batch, which its output folder keeps for later and parallel runs."""

from collections import Counter
from pathlib import Path

import filelock

from napari_scfnet.batch.jobs import BatchJob
from napari_scfnet.core.errors import TooFewSourcesError, UngroupedFilesError
from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import digest
from napari_scfnet.fusion.plan import make_scene, model_for, survey_together
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import each_range
from napari_scfnet.fusion.survey.survey import Survey

MOST_SURVEYED = 32  # images


def unaligned_scene(stacks: list[Stack], settings: Settings) -> Scene:
    return make_scene(stacks, settings.changed(align=None, drift=False))


def describe_sources(scene: Scene) -> str:
    """What the images of a batch must share: their channels' names, and which lack planes."""
    return ", ".join(_describe(source.stack, scene.grid) for source in scene.sources)


def typical_scenes(jobs: list[BatchJob], settings: Settings) -> list[Scene]:
    """Of some images, chosen without regard to the plate's layout, those with the usual sources."""
    shuffled = sorted(jobs, key=lambda job: digest(job.name))
    scenes = []
    failures = []
    for job in shuffled[:MOST_SURVEYED]:
        try:
            scenes.append(unaligned_scene(job.read(), settings))
        except (ValueError, OSError) as error:
            failures.append((job.name, error))
    if not scenes:
        name, failure = failures[0]
        kind = UngroupedFilesError if isinstance(failure, TooFewSourcesError) else ValueError
        raise kind(f"No image of the batch can be fused. {name}: {failure}")
    usual, _ = Counter(map(describe_sources, scenes)).most_common(1)[0]
    return [scene for scene in scenes if describe_sources(scene) == usual]


def survey_in(
    folder: Path, scenes: list[Scene], settings: Settings, progress: Progress, *, renew: bool
) -> Survey:
    """The folder's survey for such images and settings; measured if it has none, or to `renew`."""
    path = folder / _file_name(scenes[0], settings)
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".survey.lock"):
        stored = Survey.load(path) if path.exists() else None
        if stored and not renew:
            note(f"The ranges are those of this folder's first run, from {path.name}.")
            return stored
        fresh = survey_together(scenes, settings, progress)
        if stored and stored.identity == fresh.identity:
            return stored
        fresh.save(path, overwrite=True)
        return fresh


def _file_name(scene: Scene, settings: Settings) -> str:
    """A name for all that a survey depends on. Folders keep these names, so it must not change."""
    model = model_for(settings)
    subject: tuple[object, ...] = (
        describe_sources(scene),
        scene.base,
        [source.stack.inverted for source in scene.sources],
        settings.channels,
        settings.project,
        each_range(settings.ranges, len(scene.sources)),
    )
    # Any further setting of the survey counts once it is given. Registration never does.
    others = settings.up_to(Stage.SURVEY).changed(
        base=None, invert=None, channels=None, project=None, ranges=None, align=None, drift=None
    )
    if others.keywords():
        subject += (others.identity,)
    return f"survey-{digest(subject, model and model.hash)[:8]}.json"


def _describe(source: Stack, grid: Stack) -> str:
    text = "".join(source.channels) or "unnamed"
    if "S" in source.axes:
        text += " (RGB)"
    for axis in "TZ":
        if source.sizes.get(axis, 1) == 1 and grid.sizes.get(axis, 1) > 1:
            text += f" (no {axis})"
    return text
