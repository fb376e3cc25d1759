"""The sample that a survey goes by: windows spread evenly, and the regions that those missed."""

import math
from collections.abc import Sequence
from functools import partial

from napari_scfnet.core.lazy import count_blocks
from napari_scfnet.core.parallel import gather, on_threads
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.sample import SAMPLED_WINDOWS, Sample, pool, take_sample
from napari_scfnet.fusion.survey.scouting import Finds, best, scout, widened
from napari_scfnet.network.windows import WINDOW

SAMPLED_SCENES = 32
MANY_FIELDS = 8  # from which a survey's floors are those of the microscope, not of one image
GOLDEN = 0.6180339887498949  # its multiples fall into step with no plate's wells or sites


def sample_of(scene: Scene, progress: Progress, *, for_ranges: bool) -> list[Sample]:
    """For each source. Only ranges need more than the even windows."""
    samples = take_sample(scene, progress)
    if not for_ranges or count_blocks(scene.shape, (1, 1, WINDOW, WINDOW)) <= SAMPLED_WINDOWS:
        return samples
    return _widened(samples, scout(scene, progress))


def sample_of_many(
    scenes: Sequence[Scene], progress: Progress
) -> tuple[list[Sample], Scene, tuple[int, ...] | None]:
    """One sample of all, the first scene in it, and the fields' size if they are many and alike.

    Every scene is opened once. One that cannot be read is passed over.
    """
    total = len(scenes)
    sampled = sorted(range(total), key=lambda number: number * GOLDEN % 1)[:SAMPLED_SCENES]
    windows = math.ceil(2 * SAMPLED_WINDOWS / len(sampled))
    visit = partial(_visit, scenes, sampled, windows)
    samples: dict[int, tuple[Scene, list[Sample]]] = {}
    finds: Finds = []
    failures: list[Exception] = []
    visited: list[int] = []

    def tick() -> None:
        progress(Phase.SURVEYING, len(visited), total)

    for number, outcome in on_threads(visit, range(total), tick):
        visited.append(number)
        if isinstance(outcome, Exception):
            failures.append(outcome)
            continue
        scene, sample, found = outcome
        finds = best(finds, found) if finds else found
        if sample:
            samples[number] = (scene, sample)
    if not samples:
        raise failures[-1]
    kept = [samples[number] for number in sorted(samples)]
    sizes = {scene.shape[2:] for scene, _ in kept}
    field = sizes.pop() if len(sizes) == 1 and len(kept) >= MANY_FIELDS else None
    return _widened(pool(sample for _, sample in kept), finds), kept[0][0], field


def _visit(
    scenes: Sequence[Scene], sampled: list[int], windows: int, number: int
) -> tuple[Scene, list[Sample], Finds] | Exception:
    try:
        scene = scenes[number]
        sample = []
        if number in sampled:
            sample = take_sample(scene, quiet, windows, sampled.index(number) * windows)
        return scene, sample, scout(scene, quiet, number)
    except (OSError, ValueError) as error:
        return error.with_traceback(None)


def _widened(samples: list[Sample], finds: Finds) -> list[Sample]:
    indices = list(range(len(samples)))
    return gather(lambda i: widened(samples[i], finds[i], i), indices, Phase.SURVEYING, quiet)
