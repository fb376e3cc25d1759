"""A finished result as a layer."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from napari_scfnet.widgets.layers.conversion import KEY, RESULT

CHANNEL_AXIS = {"scale": 1, "translate": 0, "units": "pixel", "axis_labels": "C"}


@dataclass(frozen=True)
class ChannelSlider:
    """A source's channel axis that lies between its other axes, as in ZCYX."""

    axes_after: int
    length: int


def add_result(
    viewer: Any, data: Any, keywords: dict[str, Any], slider: ChannelSlider | None
) -> None:
    _remove_layers_of_same_file(viewer, keywords)
    metadata = keywords["metadata"] | {RESULT: "final"}
    data, keywords = along_slider(data, keywords | {"metadata": metadata}, slider)
    viewer.add_image(data, **keywords)


def along_slider(
    data: Any, keywords: dict[str, Any], slider: ChannelSlider | None
) -> tuple[Any, dict[str, Any]]:
    """A layer's data repeated along `slider`, so that its own axes meet those of the source."""
    axis_count = len(keywords["scale"])
    if slider is None or axis_count <= slider.axes_after:
        return data, keywords
    axis = axis_count - slider.axes_after
    return _repeated(data, axis, slider.length), _with_channel_axis(keywords, axis)


def _remove_layers_of_same_file(viewer: Any, keywords: dict[str, Any]) -> None:
    """A layer of the file that was just replaced would show the new pixels too."""
    origin = keywords["metadata"].get(KEY)
    if origin is None:
        return
    for layer in list(viewer.layers):
        path = getattr(layer.metadata.get(KEY), "path", None)
        if path == origin.path:
            viewer.layers.remove(layer)


def _repeated(data: Any, axis: int, length: int) -> Any:
    """An array, or each level of a pyramid, with a new axis that costs no memory."""
    if isinstance(data, list):
        return [_repeated(level, axis, length) for level in data]
    module: Any = np if isinstance(data, np.ndarray) else da
    shape = _inserted(data.shape, axis, length)
    return module.broadcast_to(module.expand_dims(data, axis), shape)


def _with_channel_axis(keywords: dict[str, Any], axis: int) -> dict[str, Any]:
    keywords = dict(keywords)
    for key, value in CHANNEL_AXIS.items():
        if key in keywords:
            keywords[key] = _inserted(keywords[key], axis, value)
    if "affine" in keywords:
        affine = np.insert(keywords["affine"], axis, 0, axis=0)
        affine = np.insert(affine, axis, 0, axis=1)
        affine[axis, axis] = 1
        keywords["affine"] = affine
    return keywords


def _inserted(values: tuple[Any, ...], index: int, value: Any) -> tuple[Any, ...]:
    return (*values[:index], value, *values[index:])
