"""What the Fuse widget does in its workers. Nothing here touches a layer or a widget."""

import hashlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_scfnet.formats.reading import read
from napari_scfnet.formats.writing import check_output, write
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.advice import clear_shifts
from napari_scfnet.fusion.brightness import read_plane
from napari_scfnet.fusion.fusing import fuse, fuse_scene, model_for
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.fusion.record import moves
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.surveying import Survey, judge, take_sample
from napari_scfnet.network.catalog import user_folder
from napari_scfnet.parallel import Progress
from napari_scfnet.quality.comparison import Comparison, compare
from napari_scfnet.stack import Stack
from napari_scfnet.widgets.layers import LayerData, appearance, layer_data
from napari_scfnet.widgets.request import Request
from napari_scfnet.widgets.view import View

PREVIEW_PIXELS = 1.25e6
COMPARED_PIXELS = 3e5
LAYER_BYTES = 2**28  # a larger result goes to a file, and gets a pyramid
LAYER_SIDE = 8192


@dataclass(frozen=True)
class Outcome:
    """A layer to add, and what to tell the user about it."""

    layer: LayerData
    news: str


class Studio:
    """Keeps the latest scene, sample and survey, so that panning repeats none of them."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}

    def prepare(self, request: Request, progress: Progress) -> tuple[Scene, Survey]:
        """The scene, and the survey that `fuse` would make: of the sources that have weight."""
        settings = request.settings
        model, key = (
            model_for(settings.method, settings.model),
            (request.version, settings.arrangement()),
        )
        scene = self._latest(
            "scene",
            key,
            lambda: arrange(request.stacks, progress=progress, **settings.arrangement()),
        )
        sample = self._latest("sample", key, lambda: take_sample(scene, progress))
        kept = [i for i, weight in enumerate(settings.weights or [1] * len(sample)) if weight] or [
            0
        ]

        def measure() -> Survey:
            ranges = settings.ranges and [settings.ranges[i] for i in kept]
            return judge(
                [sample[i] for i in kept],
                scene.only(kept),
                ranges,
                model,
                settings.device,
                progress,
            )

        return scene, self._latest(
            "survey", (key, kept, settings.ranges, model and model.hash), measure
        )

    def preview(self, request: Request, view: View, progress: Progress) -> Outcome:
        settings, (scene, survey) = request.settings, self.prepare(request, progress)
        small, region, step = zoom_out(
            scene, view.plane(scene.grid) | view.area(scene.grid), PREVIEW_PIXELS
        )
        looks = {
            key: getattr(settings, key)
            for key in ("method", "weights", "color", "colors", "dtype", "device")
        }
        model = model_for(settings.method, settings.model)
        fused = fuse_scene(small, lambda *_: survey, model=model, **looks).select(**region)
        by = settings.model if model else settings.method
        how = f"by {by} on {devices.resolve(settings.device)}"
        has_pyramids = all(source.stack.levels for source in scene.sources)
        news = f"Preview at full detail, {how}."
        if step > 1:
            coarse = "pyramid level" if has_pyramids else "subsample"
            news = f"Preview from a {coarse} (1:{step}), {how}. Zoom in for the final result."
        return Outcome((fused.load(progress), appearance(fused), "image"), news + _alignment(fused))

    def shifts(self, request: Request, progress: Progress) -> dict[str, float]:
        return clear_shifts(arrange(request.stacks, **request.settings.arrangement()), progress)

    def compare(self, request: Request, view: View, progress: Progress) -> Comparison:
        settings, (scene, survey) = request.settings, self.prepare(request, progress)
        weights = settings.weights or [1] * len(scene.sources)
        scene, weights = (
            scene.only([i for i, w in enumerate(weights) if w]),
            [w for w in weights if w],
        )
        small, region, _ = zoom_out(
            scene, view.plane(scene.grid) | view.area(scene.grid), COMPARED_PIXELS
        )
        planes = read_plane(small, survey.tones, small.box(region))
        stacks = [
            Stack(plane, name=scene.names[index])
            for plane, index in zip(planes, scene.order, strict=True)
        ]
        weights = [weights[index] for index in scene.order]
        return compare(
            stacks,
            ranges=(0, 1),
            weights=weights,
            model=settings.model,
            device=settings.device,
            progress=progress,
        )

    def run(
        self, request: Request, path: Path | None, overwrite: bool, progress: Progress
    ) -> Outcome:
        if path:
            check_output(
                path,
                tuple(f for s in request.stacks for f in s.files),
                overwrite=overwrite,
                format=None,
            )
        fused = fuse(
            request.stacks,
            region=request.region(),
            progress=progress,
            **request.settings.keywords(),
        )
        if path is None and fused.nbytes <= LAYER_BYTES and max(fused.shape[-3:]) <= LAYER_SIDE:
            fused = replace(fused, array=fused.load(progress, "Fusing"))
            return Outcome(
                (
                    fused.array.array,
                    appearance(fused) | {"metadata": {"record": fused.record}},
                    "image",
                ),
                "Done." + _alignment(fused),
            )
        path = path or _spare_path(fused)
        write(fused, path, overwrite=overwrite, progress=progress)
        return Outcome(
            layer_data(read(path), str(path))[0],
            f"Done. The result is in {path}." + _alignment(fused),
        )

    def _latest(self, what: str, key: object, make: Callable[[], Any]) -> Any:
        kept = self._kept.get(what)
        if kept is None or kept[0] != key:
            kept = self._kept[what] = key, make()
        return kept[1]


def _alignment(fused: Stack) -> str:
    return "".join(f" {sentence}" for sentence in moves(fused.record))


def _spare_path(fused: Stack) -> Path:
    """A free name that is the same for the same job, so that a cancelled one goes on."""
    tag = hashlib.sha256(repr((fused.array.identity, fused.record)).encode()).hexdigest()[:8]
    paths = (
        user_folder("results") / f"fused-{tag}-{number}.ome.zarr" for number in itertools.count(1)
    )
    return next(path for path in paths if not path.exists())
