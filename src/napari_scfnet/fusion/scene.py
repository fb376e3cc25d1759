"""A scene: the sources of one image, all on the base's grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_scfnet.align import grids
from napari_scfnet.align.projection import project
from napari_scfnet.align.resample import resample
from napari_scfnet.core.lazy import Box, transposed
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.dyes import stated_base
from napari_scfnet.fusion.settings import Range, Settings
from napari_scfnet.fusion.sources import Sources, choose, find, split

Region = Mapping[str, int | slice]


@dataclass(frozen=True)
class Source:
    """One source, and the matrices from the grid's indices to its own (one, or one per time)."""

    stack: Stack
    grid: Stack
    matrices: np.ndarray
    registration: tuple[dict[str, object], ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know about its registration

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
    """Some sources, the index of the base among them, and the grid that they are read on."""

    sources: tuple[Source, ...]
    base: int
    grid: Stack

    @property
    def names(self) -> list[str]:
        return [source.stack.name for source in self.sources]

    @property
    def notes(self) -> list[str]:
        return [text for source in self.sources for text in source.notes]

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
        box = []
        for axis, size in zip("TZYX", self.shape, strict=True):
            picked = range(size)[region.get(axis, slice(None))]
            if isinstance(picked, int):
                picked = range(picked, picked + 1)
            box.append(slice(picked[0], picked[-1] + 1, picked.step))
        return tuple(box)

    def only(self, indices: Sequence[int]) -> Scene:
        """Some of the sources, on the same grid; the first is the base if the base is not there."""
        base = indices.index(self.base) if self.base in indices else 0
        return Scene(tuple(self.sources[index] for index in indices), base, self.grid)


def arrange(sources: Sources, settings: Settings, progress: Progress) -> Scene:
    """Name the sources and put them on the base's grid."""
    given = split(sources)
    stacks = _guarding(choose(given, settings.channels), given)
    names = [stack.name for stack in stacks]
    base = stated_base(stacks) if settings.base is None else find(settings.base, names)
    for index in {find(choice, names) for choice in settings.invert}:
        stacks[index] = replace(stacks[index], inverted=not stacks[index].inverted)
    if settings.project:
        stacks = [project(stack, lowest=stack.inverted) for stack in stacks]
    grid = grids.common_grid(stacks[base], stacks)
    is_registered = bool(settings.align or settings.drift)
    placed = []
    for index, stack in enumerate(stacks):
        matrix = np.eye(4)
        if index != base:
            matrix = grids.pixel_map(grid, stack, to_register=is_registered)
        grids.check_overlap(grid, stack, matrix)
        source = Source(stack, grid, matrix[None])
        if index != base and is_registered:
            source = _registered(source, stacks[base], settings, progress)
        placed.append(source)
    return Scene(tuple(placed), base, grid)


def _guarding(chosen: list[Stack], given: list[Stack]) -> list[Stack]:
    """A chosen source takes on the files of those left out, so that no input is ever replaced."""
    known = {path for stack in chosen for path in stack.files}
    others = [path for stack in given for path in stack.files if path not in known]
    # A source's first file is recorded as its own, so one that has a file is preferred.
    index = next((index for index, stack in enumerate(chosen) if stack.files), 0)
    guard = chosen[index]
    if others:
        guard = replace(guard, files=(*guard.files, *others))
    is_unknown = any(stack.array.may_read_other_files for stack in given)
    if is_unknown and not any(stack.array.may_read_other_files for stack in chosen):
        array = transposed(guard.array, range(guard.array.ndim))
        array.may_read_other_files = True
        guard = replace(guard, array=array)
    return [*chosen[:index], guard, *chosen[index + 1 :]]


def check_inverted(scene: Scene, settings: Settings, ranges: Sequence[Range]) -> None:
    """A survey's `ranges` say which sources are inverted, and so must agree with the settings."""
    for index in {find(choice, scene.names) for choice in settings.invert}:
        low, high = ranges[index]
        if scene.sources[index].stack.inverted != (low > high):
            raise ValueError(
                f"The survey was made without inverting {scene.names[index]}. "
                "Survey it inverted, or do not invert it."
            )


def _registered(source: Source, base: Stack, settings: Settings, progress: Progress) -> Source:
    """The source moved onto the base: once for all time points or, with drift, at each."""
    from napari_scfnet.align.register import register

    kind = settings.align or "shift"
    start = source.matrices[0]
    times = range(source.grid.sizes.get("T", 1))
    spans = [times[time : time + 1] for time in times] if settings.drift else [times]
    estimates = gather(
        lambda span: register(base, source.stack, source.grid, start, kind, span),
        spans,
        Phase.ALIGNING,
        progress,
    )
    weak = [time for time, estimate in enumerate(estimates) if not estimate.is_sure]
    notes = []
    if weak:
        times_text = f" at {len(weak)} of {len(times)} time points, first at {weak[0]}"
        when = times_text if settings.drift else ""
        notes.append(
            f"{source.stack.name} is not alignable to {base.name}{when}: "
            "the evidence is weak, so it is left where it is."
        )
    return replace(
        source,
        matrices=np.stack([start @ estimate.matrix for estimate in estimates]),
        registration=tuple(estimate.record() for estimate in estimates),
        notes=tuple(notes),
    )
