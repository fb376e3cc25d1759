"""Stacks as napari layers, and layers as Stacks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_scfnet.core.axes import labelled_axes, letter_of
from napari_scfnet.core.contrast import contrast_limits
from napari_scfnet.core.stack import Stack, geometry
from napari_scfnet.core.units import UNITS, ratio, symbol
from napari_scfnet.fusion.sources import MAX_SOURCES, split
from napari_scfnet.widgets.layers.colormaps import colormap_for, usual_colormaps

if TYPE_CHECKING:
    from napari.layers import Image, Layer

KEY = "napari-scfnet"  # in a layer's metadata, like these two: its `Origin`
RESULT = "napari-scfnet result"  # "preview" or "final"
RECORD = "napari-scfnet record"  # of a result that is not in a file
VIEW_TILE = 1024

LayerData = tuple[Any, dict[str, Any], str]


@dataclass(frozen=True)
class Origin:
    """What a layer shows: `data`, from channel `index` of the `count` in an image of a file."""

    stack: Stack
    data: Any
    path: str | None
    image: int
    index: int
    count: int
    limits: tuple[float, float]  # the contrast limits that it started with
    colormap: str  # and the colormap

    def __deepcopy__(self, memo: object) -> Origin:
        return self  # napari copies the metadata of a duplicated layer


def layer_data(stack: Stack, path: str | None = None, image: int = 0) -> list[LayerData]:
    """One lazy layer for each channel."""
    channels = split(stack)
    colormaps = usual_colormaps(channels)
    layers = []
    for index, channel in enumerate(channels):
        levels = [replace(level, tile=VIEW_TILE).data for level in (channel, *channel.levels)]
        keywords = appearance(channel)
        limits = keywords["contrast_limits"]
        colormap = colormaps[index]
        origin = Origin(channel, levels[0], path, image, index, len(channels), limits, colormap)
        keywords |= {
            "colormap": colormap,
            "multiscale": len(levels) > 1,
            "blending": "additive" if index else "translucent",
            "metadata": {KEY: origin},
        }
        layers.append((levels if len(levels) > 1 else levels[0], keywords, "image"))
    return layers


def appearance(stack: Stack) -> dict[str, Any]:
    """The keywords of an image layer that looks like a one-channel Stack and lies where it does."""
    return {
        "name": stack.name,
        "rgb": "S" in stack.axes,
        "colormap": colormap_for(next(iter(stack.colors), None), stack.inverted),
        "contrast_limits": contrast_limits(stack),
        **placement(stack),
    }


def placement(stack: Stack) -> dict[str, Any]:
    """The keywords of any layer that lies where a one-channel Stack does."""
    axes = stack.axes.replace("S", "")
    matrix = shown_matrix(stack)
    steps = np.linalg.norm(matrix[:-1, :-1], axis=0)
    matrix[:-1, :-1] /= steps
    is_upright = np.allclose(matrix[:-1, :-1], np.eye(len(axes)))
    position = {"translate": tuple(matrix[:-1, -1])} if is_upright else {"affine": matrix}
    units = [shown_unit(stack, axis) for axis in axes]
    return {
        "axis_labels": tuple(axes),
        "units": tuple(UNITS[unit].name if unit else "pixel" for unit in units),
        "scale": tuple(steps),
        **position,
    }


def lie_alike(first: Stack, second: Stack) -> bool:
    """Whether layers of the two would meet pixel for pixel."""
    return first.sizes == second.sizes and np.allclose(shown_matrix(first), shown_matrix(second))


def shown_unit(stack: Stack, axis: str) -> str | None:
    return stack.units.get("T" if axis == "T" else "X")


def shown_matrix(stack: Stack) -> np.ndarray:
    """From the indices of a layer of this Stack to its world, homogeneous."""
    space = stack.affine()
    if abs(stack.orientation[0, 0]) < 0.7:  # napari cannot slice a sagittal volume where it lies
        space[:3] = np.linalg.solve(stack.orientation, space[:3])
    matrix = np.diag([stack.scale.get("T", 1), 1, 1, 1, 1.0])
    matrix[1:, 1:] = space
    matrix[0, -1] = stack.origin.get("T", 0)
    kept = [*(index for index, axis in enumerate("TZYX") if axis in stack.axes), 4]
    return matrix[np.ix_(kept, kept)]


def origin_of(layer: Layer) -> Origin | None:
    """Where the layer came from, unless its pixels or its place have since been changed."""
    origin = layer.metadata.get(KEY)
    if not isinstance(origin, Origin) or _levels(layer)[0] is not origin.data:
        return None
    axes = origin.stack.axes.replace("S", "")
    units = [shown_unit(origin.stack, axis) for axis in axes]
    if list(map(symbol, layer.units)) != units:
        return None
    is_in_place = np.allclose(_matrix(layer), shown_matrix(origin.stack), rtol=1e-9, atol=1e-12)
    return origin if is_in_place else None


def axes_of(layer: Layer, channel_axis: int | None = None) -> str:
    """A letter for each of the layer's axes: by its labels, else by position."""
    if channel_axis is None and (labelled := labelled_axes(layer.axis_labels)):
        return labelled
    if channel_axis is None and layer.ndim == 5:
        channel_axis = 1
    if layer.ndim - (channel_axis is not None) not in (2, 3, 4):
        raise ValueError(
            f"{layer.name} has {layer.ndim} axes. Fusion takes time, channels, Z, Y and X at most."
        )
    if channel_axis is None:
        return "TZYX"[-layer.ndim :]
    rest = "TZYX"[1 - layer.ndim :]
    return rest[:channel_axis] + "C" + rest[channel_axis:]


