"""Layers that the widgets add: one that is updated in place, and results that stay."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Image

from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers.conversion import RESULT

PLACEMENT = ("scale", "translate", "affine", "units")


class PreviewLayer:
    """Appears with the first picture. If the user deletes it, `on_deleted` is called."""

    def __init__(self, panel: parts.Panel, name: str, on_deleted: Callable[[], None]) -> None:
        self._viewer, self._name, self._on_deleted = panel.viewer, name, on_deleted
        self.layer: Any = None
        panel.listen(self._viewer.layers.events.removed, self._on_removed)
        panel.closed.connect(self.remove)

    def show(self, data: np.ndarray, keywords: dict[str, Any]) -> None:
        layers = self._viewer.layers
        kind = keywords["rgb"], data.dtype
        if self.layer is not None and (self.layer.rgb, self.layer.data.dtype) != kind:
            self.remove()
        selected, is_new = set(layers.selection), self.layer is None
        if is_new:
            self.layer = self._viewer.add_image(
                data, **keywords | {"name": self._name, "metadata": {RESULT: "preview"}}
            )
        else:
            placement: dict[str, Any] = {"translate": (0, 0), "affine": np.eye(3)} | keywords
            for key in PLACEMENT:
                old = getattr(self.layer, key)
                old = getattr(old, "affine_matrix", old)
                if key == "units" or not np.array_equal(old, placement[key]):
                    setattr(self.layer, key, placement[key])
            self.layer.data = data
        # It covers the sources, but not another widget's preview, or what the user draws.
        images = [i for i, layer in enumerate(layers) if isinstance(layer, Image)]
        top = max((i for i in images if layers[i].metadata.get(RESULT) != "preview"), default=-1)
        if is_new:
            top = max((i for i in images if layers[i] is not self.layer), default=-1)
        if is_new or layers.index(self.layer) < top:
            layers.move(layers.index(self.layer), top + 1)
        layers.selection = selected

    def remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _on_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self._on_deleted()


def add_result(
    viewer: Any, data: Any, keywords: dict[str, Any], channels: tuple[int, int] | None
) -> None:
    """The result ignores a source's channel slider; `channels` is as from `inner_channels`."""
    keywords = keywords | {"metadata": keywords["metadata"] | {RESULT: "final"}}
    if channels and (axis := len(keywords["scale"]) - channels[0]) > 0:
        count = channels[1]

        def spread(array: Any) -> Any:
            module = np if isinstance(array, np.ndarray) else da
            return module.broadcast_to(
                module.expand_dims(array, axis), (*array.shape[:axis], count, *array.shape[axis:])
            )

        data = [spread(level) for level in data] if isinstance(data, list) else spread(data)
        along = {"scale": 1, "translate": 0, "units": "pixel", "axis_labels": "C"}
        for key, value in along.items():
            if key in keywords:
                keywords[key] = (*keywords[key][:axis], value, *keywords[key][axis:])
        if "affine" in keywords:
            keywords["affine"] = np.insert(np.insert(keywords["affine"], axis, 0, 0), axis, 0, 1)
            keywords["affine"][axis, axis] = 1
    viewer.add_image(data, **keywords)
