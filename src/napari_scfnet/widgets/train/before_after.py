"""Two layers that follow the view: the picture by the starting model, and by the new one."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.controls import TextLine
from napari_scfnet.widgets.fuse.preview import new_worker
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layers.preview_layer import PreviewLayer
from napari_scfnet.widgets.layers.view import WorldRegion, current_view, shows_planes
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.tasks import BackgroundTask
from napari_scfnet.widgets.view_watch import ViewWatch

if TYPE_CHECKING:
    from napari_scfnet.widgets.fuse.worker import FuseWorker, Outcome

TIME_SHARE = 0.08  # of a run, at most, that goes into showing its newer weights
FAR = 1e12
EVERYWHERE = WorldRegion({}, {"Y": (-FAR, FAR), "X": (-FAR, FAR)}, {})


class ModelPicture:
    """A layer, the model that it shows, and a worker that keeps that model's survey."""

    def __init__(self, panel: Panel, name: str) -> None:
        self.layer = PreviewLayer(panel, name)
        self.worker: Callable[[], FuseWorker] = cache(new_worker)
        self.model: Any = None
        self.shown: object = None  # all that its picture depends on

    def clear(self) -> None:
        self.shown = None
        self.layer.remove()


class BeforeAfter:
    """They show the ticked sources or, for a folder, its first image."""

    def __init__(self, panel: Panel, sources: SourceModel) -> None:
        self.before = ModelPicture(panel, "Before training")
        self.after = ModelPicture(panel, "After training")
        self.news = TextLine()
        self._viewer = panel.viewer
        self._sources = sources
        self._pictures = (self.before, self.after)
        self._shared: dict[str, Any] = {}  # keywords of `fuse`
        self._from_folder: FuseRequest | None = None
        self._runs = 0
        self._next_update = 0.0
        self._runner = panel.new_runner(on_error=self._clear)
        self._watch = ViewWatch(panel, self._refresh, sources.edited)
        panel.listen(sources.ticks_changed, self._on_ticks)
        for picture in self._pictures:
            picture.layer.deleted.connect(self.end)
        self._say("")

    @property
    def is_settled(self) -> bool:
        return not (self._watch.is_waiting or self._runner.is_busy)

    def begin(self, keywords: dict[str, Any], from_folder: list[Stack] | None) -> None:
        """`keywords` are those of `train`."""
        self.end()
        self._clear("")
        self.before.model = "general" if keywords["start"] == "scratch" else keywords["start"]
        self._shared = {name: keywords[name] for name in ("align", "device")}
        self._runs += 1
        self._next_update = 0
        if from_folder:
            settings = Settings(base=keywords["base"], color=True, **self._shared)
            self._from_folder = FuseRequest(from_folder, settings, version=-self._runs)

    def offer(self, model: Any) -> None:
        """Show the latest weights of a run, unless that would slow it."""
        if self.is_settled and time.monotonic() >= self._next_update:
            self.show(model)

    def show(self, model: Any) -> None:
        if self.before.model is not None:
            self.after.model = model
            self._watch.schedule()

    def end(self) -> None:
        """Take both layers away until the next run."""
        self._from_folder = None
        for picture in self._pictures:
            picture.model = None
        self._runner.drop()
        self._watch.schedule()  # not at once, since napari may be about to delete them itself

    def _on_ticks(self) -> None:
        if self._from_folder:
            self.end()

    def _refresh(self) -> None:
        if self.after.model is None:
            self._clear("")
            return
        try:
            request = self._request()
        except ValueError:  # there are too few sources
            self._clear("")
            return
        axes = "YX" if self._from_folder else self._sources.axes()
        if not shows_planes(self._viewer, axes):
            self._clear("Before and after need the 2-D view of Y and X.")
            return
        is_unseen = self._from_folder and self.before.shown is None
        view = EVERYWHERE if is_unseen else current_view(self._viewer, axes)
        wanted = {}
        for picture in self._pictures:
            own = replace(request, settings=request.settings.changed(model=picture.model))
            if picture.shown != (own.version, own.settings, view):
                wanted[picture] = own
        if wanted:
            self._runner.start(partial(_draw, wanted, view), partial(self._take, wanted, view))
        else:
            self._runner.drop()

    def _request(self) -> FuseRequest:
        if self._from_folder:
            return self._from_folder
        keywords = self._sources.keywords() | self._shared
        del keywords["weights"]  # they are for the model to learn
        settings = Settings(color=True, colors=self._sources.colors(), **keywords)
        return FuseRequest(self._sources.stacks(), settings, self._sources.version)

    def _take(
        self,
        requests: dict[ModelPicture, FuseRequest],
        view: WorldRegion,
        drawn: tuple[list["Outcome"], float],
    ) -> None:
        outcomes, seconds = drawn
        self._next_update = time.monotonic() + seconds / TIME_SHARE
        for (picture, request), outcome in zip(requests.items(), outcomes, strict=True):
            picture.shown = (request.version, request.settings, view)
            data, keywords, _ = outcome.layer
            picture.layer.show(data, keywords)
        self._put_after_on_top()
        is_coarse = outcomes[-1].step > 1
        self._say("Zoom in to see before and after at full detail." if is_coarse else "")

    def _put_after_on_top(self) -> None:
        """Each layer rises above a newly opened image by itself, and may pass the other."""
        layers = self._viewer.layers
        before, after = (layers.index(picture.layer.layer) for picture in self._pictures)
        if after < before:
            layers.move(before, after)

    def _clear(self, news: str) -> None:
        self._runner.drop()
        for picture in self._pictures:
            picture.clear()
        self._say(news)

    def _say(self, news: str) -> None:
        self.news.show_text(news)
        self.news.visible = bool(news)


def _draw(
    requests: dict[ModelPicture, FuseRequest], view: WorldRegion, task: BackgroundTask
) -> tuple[list["Outcome"], float]:
    """The pictures, and the seconds that the last one took."""
    outcomes = []
    for picture, request in requests.items():
        started = time.monotonic()
        outcomes.append(picture.worker().preview(request, view, task.progress))
    return outcomes, time.monotonic() - started
