"""The viewer's OpenGL canvas. This is the only place that uses a private name of napari's."""

from typing import Any


def canvas_widget(viewer: Any) -> Any:
    """The Qt widget that the layers are drawn in; None if this napari keeps it elsewhere."""
    try:
        return viewer.window._qt_viewer.canvas.native
    except AttributeError:
        return None


def make_canvas_current(viewer: Any) -> None:
    """On removing a layer, napari sends its pending OpenGL commands to the current context.

    After a widget was repainted that is the window's, and the canvas then crashes.
    """
    canvas = canvas_widget(viewer)
    if canvas is not None:
        canvas.makeCurrent()
