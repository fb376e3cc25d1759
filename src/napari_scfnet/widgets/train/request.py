"""What the Train widget's controls ask for, as plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from napari_scfnet.core.stack import Stack
from napari_scfnet.network.catalog import SUFFIX, user_folder
from napari_scfnet.widgets.layers.view import WorldRegion


class Strokes(NamedTuple):
    """If `kept` is `unwanted` itself, its label 1 keeps and its label 2 removes."""

    source: int | None
    unwanted: Stack
    kept: Stack | None


@dataclass(frozen=True)
class TrainRequest:
    name: str
    notes: str
    data: list[Stack] | Path  # the sources of one image, or a folder of many
    keywords: dict[str, Any]  # of `train`
    area: WorldRegion | None = None  # the rectangle to train on
    masks: Stack | None = None
    strokes: Strokes | None = None

    @property
    def checkpoint(self) -> Path:
        return user_folder("checkpoints") / f"{self.name}{SUFFIX}"
