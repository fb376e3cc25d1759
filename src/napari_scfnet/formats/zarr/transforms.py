"""OME-Zarr's axes and coordinate transformations, as the geometry of a Stack."""

from typing import Any

import numpy as np

from napari_scfnet.core.axes import SPACE
from napari_scfnet.core.stack import geometry

Transform = dict[str, Any]
AFFINE = ("identity", "scale", "translation", "rotation", "affine")


def system_of(multiscale: dict[str, Any]) -> tuple[list[Any], list[Transform]]:
    """The axes of the image's world, and the transformations that all its levels share."""
    shared = multiscale.get("coordinateTransformations") or []
    systems = {system["name"]: system["axes"] for system in multiscale.get("coordinateSystems", [])}
    if not systems:
        return multiscale.get("axes") or [], shared
    # Since version 0.6 each transformation leads from one named system to another.
    own = multiscale["datasets"][0].get("coordinateTransformations") or [{}]
    name = _name(own[-1].get("output")) or next(iter(systems))
    if name not in systems:
        raise ValueError(f"its coordinate system {name!r} is not defined")
    for transform in shared:
        target = _name(transform.get("output"))
        if _name(transform.get("input")) == name and target in systems:
            return systems[target], [transform]
    return systems[name], []


def _name(end: Any) -> str | None:
    """The system at one end of a transformation, unless it belongs to another group."""
    if isinstance(end, dict):
        return None if end.get("path") else end.get("name")
    return end and str(end)


def placement(axes: str, transforms: list[Transform]) -> dict[str, Any]:
    """Keywords of Stack for an array that these transformations take to the world."""
    steps = _flat(transforms)
    matrix = np.eye(len(axes) + 1)
    for step in steps:
        matrix = _matrix(step, len(axes)) @ matrix
    types = {_type(step) for step in steps}
    about: dict[str, Any] = {"scale": {}, "origin": {}}
    if types - {"identity", "translation"}:
        about["scale"] = dict(zip(axes, np.linalg.norm(matrix[:-1, :-1], axis=0), strict=True))
    if types & {"translation", "affine"}:
        about["origin"] = dict(zip(axes, matrix[:-1, -1], strict=True))
    present = [axis for axis in SPACE if axis in axes]
    in_space = [SPACE.index(axis) for axis in present]
    in_array = [axes.index(axis) for axis in present]
    space = np.eye(4)
    space[np.ix_(in_space, in_space)] = matrix[np.ix_(in_array, in_array)]
    orientation = geometry(space, None)["orientation"]
    if not np.allclose(orientation, np.eye(3)):
        about["orientation"] = orientation
    return about


def _flat(transforms: list[Transform]) -> list[Transform]:
    steps = []
    for transform in transforms:
        is_sequence = transform.get("type") == "sequence"
        steps += _flat(transform["transformations"]) if is_sequence else [transform]
    return steps


def _type(transform: Transform) -> str:
    return str(transform.get("type") or next((key for key in AFFINE if key in transform), ""))


def _matrix(transform: Transform, ndim: int) -> np.ndarray:
    kind = _type(transform)
    matrix = np.eye(ndim + 1)
    if kind == "identity":
        return matrix
    if kind not in AFFINE or kind not in transform:
        raise ValueError(
            f"its coordinate transformation {kind!r} cannot be applied. Only scales, "
            "translations, rotations and affines can, with their numbers in the metadata"
        )
    values = np.nan_to_num(np.array(transform[kind], float))
    shape = {"rotation": (ndim, ndim), "affine": (ndim, ndim + 1)}.get(kind, (ndim,))
    if values.shape != shape:
        raise ValueError(f"its {kind} of shape {values.shape} does not fit its {ndim} axes")
    if kind == "scale":
        matrix[:-1, :-1] = np.diag(values)
    elif kind == "translation":
        matrix[:-1, -1] = values
    else:
        matrix[:-1, : shape[-1]] = values
    return matrix
