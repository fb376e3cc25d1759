"""The pictures that can be compared: those of `fuse`, and the blends."""

from dataclasses import replace
from functools import partial

from napari_scfnet.core.progress import Progress, quiet
from napari_scfnet.fusion.plan import Plan, PlanCache, make_plan
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.settings import METHODS, Settings
from napari_scfnet.quality.blends import additive_blend, fair_blend
from napari_scfnet.quality.view import Show, View

COMPARED = (METHODS[0], "blend", *METHODS[1:])


class Methods:
    """Each method's plan of one whole image, made when it is first needed."""

    def __init__(
        self,
        inputs: Scene,
        settings: Settings,
        cache: PlanCache | None = None,
        progress: Progress = quiet,
    ) -> None:
        self._inputs = inputs
        self._settings = settings.changed(dtype="float32")
        self._cache = cache or PlanCache()
        self._progress = progress
        self._plans: dict[Settings, Plan] = {}

    def plain_plan(self, scene: Scene | None = None) -> Plan:
        """The plan that views are taken from. `scene` is its own, zoomed out."""
        plan = self._plan(method="max", color=False)
        return replace(plan, scene=scene or plan.scene)

    def show(self, method: str, view: View, *, color: bool) -> Show:
        """`method` is one of `COMPARED`, or "additive" for layers as napari adds them."""
        if method == "additive":
            return partial(additive_blend, view, self._plan(method="max", color=color))
        if method == "blend":  # only a model that knows kinds has backgrounds measured for it
            plan = self._plan(method="scfnet", model="general", color=color)
            return partial(fair_blend, view, plan)
        return partial(view.fused, self._plan(method=method, color=color))

    def _plan(self, **changes: object) -> Plan:
        settings = self._settings.changed(**changes)
        if settings not in self._plans:
            self._plans[settings] = make_plan(
                self._inputs, settings, cache=self._cache, progress=self._progress
            )
        return self._plans[settings]
