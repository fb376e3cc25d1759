"""What the Train widget does in its worker. Nothing here touches a layer or a widget."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.fusing import fuse_scene
from napari_scfnet.fusion.scene import Region, Scene, arrange
from napari_scfnet.fusion.settings import ARRANGING
from napari_scfnet.fusion.survey.surveying import measure, take_sample
from napari_scfnet.network import library
from napari_scfnet.network.model import Model, load_model
from napari_scfnet.training.examples import examples_in
from napari_scfnet.training.painting import Painting
from napari_scfnet.training.report import verdict
from napari_scfnet.training.trainer import Update, train
from napari_scfnet.widgets.layers.conversion import appearance
from napari_scfnet.widgets.train.request import Lesson

SHOWN_SIDE = 512


def teach(
    lesson: Lesson, progress: Progress, stop: Callable[[], bool], show: Callable[..., None]
) -> str:
    """Train while `show`ing the history and pictures, store the model, and say how it went."""
    keywords = lesson.keywords
    examples = examples_in([lesson.data]) if isinstance(lesson.data, Path) else [lesson.data]
    scene = arrange(examples[0], **{key: keywords[key] for key in ARRANGING if key in keywords})
    shown: dict[str, Any] = {axis: n // 2 for axis, n in scene.grid.sizes.items() if axis in "TZ"}
    shown |= lesson.view.plane(scene.grid) if lesson.view else {}
    region: Region = lesson.area.area(scene.grid) if lesson.area else {}
    for axis, part in zip("YX", scene.box(region or _in_view(lesson, scene))[2:], strict=True):
        middle = (part.start + part.stop) // 2
        shown[axis] = slice(
            max(part.start, middle - SHOWN_SIDE // 2), min(part.stop, middle + SHOWN_SIDE // 2)
        )

    sample, device = take_sample(scene, progress), keywords["device"]

    def picture(model: Model) -> tuple[Any, dict[str, Any]]:
        survey = measure(sample, scene, keywords.get("ranges"), model, device)
        fused = fuse_scene(scene, lambda _: survey, method="scfnet", model=model, device=device)
        return fused.select(**shown).load(), appearance(fused.select(**shown))

    before = [
        picture(load_model("general" if keywords["start"] == "scratch" else keywords["start"]))
    ]

    def watch(update: Update) -> None:
        show(update.history, before.pop() if before else None, picture(update.model))

    painting = lesson.painting and Painting(*lesson.painting)
    model = train(
        examples,
        region=dict(region),
        painting=painting,
        notes=lesson.notes,
        checkpoint=lesson.checkpoint,
        progress=progress,
        watch=watch,
        stop=stop,
        **keywords,
    )
    ending = model.about["ending"]
    if ending == "finished":
        lesson.checkpoint.with_suffix(".json").unlink(missing_ok=True)
    news = {
        "finished": "",
        "stopped": "Stopped; Resume goes on from here.\n",
        "diverged": "The loss diverged. Lower the learning rate.\n",
    }[ending]
    if not model.about["improved"]:
        return news + verdict(model.about)
    name = library.add(model, lesson.name + " (stopped)" * (ending != "finished"))
    return f"{news}{verdict(model.about)}\nIt is in the Fuse widget as the model {name}."


def _in_view(lesson: Lesson, scene: Scene) -> Region:
    try:
        return lesson.view.area(scene.grid) if lesson.view else {}
    except ValueError:  # the view lies beside the image
        return {}
