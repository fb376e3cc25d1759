"""How quickly the Fuse widget answers on a lazy 50,000×50,000 pair. It needs a display.

    xvfb-run -a -s "-screen 0 1900x1100x24" python benchmarks/viewer.py

The pause is the longest that the event loop went without turning. napari's own share of it is
measured by panning with the preview off.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from common import Tiled, field, table
from qtpy.QtWidgets import QApplication

from napari_scfnet import Stack
from napari_scfnet.widgets.fuse.widget import FuseWidget
from napari_scfnet.widgets.layers.conversion import layer_data

SIDE = 50_000


def until(condition: Callable[[], bool]) -> tuple[float, float]:
    """Turn the event loop; give the seconds that it took, and its longest pause."""
    start = last = time.perf_counter()
    longest = 0
    while not condition():
        QApplication.processEvents()
        time.sleep(0.002)
        longest = max(longest, time.perf_counter() - last)
        last = time.perf_counter()
    return last - start, longest


def rest(seconds: float) -> tuple[float, float]:
    end = time.perf_counter() + seconds
    return until(lambda: time.perf_counter() > end)


def main(folder: Path) -> None:
    viewer = napari.Viewer()
    for source in field():
        stack = Stack(Tiled(source, SIDE))
        levels = tuple(
            stack.level(Tiled(source, SIDE >> k), dict.fromkeys("YX", 2**k)) for k in range(1, 7)
        )
        data, keywords, _ = layer_data(Stack(stack.array, levels=levels))[0]
        viewer.add_image(data, **keywords)
    opening = time.perf_counter()
    widget = viewer.window.add_plugin_dock_widget("napari-scfnet", "Fuse")[1]
    _, pause = until(lambda: "Fused preview" in viewer.layers)
    first = time.perf_counter() - opening
    rows = [["First picture after opening the widget", first, first, pause]]
    for _ in range(3):
        rest(0.3)
        height, width = viewer.canvas.size
        *_, old_width, old_height = viewer.window.geometry()
        viewer.window.resize(old_width + 1000 - width, old_height + 800 - height)
    rest(3)
    print("Canvas:", viewer.canvas.size)
    camera = viewer.scene.camera
    rng = np.random.default_rng(0)

    def pan(zoom: float, wait: Callable[[], tuple[float, float]]) -> tuple[float, float]:
        camera.zoom = zoom
        camera.center = (0, *rng.uniform(20_000, 30_000, 2))
        QApplication.processEvents()  # napari draws the sources; the view is now at rest
        return wait()

    for name, zoom in (("Preview at full detail", 1), ("Preview zoomed out", 0.03)):
        found = np.array(
            [pan(zoom, lambda: until(lambda: widget.preview.is_settled)) for _ in range(9)]
        )
        rows.append([name, np.median(found[:, 0]), *found.max(0)])
    widget.preview.live.value = False
    rest(0.3)
    rows.append(["napari alone, redrawing", "", "", max(redraw(viewer) for _ in range(5))])
    widget.to_file.value = True
    widget.path.value = folder / "out.zarr"
    for phase, align in (("Aligning", "affine"), ("Surveying", None), ("Fusing", None)):
        widget.form["align"].value = align
        viewer.layers[0].name = phase.lower()  # a new name makes the widget forget its survey
        widget.run()
        _, pause = until(lambda p=phase: says(widget, p) or says(widget, "Fusing"))
        was_reached = says(widget, phase)  # a short phase may pass unseen
        pause = max(pause, rest(3)[1]) if phase == "Fusing" else pause
        widget.cancel()
        waited, last_pause = until(lambda: widget.run_button.enabled)
        if was_reached:
            rows.append([f"Cancel while {phase.lower()}", waited, waited, max(pause, last_pause)])
    table(["Action", "Median s", "Longest s", "Longest pause, s"], rows)
    viewer.close()


def says(widget: FuseWidget, phase: str) -> bool:
    return phase in widget.status.line.value


def redraw(viewer: napari.Viewer) -> float:
    viewer.layers[0].opacity = 1.99 - viewer.layers[0].opacity
    return rest(0.3)[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
