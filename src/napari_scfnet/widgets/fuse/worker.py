"""What the Fuse widget does in its workers. Nothing here touches a layer or a widget."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import digest
from napari_scfnet.formats.reading import read
from napari_scfnet.formats.writing import check_output, write
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.advice import clear_shifts
from napari_scfnet.fusion.plan import Plan, PlanCache, make_plan, make_scene
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.wording import describe_moves
from napari_scfnet.network.catalog import user_folder
from napari_scfnet.quality.comparison import Comparison, compare_methods
from napari_scfnet.quality.methods import Methods
from napari_scfnet.widgets.fuse.coarse import coarse_plan
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layers.conversion import RECORD, LayerData, appearance, layer_data
from napari_scfnet.widgets.layers.view import WorldRegion

PREVIEW_PIXELS = 1.25e6
COMPARED_PIXELS = 3e5
LAYER_BYTES = 2**28  # a larger result goes to a file, and gets a pyramid
LAYER_SIDE = 8192


@dataclass(frozen=True)
class Outcome:
    """A layer to add, and what to tell the user about it."""

    layer: LayerData
    news: str
    step: int = 1  # between the pixels that a preview shows


class FuseWorker:
    """The preview, Run and Compare share a `PlanCache`, so none repeats another's slow steps."""

    def __init__(self) -> None:
        self._cached: tuple[object, PlanCache] = (None, PlanCache())

    def preview(self, request: FuseRequest, view: WorldRegion, progress: Progress) -> Outcome:
        with collecting_notes() as notes:
            plan = self._plan(request, progress)
        scene, region, step = zoom_out(plan.scene, view.region(plan.scene.grid), PREVIEW_PIXELS)
        fused = fused_stack(coarse_plan(plan, scene), region)
        layer = (fused.load(progress), appearance(fused), "image")
        news = [_describe_preview(plan, step), *describe_moves(fused.record), *notes]
        return Outcome(layer, " ".join(news), step)

    def kinds(self, request: FuseRequest, progress: Progress) -> list[Kind | None]:
        """The kind in use for each source; None for one without weight."""
        with collecting_notes():  # the preview says them
            plan = self._plan(request, progress)
        names = plan.scene.names
        kinds = {name: tone.kind for name, tone in zip(names, plan.survey.tones, strict=True)}
        return [kinds.get(name) for name in plan.inputs.names]

    def shifts(self, request: FuseRequest, progress: Progress) -> dict[str, float]:
        cache = self._cache_for(request)
        scene = make_scene(request.stacks, request.settings, cache=cache, progress=progress)
        return clear_shifts(scene, progress)

    def compare(self, request: FuseRequest, view: WorldRegion, progress: Progress) -> Comparison:
        """The view as the preview has it, by each method's plan of the whole image."""
        plan = self._plan(request, progress)
        scene, region, _ = zoom_out(plan.scene, view.region(plan.scene.grid), COMPARED_PIXELS)
        methods = Methods(plan.inputs, plan.settings, self._cache_for(request), progress)
        return compare_methods(methods, scene=scene, region=region, progress=progress)

    def run(
        self, request: FuseRequest, path: Path | None, overwrite: bool, progress: Progress
    ) -> Outcome:
        if path:
            check_output(path, request.stacks, overwrite=overwrite)
        with collecting_notes() as notes:
            plan = self._plan(request, progress)
        fused = fused_stack(plan, request.region(plan.scene.grid))
        if path is None and _fits_in_a_layer(fused):
            looks = appearance(fused) | {"metadata": {RECORD: dict(fused.record)}}
            layer = (fused.load(progress, Phase.FUSING), looks, "image")
            done = "Done."
        else:
            path = path or _spare_path(fused)
            write(fused, path, overwrite=overwrite, progress=progress)
            layer = layer_data(read(path), str(path))[0]
            done = f"Done. The result is in {path}."
        return Outcome(layer, " ".join([done, *describe_moves(fused.record), *notes]))

    def _plan(self, request: FuseRequest, progress: Progress) -> Plan:
        cache = self._cache_for(request)
        return make_plan(request.stacks, request.settings, cache=cache, progress=progress)

    def _cache_for(self, request: FuseRequest) -> PlanCache:
        """A new cache once the sources' pixels, places or names have changed."""
        sources = (request.version, [(stack.name, stack.channels) for stack in request.stacks])
        cached_sources, cache = self._cached
        if sources != cached_sources:
            cache = PlanCache()
            self._cached = (sources, cache)
        return cache


def _describe_preview(plan: Plan, step: int) -> str:
    settings = plan.settings
    method = f"the model {settings.model}" if plan.model else f"the rule {settings.method}"
    how = f"with {method} on {devices.resolve(settings.device)}"
    if step == 1:
        return f"Preview at full detail, {how}."
    has_pyramids = all(source.stack.levels for source in plan.scene.sources)
    coarse = "pyramid level" if has_pyramids else "subsample"
    return f"Preview from a {coarse} (1:{step}), {how}. Zoom in for the final result."


def _fits_in_a_layer(fused: Stack) -> bool:
    return fused.nbytes <= LAYER_BYTES and max(fused.shape[-3:]) <= LAYER_SIDE


def _spare_path(fused: Stack) -> Path:
    """A free name that is the same for the same job, so that a cancelled one goes on."""
    folder = user_folder("results")
    tag = digest(fused.array.identity, fused.record)[:8]
    paths = (folder / f"fused-{tag}-{number}.ome.zarr" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
