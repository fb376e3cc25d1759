"""What a newcomer would not know to set: which source is the base, and whether any is shifted."""

import re

import numpy as np

from napari_scfnet.core.contrast import central_sample
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene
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
    low, middle, high = np.percentile(values, (0.1, 50, 99.9)) if values.size else (0, 0, 0)
    return round(4 * float((middle - low) / (high - low))) if high > low else 0


def clear_shifts(scene: Scene, progress: Progress) -> dict[str, float]:
    """By name, how many pixels each clearly shifted source lies off the base."""
    from napari_scfnet.align.register import register

    base, times = scene.sources[scene.base].stack, range(scene.shape[0])
    others = [scene.sources[index] for index in scene.order[1:]]
    found = gather(
        lambda s: register(base, s.stack, scene.grid, s.matrices[0], "shift", times),
        others,
        Phase.ALIGNING,
        progress,
    )
    lengths = {
        s.stack.name: float(np.hypot(*e.matrix[1:3, 3])) for s, e in zip(others, found, strict=True)
    }
    return {name: length for name, length in lengths.items() if length >= CLEAR_SHIFT}
