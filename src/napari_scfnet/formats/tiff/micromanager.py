"""Micro-Manager stacks, whose headers say what was planned and not what was acquired."""

import numpy as np
import tifffile


def acquired(series: tifffile.TiffPageSeries) -> np.ndarray:
    """The number of the page at each place, without the time points after an early stop.

    A channel that was taken in one plane only has that page at every Z.
    """
    outer = series.axes.partition("Y")[0]
    pages = np.arange(len(series)).reshape(series.shape[: len(outer)])
    is_there = np.reshape([page is not None for page in series], pages.shape)
    if (z := outer.find("Z")) >= 0:
        lone = np.asarray(is_there.sum(z, keepdims=True) == 1)
        if (time := outer.find("T")) >= 0:  # else it is a z-stack that was cut short
            lone &= lone.take([0], time)
        pages = np.where(lone, (pages * is_there).sum(z, keepdims=True), pages)
        is_there = is_there | lone
    if (time := outer.find("T")) >= 0:
        is_whole = np.array([moment.all() for moment in np.moveaxis(is_there, time, 0)])
        if is_whole[0] and not is_whole[is_whole.sum() :].any():
            pages = pages.take(range(is_whole.sum()), time)
    return pages


def shortfall(tiff: tifffile.TiffFile, sizes: dict[str, int]) -> str | None:
    """What is there of the plan, if not all of it."""
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    plan = {"T": ("Frames", "time points"), "R": ("Positions", "positions")}
    parts = [
        f"{sizes.get(axis, 1)} of {summary[key]} planned {noun}"
        for axis, (key, noun) in plan.items()
        if sizes.get(axis, 1) < int(summary.get(key, 1))
    ]
    return " and ".join(parts) or None
