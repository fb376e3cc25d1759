"""The values that an image is shown between."""

import numpy as np

from napari_scfnet.core.stack import Stack

SAMPLE_REACH = {"Y": 512, "X": 512, "C": 8, "S": 2}  # from the middle; one plane of T and Z


def central_sample(stack: Stack) -> np.ndarray:
    """The finite values from the middle of the smallest level."""
    smallest = (stack, *stack.levels)[-1]
    box = []
    for axis, size in smallest.sizes.items():
        middle = size // 2
        start = max(0, middle - SAMPLE_REACH.get(axis, 0))
        box.append(slice(start, middle + SAMPLE_REACH.get(axis, 1)))
    values = smallest.array[tuple(box)]
    return np.asarray(values[np.isfinite(values)], float)


def white_level(dtype: np.dtype) -> int:
    """The top of a type's full scale."""
    return 1 if dtype.kind in "bf" else int(np.iinfo(dtype).max)


def contrast_limits(stack: Stack) -> tuple[float, float]:
    """The full scale if the image is made for it, or else the extremes of a central sample."""
    if stack.full_scale:
        return 0, white_level(stack.dtype)
    values = central_sample(stack)
    if not values.size:
        return 0, 1
    low = float(values.min())
    high = float(values.max())
    if high == low:  # napari refuses equal limits
        high = low + max(abs(low), 1)
    return low, high
