"""A scene: the sources of one image, all on the base's grid."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_scfnet.align import grids
from napari_scfnet.align.resample import project as flatten
from napari_scfnet.align.resample import resample
from napari_scfnet.core.errors import Notice
from napari_scfnet.core.lazy import Box
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import ALIGNMENTS
from napari_scfnet.fusion.sources import Choice, Sources, choose, find, split

Region = Mapping[str, int | slice]


@dataclass(frozen=True)
class Source:
    """One source, and the matrices from the grid's indices to its own (one, or one per time)."""

    stack: Stack
    grid: Stack
    matrices: np.ndarray
    registration: tuple[dict[str, object], ...] = ()

    @cached_property
    def _on_grid(self) -> tuple[Stack, Stack | None]:
        if all(grids.is_same_grid(self.grid, self.stack, matrix) for matrix in self.matrices):
            return self.stack, None
        return resample(self.stack, self.grid, self.matrices)

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        """The values in a TZYX box of the grid, and their weights unless all are 1.

        T or Z is 1 long where the source serves every plane. RGB comes last, without alpha.
        """
        pixels, coverage = self._on_grid
        values = pixels.cut("TZYX", box)
        weights = coverage.cut("TZYX", box) if coverage else None
        return values[..., :3] if values.ndim == 5 else values, weights


@dataclass(frozen=True)
class Scene:
    sources: tuple[Source, ...]
    base: int
    grid: Stack

    @property
    def names(self) -> list[str]:
        return [source.stack.name for source in self.sources]

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes along T, Z, Y and X."""
        return tuple(self.grid.sizes.get(axis, 1) for axis in "TZYX")

    @property
    def order(self) -> list[int]:
        """The sources' indices as the network takes them: the base first."""
        return sorted(range(len(self.sources)), key=lambda index: index != self.base)

    def box(self, region: Region) -> Box:
        """A region by axis letter as a TZYX box."""
        self.grid.select(**region)  # refuses a region that is not there
        sides = zip("TZYX", self.shape, strict=True)
        picks = (range(n)[region.get(axis, slice(None))] for axis, n in sides)
        spans = (range(p, p + 1) if isinstance(p, int) else p for p in picks)
        return tuple(slice(span[0], span[-1] + 1, span.step) for span in spans)

    def only(self, indices: Sequence[int]) -> Scene:
        """Some of the sources, on the same grid; the first is the base if the base is not there."""
        base = indices.index(self.base) if self.base in indices else 0
        return Scene(tuple(self.sources[index] for index in indices), base, self.grid)


def arrange(
    sources: Sources,
    *,
    base: Choice = 0,
    channels: Sequence[Choice] | None = None,
    invert: Sequence[Choice] = (),
    project: bool = False,
    align: str | None = None,
    drift: bool = False,
    progress: Progress = quiet,
) -> Scene:
    """Name the sources and put them on the base's grid. The keywords are those of `fuse`."""
    if align not in (None, *ALIGNMENTS):
        raise ValueError(f"Cannot align by {align!r}. Choose one of {', '.join(ALIGNMENTS)}.")
    stacks = choose(split(sources), channels)
    names = [stack.name for stack in stacks]
    base = find(base, names)
    for index in {find(choice, names) for choice in invert}:
        stacks[index] = replace(stacks[index], inverted=not stacks[index].inverted)
    if project:
        stacks = [flatten(stack, lowest=stack.inverted) for stack in stacks]
    grid = grids.common_grid(stacks[base], stacks)
    align = align or ("shift" if drift else None)
    placed = []
    for index, stack in enumerate(stacks):
        matrix = np.eye(4) if index == base else grids.pixel_map(grid, stack)
        grids.check_overlap(grid, stack, matrix)
        source = Source(stack, grid, matrix[None])
        if align and index != base:
            source = _registered(source, stacks[base], align, drift, progress)
        placed.append(source)
    return Scene(tuple(placed), base, grid)


def check_keywords(function: str, keywords: Mapping[str, object], known: Sequence[str]) -> None:
    """Refuse a misspelt keyword in the name of the function that the user called."""
    if unknown := [key for key in keywords if key not in known]:
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")


def _registered(source: Source, base: Stack, kind: str, drift: bool, progress: Progress) -> Source:
    from napari_scfnet.align.register import register

    start, times = source.matrices[0], range(source.grid.sizes.get("T", 1))
    spans = [times[time : time + 1] for time in times] if drift else [times]
    found = gather(
        lambda span: register(base, source.stack, source.grid, start, kind, span),
        spans,
        Phase.ALIGNING,
        progress,
    )
    weak = [span[0] for span, estimate in zip(spans, found, strict=True) if not estimate.is_sure]
    if weak:
        when = f" at {len(weak)} of {len(times)} time points, first at {weak[0]}" if drift else ""
        message = (
            f"{source.stack.name} is not alignable to {base.name}{when}: "
            "the evidence is weak, so it is left where it is."
        )
        warnings.warn(message, Notice, stacklevel=4)
    matrices = np.stack([start @ estimate.matrix for estimate in found])
    records = tuple(estimate.record() for estimate in found)
    return replace(source, matrices=matrices, registration=records)
