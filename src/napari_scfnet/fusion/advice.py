"""What a newcomer would not know to set: which source is the base, and whether any is shifted."""

import numpy as np

from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.fusion.dyes import stated_base
from napari_scfnet.fusion.scene import Scene, Source
from napari_scfnet.fusion.sources import Sources, split

CLEAR_SHIFT = 1.5  # pixels


def guess_base(sources: Sources) -> int:
    """The index of the source that `fuse` takes as its base, unless it is told another."""
    return stated_base(split(sources))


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