def guess_channel_axis(layer: Image) -> int | None:
    """For a layer that stands alone: its shortest axis, if that could hold channels."""
    if layer.ndim < 3 or layer.rgb or "C" in map(letter_of, layer.axis_labels):
        return None
    sides = zip(_levels(layer)[0].shape, layer.axis_labels, strict=True)
    unnamed = {axis: n for axis, (n, label) in enumerate(sides) if not letter_of(label)}
    lengths = {axis: n for axis, n in unnamed.items() if 1 < n <= MAX_SOURCES}
    return min(lengths, key=lengths.__getitem__, default=None)


def stack_of(layer: Any, channel_axis: int | None = None) -> Stack:
    """The layer's pixels and geometry, with its pyramid; it holds no reference to the layer."""
    if channel_axis is None and (origin := origin_of(layer)):
        stack = replace(origin.stack, name=layer.name, channels=[layer.name])
        # What the file leaves open, the layer shows as a spacing of 1 from an origin of 0.
        return replace(
            stack, scale={"Y": 1, "X": 1} | stack.scale, origin={"Y": 0, "X": 0} | stack.origin
        )
    axes = axes_of(layer, channel_axis)
    about: dict[str, Any] = {"name": layer.name} | _geometry_of(layer, axes)
    arrays = _levels(layer)
    origin = layer.metadata.get(KEY)
    if isinstance(origin, Origin) and arrays[0] is origin.data:  # moved, but the same pixels
        own = origin.stack
        # Unlike the layer's dask arrays, these tell which files they read.
        arrays = [level.array for level in (own, *own.levels)]
        about |= {
            "files": own.files,
            "record": own.record,
            "full_scale": own.full_scale,
            "inverted": own.inverted,
            "patient": own.patient,
            "kinds": own.kinds,
            "wavelengths": own.wavelengths,
        }
    else:
        about["record"] = layer.metadata.get(RECORD, {})
        about["full_scale"] = RESULT in layer.metadata
    if getattr(layer, "rgb", False):
        axes += "S"
    stack = Stack(arrays[0], axes, **about)
    levels = []
    for array in arrays[1:]:
        level = Stack(array, axes)
        factors = {axis: stack.sizes[axis] / level.sizes[axis] for axis in "ZYX" if axis in axes}
        levels.append(stack.level(level.array, factors))
    return replace(stack, levels=tuple(levels))


def _geometry_of(layer: Layer, axes: str) -> dict[str, Any]:
    """Where a layer lies, as keywords of Stack."""
    matrix = _matrix(layer)
    units = dict(zip(axes, map(symbol, layer.units), strict=True))
    present = [axis for axis in "ZYX" if axis in axes]
    in_layer = [*map(axes.index, present), len(axes)]
    in_space = [*map("ZYX".index, present), 3]
    space = np.eye(4)
    space[np.ix_(in_space, in_space)] = matrix[np.ix_(in_layer, in_layer)]
    space[:3] *= np.array([[ratio(units.get(axis), units["X"])] for axis in "ZYX"])
    about = geometry(space, units["X"])
    if "Z" not in axes:
        del about["scale"]["Z"]
        del about["origin"]["Z"]
    if "T" in axes:
        time = axes.index("T")
        about["scale"]["T"] = matrix[time, time]
        about["origin"]["T"] = matrix[time, -1]
        about["units"]["T"] = units["T"]
    return about


def _levels(layer: Any) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def _matrix(layer: Layer) -> np.ndarray:
    start = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    matrix = np.eye(layer.ndim + 1)
    far = 2.0**20  # a long step keeps its digits beside a large offset
    matrix[:-1, :-1] = np.transpose(
        [(layer.data_to_world(far * step) - start) / far for step in np.eye(layer.ndim)]
    )
    matrix[:-1, -1] = start
    return matrix
