"""What the Fuse widget does in its workers. Nothing here touches a layer or a widget."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import digest
from napari_scfnet.formats.reading import read
from napari_scfnet.formats.writing import check_output, write
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.advice import clear_shifts
from napari_scfnet.fusion.brightness import read_plane
from napari_scfnet.fusion.fusing import fuse, fuse_scene, model_for
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.fusion.record import moves
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.sources import weighted
from napari_scfnet.fusion.survey.surveying import Survey, each_range, measure, take_sample
from napari_scfnet.network.catalog import user_folder
from napari_scfnet.quality.comparison import Comparison, compare
from napari_scfnet.widgets.fuse.request import Request
from napari_scfnet.widgets.layers.conversion import RECORD, LayerData, appearance, layer_data
from napari_scfnet.widgets.layers.view import WorldRegion

PREVIEW_PIXELS = 1.25e6
COMPARED_PIXELS = 3e5
LAYER_BYTES = 2**28  # a larger result goes to a file, and gets a pyramid
LAYER_SIDE = 8192
LOOKS = ("method", "weights", "color", "colors", "dtype", "device")

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Outcome:
    """A layer to add, and what to tell the user about it."""

    layer: LayerData
    news: str


class Studio:
    """Keeps the latest scene, sample and survey, so that panning repeats none of them."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}

    def scene(self, request: Request, progress: Progress) -> Scene:
        arrangement = request.settings.arrangement()
        make = partial(arrange, request.stacks, progress=progress, **arrangement)
        return self._latest("scene", (request.version, arrangement), make)

    def survey(self, request: Request, scene: Scene, kept: list[int], progress: Progress) -> Survey:
        """The survey that `fuse` would make of these sources."""
        settings = request.settings
        model = model_for(settings.method, settings.model)
        key = request.version, settings.arrangement()
        sample = self._latest("sample", key, partial(take_sample, scene, progress))
        ranges = each_range(settings.ranges, len(sample))
        sample, ranges = [sample[i] for i in kept], [ranges[i] for i in kept]
        make = partial(measure, sample, scene.only(kept), ranges, model, settings.device, progress)
        return self._latest("survey", (key, kept, ranges, model and model.hash), make)

    def preview(self, request: Request, view: WorldRegion, progress: Progress) -> Outcome:
        settings, scene = request.settings, self.scene(request, progress)
        small, region, step = zoom_out(scene, view.region(scene.grid), PREVIEW_PIXELS)
        looks = {key: getattr(settings, key) for key in LOOKS}
        model = model_for(settings.method, settings.model)
        surveyed = partial(self.survey, request, scene, progress=progress)
        fused = fuse_scene(small, surveyed, model=model, **looks).select(**region)
        by = f"the model {settings.model}" if model else f"the rule {settings.method}"
        how = f"with {by} on {devices.resolve(settings.device)}"
        has_pyramids = all(source.stack.levels for source in scene.sources)
        news = f"Preview at full detail, {how}."
        if step > 1:
            coarse = "pyramid level" if has_pyramids else "subsample"
            news = f"Preview from a {coarse} (1:{step}), {how}. Zoom in for the final result."
        return Outcome((fused.load(progress), appearance(fused), "image"), news + _alignment(fused))

    def shifts(self, request: Request, progress: Progress) -> dict[str, float]:
        return clear_shifts(self.scene(request, progress), progress)

    def compare(self, request: Request, view: WorldRegion, progress: Progress) -> Comparison:
        """The view as the preview has it, with the ranges of the whole image."""
        settings, scene = request.settings, self.scene(request, progress)
        weights = weighted(settings.weights, len(scene.sources))
        tones = self.survey(request, scene, list(weights), progress).tones
        scene = scene.only(list(weights))
        small, region, _ = zoom_out(scene, view.region(scene.grid), COMPARED_PIXELS)
        planes = zip(read_plane(small, tones, small.box(region)), scene.order, strict=True)
        return compare(
            [Stack(plane, name=scene.names[index]) for plane, index in planes],
            ranges=(0, 1),
            weights=[list(weights.values())[index] for index in scene.order],
            model=settings.model,
            device=settings.device,
            progress=progress,
        )

    def run(
        self, request: Request, path: Path | None, overwrite: bool, progress: Progress
    ) -> Outcome:
        if path:
            check_output(path, request.stacks, overwrite=overwrite)
        keywords = request.settings.keywords()
        fused = fuse(request.stacks, region=request.region(), progress=progress, **keywords)
        if path is None and fused.nbytes <= LAYER_BYTES and max(fused.shape[-3:]) <= LAYER_SIDE:
            looks = appearance(fused) | {"metadata": {RECORD: fused.record}}
            layer, news = (fused.load(progress, Phase.FUSING), looks, "image"), "Done."
        else:
            path = path or _spare_path(fused)
            write(fused, path, overwrite=overwrite, progress=progress)
            layer, news = layer_data(read(path), str(path))[0], f"Done. The result is in {path}."
        return Outcome(layer, news + _alignment(fused))

    def _latest(self, what: str, key: object, make: Callable[[], Kept]) -> Kept:
        kept = self._kept.get(what)
        if kept is None or kept[0] != key:
            kept = self._kept[what] = key, make()
        return cast(Kept, kept[1])


def _alignment(fused: Stack) -> str:
    return "".join(f" {sentence}" for sentence in moves(fused.record))


def _spare_path(fused: Stack) -> Path:
    """A free name that is the same for the same job, so that a cancelled one goes on."""
    folder, tag = user_folder("results"), digest(fused.array.identity, fused.record)[:8]
    paths = (folder / f"fused-{tag}-{number}.ome.zarr" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
