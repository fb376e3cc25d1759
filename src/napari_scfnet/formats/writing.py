"""`write`: stage a Stack beside its output, pack it in the format asked for, then rename it."""

import importlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_scfnet.core.contrast import white_level
from napari_scfnet.core.lazy import Converted
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output import safety
from napari_scfnet.formats.output.fingerprint import InputWatch, fingerprint
from napari_scfnet.formats.output.work import locked_work, publish, work_folder
from napari_scfnet.formats.registry import ENDINGS, WRITERS, Writer, writers_for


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
        Its suffix picks the format; .tif is OME-TIFF.
    overwrite
        Replace an earlier image, once the new one is complete. It is refused where that image
        might be a source: for dask, h5py and xarray arrays, which do not tell what they read.
    format
        "ome-zarr-0.4" or "imagej", to get these instead of what their suffix gives.
    progress
        As for `fuse`.
    """
    from napari_scfnet.formats.output.staging import stage, task_shape

    stack = _storable(stack)
    output, format = check_output(path, [stack], overwrite=overwrite, format=format)
    writer = WRITERS[format]
    module = importlib.import_module(f"napari_scfnet.formats.{writer.module}")
    if writer.is_rgb8 and stack.full_scale and "S" in stack.axes and stack.dtype != np.uint8:
        stack = _in_eight_bits(stack)
    module.check(stack)
    watch = InputWatch(stack.files)
    with locked_work(output, fingerprint(stack, format, task_shape(stack))) as work:
        staged = stage(stack, work.tiles, work.done, writer, progress)
        watch.check()
        finished = work.tiles
        if not writer.zarr_format:
            finished = work.packed(_suffix(Path(path), writer))
            finished.unlink(missing_ok=True)
        module.write(staged, finished, progress)
        if not writer.zarr_format:
            progress(Phase.PACKING, 1, 1)
        safety.check_replaceable(output, overwrite=overwrite)
        publish(finished, output)


def check_output(
    path: str | os.PathLike[str],
    inputs: Sequence[Stack],
    *,
    overwrite: bool,
    format: str | None = None,
) -> tuple[Path, str]:
    """The real path and the format of an output, or the reason why it cannot be written."""
    if "://" in str(path):
        raise ValueError(f"Cannot write to the URL {path}. Write to a folder, then upload it.")
    output = Path(path).expanduser().resolve()
    files = [file for stack in inputs for file in stack.files]
    for place in (output, work_folder(output)):
        safety.check_apart(place, files)
    if not (fitting := writers_for(Path(path).name)):
        raise ValueError(f"The name {path} gives no format. End it in one of {', '.join(ENDINGS)}.")
    if format not in (None, *fitting):
        raise ValueError(f"{path} can be written as {' or '.join(fitting)}, not as {format}.")
    if any(stack.array.may_read_other_files for stack in inputs):
        safety.check_new(output)
    safety.check_replaceable(output, overwrite=overwrite)
    return output, format or fitting[0]


def _suffix(path: Path, writer: Writer) -> str:
    return next(suffix for suffix in writer.suffixes if path.name.lower().endswith(suffix))


def _in_eight_bits(picture: Stack) -> Stack:
    factor = 255 / white_level(picture.dtype)
    array = Converted(picture.array, lambda values: np.rint(factor * values), np.uint8)
    array.identity = picture.array.identity
    record = picture.record
    if "dtype" in record.settings:
        record = record.with_settings(dtype="uint8")
    return replace(picture, array=array, record=record)


def _storable(stack: Stack) -> Stack:
    stack = (stack if isinstance(stack, Stack) else Stack(stack)).shown()
    if "S" in stack.axes and "C" in stack.axes:
        if stack.sizes["C"] > 1:
            raise ValueError(
                f"{stack.size_text} has several RGB channels. Write each: stack.select(C=0)."
            )
        stack = stack.select(C=0)
    if stack.dtype == bool:
        stack = replace(stack, array=Converted(stack.array, np.asarray, np.uint8))
    return stack
