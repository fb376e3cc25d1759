"""Make the pictures in docs/images from the bundled samples. It needs a display, such as Xvfb."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import napari
from qtpy.QtWidgets import QApplication

from napari_scfnet.cli.demo import demo
from napari_scfnet.core.progress import quiet

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def wait(condition: Callable[[], bool]) -> None:
    while not condition():
        QApplication.processEvents()
        time.sleep(0.01)
    for _ in range(30):
        QApplication.processEvents()
        time.sleep(0.02)


def opened(widget_name: str) -> tuple[napari.Viewer, Any]:
    viewer = napari.Viewer()
    viewer.window.resize(1300, 800)
    viewer.open_sample("napari-scfnet", "cells")
    _, widget = viewer.window.add_plugin_dock_widget("napari-scfnet", widget_name)
    wait(lambda: True)
    viewer.reset_view()
    return viewer, widget


def main(scratch: Path) -> None:
    IMAGES.mkdir(exist_ok=True)
    (IMAGES / "side-by-side.png").write_bytes(demo(scratch, quiet)[1].read_bytes())

    viewer, widget = opened("Fuse")
    wait(lambda: widget.preview.is_settled)
    viewer.window.screenshot(IMAGES / "fuse.png", flash=False)
    widget.compare()
    wait(lambda: widget.run_button.enabled)
    widget.comparison.grab().save(str(IMAGES / "compare.png"))
    viewer.close()

    viewer, widget = opened("Train")
    widget.form.question.choose("objects")
    widget.form.marking.objects.layers.value = viewer.layers["True cells"]
    widget.form["minutes"].value = 0.5
    widget.train()
    wait(lambda: widget.train_button.enabled and widget.pictures.is_settled)
    viewer.window.screenshot(IMAGES / "train.png", flash=False)
    widget.uses.find()
    wait(lambda: widget.train_button.enabled)
    viewer.reset_view()
    wait(lambda: widget.pictures.is_settled)
    viewer.window.screenshot(IMAGES / "objects.png", flash=False)
    viewer.close()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("platformdirs.user_data_path", return_value=Path(folder)),
    ):
        main(Path(folder))
