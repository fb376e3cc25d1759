"""The live preview: a layer that follows the view, and advice on the base and on shifts."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from magicgui.widgets import CheckBox, Container
from qtpy.QtCore import QTimer

from napari_scfnet.widgets import parts
from napari_scfnet.widgets.fuse.form import FuseForm
from napari_scfnet.widgets.fuse.request import Request
from napari_scfnet.widgets.layers.results import PreviewLayer
from napari_scfnet.widgets.layers.view import current_view, shows_planes
from napari_scfnet.widgets.sources.source_list import SourceList

if TYPE_CHECKING:
    from napari_scfnet.widgets.fuse.worker import Outcome, Studio

REST_MS = 60  # how long the view must rest


class Preview(Container):
    def __init__(
        self,
        panel: parts.Panel,
        sources: SourceList,
        form: FuseForm,
        request: Callable[[], Request],
    ) -> None:
        self.live = CheckBox(
            value=True,
            text="Live preview",
            tooltip="Fuse the current view as you pan, zoom and move the sliders.",
        )
        self.news = parts.text(
            tooltip="What the preview shows, and the model and the device in use."
        )
        self.advice = parts.text()
        self.correct = parts.button(
            "Correct the shift",
            "Register the sources to the base.",
            lambda: setattr(form.align, "value", "shift"),
        )
        self._offer = parts.group(self.advice, self.correct)
        super().__init__(
            widgets=[parts.group(form.color, self.live, across=True), self.news, self._offer],
            labels=False,
        )
        self.margins, self._offer.visible = (0, 0, 0, 0), False
        self._viewer, self._sources, self._request = panel.viewer, sources, request
        self.studio: Callable[[], Studio] = cache(_new_studio)
        self.layer = PreviewLayer(
            panel, "Fused preview", lambda: setattr(self.live, "value", False)
        )
        self._lane, self._checks = panel.lane(self._fail), panel.lane(lambda message: None)
        self._shown: object = None
        self._checked: object = None
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(REST_MS)
        camera, dims = self._viewer.scene.camera.events, self._viewer.dims.events
        for event in (
            camera.center,
            camera.zoom,
            dims.point,
            dims.ndisplay,
            dims.order,
            self._viewer.canvas.events.size,
        ):
            panel.listen(event, self._schedule)
        for signal in (form.edited, self.live.changed):
            panel.listen(signal, self._schedule)
        panel.listen(self._timer.timeout, self._refresh)
        panel.listen(sources.chosen, self._on_sources)
        self.live.native.clicked.connect(lambda is_on: setattr(self, "_is_wanted", is_on))
        self._is_wanted = True
        self._schedule()

    @property
    def is_settled(self) -> bool:
        return not (self._timer.isActive() or self._lane.is_busy or self._sources.is_guessing)

    def _on_sources(self) -> None:
        """A finished run switches the preview off, but only for the sources that it fused."""
        self.live.value = self._is_wanted

    def _schedule(self, *_: object) -> None:
        self._timer.start()

    def _refresh(self) -> None:
        if not self.live.value:
            return self._clear("")
        if self._sources.is_guessing:
            return None
        try:
            request, axes = self._request(), self._sources.axes()
        except ValueError as error:
            return self._clear(str(error))
        if not shows_planes(self._viewer, axes):
            return self._clear("The preview needs the 2-D view of Y and X. Run works in any view.")
        view = current_view(self._viewer, axes)
        if (wanted := (request.version, request.settings, view)) != self._shown:
            self._shown = wanted
            self._lane.start(
                lambda job: self.studio().preview(request, view, job.progress),
                lambda done: self._show(done, request),
            )
        return None

    def _show(self, outcome: "Outcome", request: Request) -> None:
        self.layer.show(*outcome.layer[:2])
        self._tell(outcome.news)
        if (checked := (request.version, request.settings.arrangement())) != self._checked:
            self._checked = checked
            self._checks.drop()
            self._advise({})
            if not (request.settings.align or request.settings.drift):
                self._checks.start(
                    lambda job: self.studio().shifts(request, job.progress), self._advise
                )

    def _advise(self, shifts: dict[str, float]) -> None:
        self.advice.value = " ".join(
            f"{name} lies {length:.1f} px off the base." for name, length in shifts.items()
        )
        self._offer.visible = bool(shifts)

    def _clear(self, news: str) -> None:
        self._lane.drop()
        self._checks.drop()
        self._advise({})
        self._shown = self._checked = None
        self.layer.remove()
        self._tell(news)

    def _fail(self, message: str) -> None:
        self.layer.remove()
        self._tell(message, f"color: {parts.ERROR_COLOR}")

    def _tell(self, news: str, style: str = "") -> None:
        self.news.native.setStyleSheet(style)
        self.news.value = news


def _new_studio() -> "Studio":
    """Called in a worker, so that loading torch does not hold up the window."""
    from napari_scfnet.widgets.fuse.worker import Studio

    return Studio()
