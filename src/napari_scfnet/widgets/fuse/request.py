"""What the Fuse widget's controls ask for, as plain values."""

from dataclasses import dataclass
from typing import Any

from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.layers.view import WorldRegion


@dataclass(frozen=True)
class FuseRequest:
    stacks: list[Stack]
    settings: Settings
    version: int  # changes with the sources' pixels or places
    plane: WorldRegion | None = None  # the parts to keep, if not everything
    area: WorldRegion | None = None

    def region(self, grid: Stack) -> dict[str, int | slice]:
        """A single plane keeps its T and Z axes, so that it lies in its place among the others."""
        plane: dict[str, Any] = self.plane.plane(grid) if self.plane else {}
        area = self.area.area(grid) if self.area else {}
        return {axis: slice(index, index + 1) for axis, index in plane.items()} | area
