"""Planes that an acquisition planned, and that its file does not hold."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from napari_scfnet.core.lazy import Lazy, Pieces, Selection
from napari_scfnet.formats.stored import Stored


def plane_numbers(is_there: np.ndarray, axes: str, flat: Collection[int] = ()) -> np.ndarray:
    """For each place along `axes`, the flat index of the plane that serves it.

    A channel that was meant to have one plane has it at every Z, and the time points after an early
    stop are left out. Any other gap is refused. `flat` has the channels for which the file itself
    says that one plane was meant.
    """
    numbers = np.arange(is_there.size).reshape(is_there.shape)
    if "C" in axes and "Z" in axes:
        for channel in _channels_of_one_plane(is_there, axes, flat):
            own = tuple(slice(channel, channel + 1) if a == "C" else slice(None) for a in axes)
            numbers[own] = (numbers[own] * is_there[own]).sum(axes.index("Z"), keepdims=True)
            taken = is_there[own].any(axes.index("Z"), keepdims=True)
            is_there = is_there.copy()
            is_there[own] = taken
    if "T" in axes:
        time = axes.index("T")
        is_whole = np.array([moment.all() for moment in np.moveaxis(is_there, time, 0)])
        count = int(is_whole.sum())
        if count and is_whole[:count].all():
            return numbers.take(range(count), time)
    if not is_there.all():
        first = zip(axes, np.argwhere(~is_there)[0], strict=True)
        place = ", ".join(f"{axis}={index}" for axis, index in first)
        raise OSError(
            f"{np.count_nonzero(~is_there)} of its {is_there.size} planes are missing, the first "
            f"at {place}. The acquisition was stopped, or the data was not copied whole"
        )
    return numbers


def without_gaps(stored: Stored, is_there: np.ndarray) -> Stored:
    """The image as far as it was acquired. `is_there` spans its first axes."""
    if is_there.all():
        return stored
    axes = stored.axes[: is_there.ndim]
    numbers = plane_numbers(is_there, axes)
    notes = []
    if numbers.shape != is_there.shape:
        time = axes.index("T")
        notes.append(
            f"It holds {numbers.shape[time]} of {is_there.shape[time]} planned time points whole: "
            "the run was stopped, or the file was cut short."
        )
    if len(np.unique(numbers)) < numbers.size:
        notes.append("A channel that was taken in one plane serves every Z.")
    levels = [replace(level, array=picked(level.array, numbers)) for level in stored.levels]
    return replace(stored, array=picked(stored.array, numbers), levels=levels).noting(*notes)


def _channels_of_one_plane(is_there: np.ndarray, axes: str, flat: Collection[int]) -> list[int]:
    """Those that have one plane by design, and not because the run was stopped after it."""
    by_channel = np.moveaxis(is_there, (axes.index("C"), axes.index("Z")), (0, -1))
    stacks = by_channel.reshape(len(by_channel), -1, by_channel.shape[-1])
    depths = stacks.sum(-1).max(-1)
    found = []
    for channel in np.flatnonzero(depths == 1):
        is_past_first_plane = stacks[channel, :, 1:].any()
        is_repeated = stacks[channel].sum() > 1
        went_on = (depths[channel + 1 :] > 1).any()
        is_meant = channel in flat or is_past_first_plane or is_repeated or went_on
        if is_meant and depths.max() > 1:
            found.append(int(channel))
    return found


def picked(array: Lazy, numbers: np.ndarray) -> Lazy:
    """An array of the planes that `numbers` names by their flat index along the first axes."""
    depth = numbers.ndim
    inner = [range(size) for size in array.shape[depth:]]

    def piece(index: int) -> Lazy:
        place = map(int, np.unravel_index(numbers.flat[index], array.shape[:depth]))
        return Selection(array, [*place, *inner], range(depth, array.ndim))

    return Pieces(numbers.shape + array.shape[depth:], array.dtype, depth, piece)
