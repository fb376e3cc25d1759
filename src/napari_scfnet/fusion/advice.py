"""What a newcomer would not know to set: which source is the base, and whether any is shifted."""

import re

import numpy as np

from napari_scfnet.core.contrast import central_sample
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene, Source
from napari_scfnet.fusion.sources import Sources, split

BASE_NAMES = re.compile(
    r"(?<![a-z])(bright ?field|bf|phase|ph\d?|pc|dic"
    r"|trans(mitted|mission)?|tl|t-?pmt|ct|t1w?|mri|vis(ible)?)(?![a-z])",
    re.IGNORECASE,
)
CLEAR_SHIFT = 1.5  # pixels


def guess_base(sources: Sources) -> int:
    """The source named like transmitted light, CT or T1; else that of the brightest background."""
    stacks = split(sources)
    named = [index for index, stack in enumerate(stacks) if BASE_NAMES.search(stack.name)]
    return max(named or range(len(stacks)), key=lambda index: _background(stacks[index]))


def _background(stack: Stack) -> float:
    """Where the median lies in the range, in quarters, so that near ties go to the first."""
    values = central_sample(stack)
    if not values.size:
        return 0
    low, middle, high = np.percentile(values, (0.1, 50, 99.9))
    return round(4 * float((middle - low) / (high - low))) if high > low else 0


def clear_shifts(scene: Scene, progress: Progress) -> dict[str, float]:
    """By name, how many pixels each clearly shifted source lies off the base."""
    from napari_scfnet.align.register import register

    base = scene.sources[scene.base].stack
    times = range(scene.shape[0])

    def shift_of(source: Source) -> tuple[str, float]:
        estimate = register(base, source.stack, scene.grid, source.matrices[0], "shift", times)
        return source.stack.name, float(np.hypot(*estimate.matrix[1:3, 3]))

    others = [scene.sources[index] for index in scene.order[1:]]
    shifts = gather(shift_of, others, Phase.ALIGNING, progress)
    return {name: length for name, length in shifts if length >= CLEAR_SHIFT}
