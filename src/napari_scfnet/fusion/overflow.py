"""Counts the pixels that lie far beyond a measured range, and says so if they are many."""

import numpy as np

from napari_scfnet.core.notes import note
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.fusion.sources import each_range
from napari_scfnet.fusion.survey.ranges import SOFT_TISSUE

CLIPPED = 1.5  # times the range, for a method that clips
ROLLED_OFF = 3.0  # and for one that rolls off
MANY = 0.01  # of a tile
FEWEST = 4096  # pixels
STRIDE = 4


class OverflowWatch:
    """For one source of a plan. A range that the user gave, or a CT's window, is meant as it is."""

    def __init__(self, plan: Plan, index: int) -> None:
        shading = plan.shading(index)
        tone = shading.tone
        self.name = plan.scene.names[index]
        self.is_upward = tone.high > tone.low
        reach = ROLLED_OFF if shading.shaped else CLIPPED
        self.limit = tone.low + reach * (tone.high - tone.low)
        self.hides_zeros = tone.hides_zeros
        given = each_range(plan.settings.ranges, len(plan.inputs.sources))
        is_given = given[plan.inputs.names.index(self.name)] is not None
        self.is_active = not (is_given or tone.mix or (tone.low, tone.high) == SOFT_TISSUE)

    def count(self, values: np.ndarray) -> None:
        """Look at a tile's TZYX values."""
        if not self.is_active:
            return
        sparse = values[:, :, ::STRIDE, ::STRIDE]
        if self.hides_zeros:
            sparse = sparse[sparse != 0]
        limit = np.float64(self.limit)
        beyond = np.count_nonzero(sparse > limit if self.is_upward else sparse < limit)
        if beyond > max(MANY * sparse.size, FEWEST / STRIDE**2):
            note(
                f"In places, more than {MANY:.0%} of {self.name} lies far beyond its range, and "
                "shows little detail there. Give it a wider range, or survey this image anew."
            )
