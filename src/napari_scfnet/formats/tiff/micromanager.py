"""Micro-Manager stacks, whose headers say what was planned and not what was acquired."""

import json

import numpy as np
import tifffile

from napari_scfnet.formats.gaps import plane_numbers


def acquired(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> np.ndarray:
    """The number of the page that serves each place, as far as the run got."""
    outer = series.axes.partition("Y")[0]
    is_there = np.reshape([page is not None for page in series], series.shape[: len(outer)])
    return plane_numbers(is_there, outer, _flat_channels(tiff))


def _flat_channels(tiff: tifffile.TiffFile) -> list[int]:
    """Those for which the Z stack was switched off."""
    settings = (tiff.micromanager_metadata or {}).get("Summary", {}).get("MdaSettings") or {}
    if isinstance(settings, str):
        settings = json.loads(settings)
    used = [
        channel for channel in settings.get("channels") or [] if channel.get("useChannel", True)
    ]
    return [index for index, channel in enumerate(used) if channel.get("doZStack") is False]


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
