"""An image layer that a widget updates in place."""

from typing import Any

import numpy as np
from napari.layers import Image
from psygnal import Signal

from napari_scfnet.widgets.layers.conversion import RESULT
from napari_scfnet.widgets.panel import Panel


class PreviewLayer:
    """Appears with the first picture, and goes when the widget is closed."""

    deleted = Signal()  # by the user

    def __init__(self, panel: Panel, name: str) -> None:
        self.layer: Any = None
        self._viewer = panel.viewer
        self._name = name
        panel.listen(self._viewer.layers.events.removed, self._on_removed)
        panel.closed.connect(self.remove)

    def show(self, data: np.ndarray, keywords: dict[str, Any]) -> None:
        """`keywords` are those of an image layer."""
        if self.layer is not None and not self._can_show(data, keywords):
            self.remove()
        selected = set(self._viewer.layers.selection)
        if self.layer is None:
            self._add(data, keywords)
        else:
            self._update(data, keywords)
        self._viewer.layers.selection = selected

    def remove(self) -> None:
        layer = self.layer
        self.layer = None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _can_show(self, data: np.ndarray, keywords: dict[str, Any]) -> bool:
        return bool(self.layer.rgb == keywords["rgb"] and self.layer.data.dtype == data.dtype)

    def _add(self, data: np.ndarray, keywords: dict[str, Any]) -> None:
        """It covers the other images, but not what the user draws."""
        layers = self._viewer.layers
        keywords = keywords | {"name": self._name, "metadata": {RESULT: "preview"}}
        top = max(self._image_indices(), default=-1)
        self.layer = self._viewer.add_image(data, **keywords)
        layers.move(layers.index(self.layer), top + 1)

    def _update(self, data: np.ndarray, keywords: dict[str, Any]) -> None:
        """It comes to cover newer sources, but not another widget's preview."""
        self._place(keywords)
        self.layer.data = data
        layers = self._viewer.layers
        covered = [i for i in self._image_indices() if layers[i].metadata.get(RESULT) != "preview"]
        top = max(covered, default=-1)
        index = layers.index(self.layer)
        if index < top:
            layers.move(index, top + 1)

    def _place(self, keywords: dict[str, Any]) -> None:
        layer = self.layer
        translate = keywords.get("translate", (0, 0))
        affine = keywords.get("affine", np.eye(3))
        if not np.array_equal(layer.scale, keywords["scale"]):
            layer.scale = keywords["scale"]
        if not np.array_equal(layer.translate, translate):
            layer.translate = translate
        if not np.array_equal(layer.affine.affine_matrix, affine):
            layer.affine = affine
        layer.units = keywords["units"]

    def _image_indices(self) -> list[int]:
        return [i for i, layer in enumerate(self._viewer.layers) if isinstance(layer, Image)]

    def _on_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.deleted.emit()
