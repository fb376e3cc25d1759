"""Tells a preview when the view, or anything else that it shows, has come to rest."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QTimer

from napari_scfnet.widgets.panel import Panel

REST_MS = 60  # how long the view must rest


class ViewWatch:
    """Calls `on_rest` after the user has panned, zoomed or scrolled, and after `other_events`."""

    def __init__(self, panel: Panel, on_rest: Callable[[], None], *other_events: Any) -> None:
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(REST_MS)
        camera = panel.viewer.scene.camera
        dims = panel.viewer.dims
        for event in (
            camera.events.center,
            camera.events.zoom,
            dims.events.point,
            dims.events.ndisplay,
            dims.events.order,
            panel.viewer.canvas.events.size,
            *other_events,
        ):
            panel.listen(event, self.schedule)
        panel.listen(self._timer.timeout, on_rest)

    @property
    def is_waiting(self) -> bool:
        return self._timer.isActive()

    def schedule(self, *_: object) -> None:
        self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()
