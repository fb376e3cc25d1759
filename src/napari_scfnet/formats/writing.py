"""`write`: stage a Stack beside its output, pack it in the format asked for, then rename it."""

import importlib
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.formats import safety
from napari_scfnet.formats.rows import rows
from napari_scfnet.lazy import Converted
from napari_scfnet.parallel import Progress, quiet
from napari_scfnet.stack import Stack

FORMATS = {  # the module that writes each, and its suffixes; the first to claim one is the default
    "ome-zarr": ("ome_zarr", (".ome.zarr", ".zarr")),
    "ome-zarr-0.4": ("ome_zarr", (".ome.zarr", ".zarr")),
    "ome-tiff": ("ome_tiff", (".ome.tif", ".tif", ".tiff", ".btf")),
    "imagej": ("imagej", (".tif", ".tiff")),
    "nifti": ("nifti", (".nii.gz", ".nii")),
    "png": ("picture", (".png",)),
}


def write(
    stack: Stack,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    format: str | None = None,
    progress: Progress = quiet,
) -> None:
    """Write a Stack tile by tile, on the cluster if a `dask.distributed` client is active.

    The output appears whole or not at all. If the Stack comes from files, an interrupted call
    goes on from its finished tiles when it is made again.

    Parameters
    ----------
    path
        Its suffix picks the format: .zarr, .tif (OME-TIFF), .nii, .nii.gz or .png.
    overwrite
        Replace an earlier image, once the new one is complete.
    format
        "ome-zarr-0.4" or "imagej", to get these instead of what their suffix gives.
    progress
        As for `fuse`.
    """
    from napari_scfnet.formats.staging import stage

    stack = _storable(stack)
    output, format = check_output(path, stack.files, overwrite=overwrite, format=format)
    writer: Any = importlib.import_module(f"napari_scfnet.formats.{FORMATS[format][0]}")
    is_zarr, zarr_format = format.startswith("ome-zarr"), 2 if format.endswith("0.4") else 3
    if not is_zarr:
        writer.check(stack)
    with safety.working(output, safety.fingerprint(stack, format)) as work:
        finished, done = work / "tiles", work / "done"
        staged = stage(
            stack,
            finished,
            done,
            progress,
            zarr_format=zarr_format,
            pyramid=format.startswith("ome"),
        )
        if is_zarr:
            writer.describe(staged, finished, zarr_format)
        else:
            finished = work / output.name.lower()
            if format == "ome-tiff":
                writer.write(staged, finished, progress)
            else:
                writer.write(staged, partial(rows, staged, progress), finished)
        safety.check_replaceable(output, overwrite=overwrite)
        done.unlink()  # the tiles are about to leave
        safety.publish(finished, output)


def check_output(
    path: str | os.PathLike[str], inputs: tuple[Path, ...], *, overwrite: bool, format: str | None
) -> tuple[Path, str]:
    """The real path and the format of an output, or the reason why it cannot be written."""
    if "://" in str(path):
        raise ValueError(f"Cannot write to the URL {path}. Write to a folder, then upload it.")
    output = Path(path).expanduser().resolve()
    for place in (output, safety.work_folder(output)):
        safety.check_apart(place, inputs)
    fitting = [
        name
        for name, (_, suffixes) in FORMATS.items()
        if Path(path).name.lower().endswith(suffixes)
    ]
    if not fitting:
        raise ValueError(
            f"The name {path} gives no format. End it in .ome.zarr, .ome.tif, .nii.gz or .png."
        )
    if format not in (None, *fitting):
        raise ValueError(f"{path} can be written as {' or '.join(fitting)}, not as {format}.")
    safety.check_replaceable(output, overwrite=overwrite)
    return output, format or fitting[0]


def _storable(stack: Stack) -> Stack:
    stack = (stack if isinstance(stack, Stack) else Stack(stack)).shown()
    if "S" in stack.axes and "C" in stack.axes:
        if stack.sizes["C"] > 1:
            raise ValueError(
                f"{stack.size_text} has several RGB channels. Write each: stack.select(C=0)."
            )
        stack = stack.select(C=0)
    return (
        replace(stack, array=Converted(stack.array, np.asarray, np.uint8))
        if stack.dtype == bool
        else stack
    )
