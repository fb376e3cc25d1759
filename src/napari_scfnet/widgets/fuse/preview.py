"""The live preview: a layer that follows the view and the controls."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from magicgui.widgets import CheckBox, Container

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.settings import Stage
from napari_scfnet.widgets.controls import TextLine
from napari_scfnet.widgets.fuse.form import FuseForm
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.fuse.shift_advice import ShiftAdvice
from napari_scfnet.widgets.layers.preview_layer import PreviewLayer
from napari_scfnet.widgets.layers.view import current_view, shows_planes
from napari_scfnet.widgets.layout import NO_MARGINS, side_by_side
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.row import Row
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.view_watch import ViewWatch

if TYPE_CHECKING:
    from napari_scfnet.widgets.fuse.worker import FuseWorker, Outcome


class Preview(Container):
    def __init__(
        self,
        panel: Panel,
        source_list: SourceList,
        form: FuseForm,
        request: Callable[[], FuseRequest],
    ) -> None:
        self.live = CheckBox(
            value=True,
            text="Live preview",
            tooltip="Fuse the current view as you pan, zoom and move the sliders.",
        )
        self.news = TextLine(tooltip="What the preview shows, and the model and the device in use.")
        self.advice = ShiftAdvice(panel, form, self._find_shifts)
        switches = side_by_side(form["color"], self.live)
        super().__init__(widgets=[switches, self.news, self.advice], labels=False)
        self.margins = NO_MARGINS
        self.worker: Callable[[], FuseWorker] = cache(new_worker)
        self.layer = PreviewLayer(panel, "Fused preview")
        self._viewer = panel.viewer
        self._sources = source_list.model
        self._request = request
        self._runner = panel.new_runner(on_error=self._fail)
        self._shown: object = None  # all that the latest task depends on
        self._surveyed: object = None  # and all that the latest kinds depend on
        self._is_wanted = True  # as the user last set `live`
        self._watch = ViewWatch(panel, self._refresh, form.edited, self.live.changed)
        panel.listen(self._sources.ticks_changed, self._resume)
        self.layer.deleted.connect(self.pause)
        self.live.native.clicked.connect(self._on_live_clicked)
        self._watch.schedule()

    @property
    def is_settled(self) -> bool:
        return not (self._watch.is_waiting or self._runner.is_busy)

    def pause(self) -> None:
        """Switch the preview off until other sources are ticked."""
        self.live.value = False

    def _on_live_clicked(self, is_on: bool) -> None:
        self._is_wanted = is_on

    def _resume(self) -> None:
        self.live.value = self._is_wanted

    def _refresh(self) -> None:
        if not self.live.value:
            self._clear("")
            return
        try:
            request = self._request()
            axes = self._sources.axes()
        except ValueError as error:
            self._clear(str(error))
            return
        if _survey_key(request) != self._surveyed:
            self._find_kinds(request)
            return
        if not shows_planes(self._viewer, axes):
            self._clear("The preview needs the 2-D view of Y and X. Run works in any view.")
            return
        view = current_view(self._viewer, axes)
        wanted = (request.version, request.settings, view)
        if wanted == self._shown:
            return
        self._shown = wanted
        self._runner.start(
            lambda task: self.worker().preview(request, view, task.progress),
            partial(self._show, request),
        )

    def _find_kinds(self, request: FuseRequest) -> None:
        """They come before the picture, since a stain switches the colour on."""
        key = _survey_key(request)
        if key == self._shown:  # under way
            return
        self._shown = key
        self._runner.start(
            lambda task: self.worker().kinds(request, task.progress),
            partial(self._take_kinds, key, self._sources.ticked),
        )

    def _take_kinds(self, key: object, rows: list[Row], kinds: list[Kind | None]) -> None:
        self._surveyed = key
        self._sources.take_kinds(dict(zip(rows, kinds, strict=True)))
        self._watch.cancel()
        self._refresh()

    def _find_shifts(self, request: FuseRequest, progress: Progress) -> dict[str, float]:
        return self.worker().shifts(request, progress)

    def _show(self, request: FuseRequest, outcome: "Outcome") -> None:
        data, keywords, _ = outcome.layer
        self.layer.show(data, keywords)
        self.news.show_text(outcome.news)
        self.advice.check(request)

    def _clear(self, news: str) -> None:
        self._runner.drop()
        self._shown = None
        self._sources.forget_old_kinds()
        self.advice.withdraw()
        self.layer.remove()
        self.news.show_text(news)

    def _fail(self, message: str) -> None:
        self._shown = None
        self._sources.forget_old_kinds()
        self.layer.remove()
        self.news.show_error(message)


def _survey_key(request: FuseRequest) -> object:
    """All that the kinds depend on, and the rest of what can make a survey fail."""
    settings = request.settings
    surveyed = settings.up_to(Stage.SURVEY)
    is_used = [weight > 0 for weight in settings.weights or [1] * len(request.stacks)]
    return request.version, surveyed, is_used, settings.method, settings.model, settings.device


def new_worker() -> "FuseWorker":
    """Called in a worker thread, so that loading torch does not hold up the window."""
    from napari_scfnet.widgets.fuse.worker import FuseWorker

    return FuseWorker()
