"""What the Train widget does in its worker. Nothing here touches a layer or a widget."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.plan import PlanCache, make_plan, make_scene
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.scene import Region, Scene
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, Settings
from napari_scfnet.network import library
from napari_scfnet.network.model import Model, ModelLike
from napari_scfnet.training.examples import examples_in
from napari_scfnet.training.painting import Painting
from napari_scfnet.training.report import verdict
from napari_scfnet.training.trainer import Update, train
from napari_scfnet.widgets.layers.conversion import appearance
from napari_scfnet.widgets.train.request import TrainRequest

SHOWN_SIDE = 512


def run_training(
    request: TrainRequest, progress: Progress, stop: Callable[[], bool], show: Callable[..., None]
) -> str:
    """Train while `show`ing the history and pictures, store the model, and say how it went."""
    with collecting_notes() as notes:
        model = _train(request, progress, stop, show)
    ending = model.about["ending"]
    news = list(notes)  # they say so if the loss diverged or the model did not improve
    if ending == "finished":
        request.checkpoint.with_suffix(".json").unlink(missing_ok=True)
    if ending == "stopped":
        news.insert(0, "Stopped; Resume goes on from here.")
    if model.about["improved"]:
        name = request.name if ending == "finished" else f"{request.name} (stopped)"
        stored_name = library.add(model, name)
        news.append(verdict(model.about))
        news.append(f"It is in the Fuse widget as the model {stored_name}.")
    return "\n".join(news)


def _train(
    request: TrainRequest, progress: Progress, stop: Callable[[], bool], show: Callable[..., None]
) -> Model:
    keywords = request.keywords
    examples = examples_in([request.data]) if isinstance(request.data, Path) else [request.data]
    # The weights are for the model to learn, so the pictures show it without them.
    shared = {name: value for name, value in keywords.items() if name in SOURCE_SETTINGS}
    settings = Settings(**shared).changed(weights=None)
    cache = PlanCache()
    scene = make_scene(examples[0], settings, progress=progress)
    region = request.area.area(scene.grid) if request.area else {}
    shown = _shown_region(request, scene, region)

    def picture(model: ModelLike) -> tuple[np.ndarray, dict[str, Any]]:
        plan = make_plan(scene, settings.changed(model=model), cache=cache)
        fused = fused_stack(plan, shown)
        return fused.load(), appearance(fused)

    start = "general" if keywords["start"] == "scratch" else keywords["start"]
    unshown = [picture(start)]

    def watch(update: Update) -> None:
        before = unshown.pop() if unshown else None
        show(update.history, before, picture(update.model))

    return train(
        examples,
        region=region,
        painting=Painting(*request.painting) if request.painting else None,
        notes=request.notes,
        checkpoint=request.checkpoint,
        progress=progress,
        watch=watch,
        stop=stop,
        **keywords,
    )


def _shown_region(request: TrainRequest, scene: Scene, trained_on: Region) -> Region:
    """The middle of what is trained on, or else of the view, in the plane that is in view."""
    grid = scene.grid
    shown: dict[str, int | slice] = {
        axis: size // 2 for axis, size in grid.sizes.items() if axis in "TZ"
    }
    if request.view:
        shown |= request.view.plane(grid)
    box = scene.box(trained_on or _in_view(request, grid))
    for axis, part in zip("YX", box[2:], strict=True):
        middle = (part.start + part.stop) // 2
        start = max(part.start, middle - SHOWN_SIDE // 2)
        stop = min(part.stop, middle + SHOWN_SIDE // 2)
        shown[axis] = slice(start, stop)
    return shown


def _in_view(request: TrainRequest, grid: Stack) -> Region:
    try:
        return request.view.area(grid) if request.view else {}
    except ValueError:  # the view lies beside the image
        return {}
