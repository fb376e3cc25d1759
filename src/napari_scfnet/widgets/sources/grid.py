"""The grid that the sources are fused on, found without a plan, which would load torch."""

from napari_scfnet.align.grids import common_grid
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.advice import guess_base


def grid_of(stacks: list[Stack], base: int | str | None) -> Stack:
    """`base` is an index, or None for the guess."""
    index = guess_base(stacks) if base is None else int(base)
    return common_grid(stacks[index], stacks)
