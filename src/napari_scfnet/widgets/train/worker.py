"""What the Train widget does in its worker. Nothing here touches a layer or a widget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.network import library
from napari_scfnet.network.model import Model
from napari_scfnet.training.examples import examples_in
from napari_scfnet.training.painting import KEEP, SUPPRESS, Painting
from napari_scfnet.training.report import verdict
from napari_scfnet.training.trainer import Update, train
from napari_scfnet.widgets.layers.conversion import lie_alike
from napari_scfnet.widgets.sources.grid import grid_of
from napari_scfnet.widgets.train.request import Strokes, TrainRequest

Watch = Callable[[Update, list[Stack]], None]
"""Gets each update, and the sources of the first example."""


@dataclass(frozen=True)
class Trained:
    model: Model
    news: str


def run_training(
    request: TrainRequest, progress: Progress, stop: Callable[[], bool], watch: Watch
) -> Trained:
    """Train, store the model, and say how it went."""
    with collecting_notes() as notes:
        model = _train(request, progress, stop, watch)
    ending = model.about["ending"]
    beyond_verdict = [text for text in notes if "did not improve" not in text]
    news = [verdict(model.about), *beyond_verdict]
    if ending == "finished":
        request.checkpoint.with_suffix(".json").unlink(missing_ok=True)
    if ending == "stopped":
        news.insert(0, "Stopped; Resume goes on from here.")
    if model.about["improved"]:
        name = request.name if ending == "finished" else f"{request.name} (stopped)"
        stored_name = library.add(model, name)
        news.append(f"It is saved as {stored_name}.")
    return Trained(model, "\n".join(news))


def _train(
    request: TrainRequest, progress: Progress, stop: Callable[[], bool], watch: Watch
) -> Model:
    examples = examples_in([request.data]) if isinstance(request.data, Path) else [request.data]
    region = {}
    if request.area:
        region = request.area.area(grid_of(examples[0], request.keywords["base"]))
    return train(
        examples,
        region=region,
        masks=[request.masks] if request.masks else None,
        painting=_painting(request.strokes) if request.strokes else None,
        notes=request.notes,
        checkpoint=request.checkpoint,
        progress=progress,
        watch=lambda update: watch(update, examples[0]),
        stop=stop,
        **request.keywords,
    )


def _painting(strokes: Strokes) -> Painting:
    source, unwanted, kept = strokes
    if kept is unwanted:
        return Painting(source, unwanted)
    elsewhere: Any = np.uint8(0)
    if kept is not None:
        if not lie_alike(kept, unwanted):
            raise ValueError(
                f"The layers {unwanted.name} and {kept.name} differ in size or place. "
                "Make both with New layer."
            )
        elsewhere = np.where(kept.data != 0, np.uint8(KEEP), elsewhere)
    labels = np.where(unwanted.data != 0, np.uint8(SUPPRESS), elsewhere)
    return Painting(source, replace(unwanted, array=labels))
