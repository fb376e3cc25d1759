"""What the Train widget's controls ask for, as plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_scfnet.core.stack import Stack
from napari_scfnet.network.catalog import SUFFIX, user_folder
from napari_scfnet.widgets.layers.view import WorldRegion


@dataclass(frozen=True)
class TrainRequest:
    name: str
    notes: str
    data: list[Stack] | Path  # the sources of one image, or a folder of many
    keywords: dict[str, Any]  # of `train`
    view: WorldRegion | None = None  # where to show before and after
    area: WorldRegion | None = None  # the rectangle to train on
    painting: tuple[int, Any] | None = None  # a source's index, and the labels on it

    @property
    def checkpoint(self) -> Path:
        return user_folder("checkpoints") / f"{self.name}{SUFFIX}"
