"""A run of the Fuse widget as settings, as a command and as Python."""

import itertools
import os
import shlex
import subprocess
from typing import NamedTuple

from napari_scfnet.align.grids import common_grid
from napari_scfnet.align.projection import project
from napari_scfnet.cli.spelling import arguments
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.reading import open_images
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layers.conversion import RESULT, origin_of
from napari_scfnet.widgets.sources.row import Row


class SourceFile(NamedTuple):
    """An image as `read` takes it, and its number of channels."""

    path: str
    image: int
    axes: str | None
    channels: int


class RowFiles(NamedTuple):
    """The files behind some rows, and the rows' indices among all the files' channels."""

    files: list[SourceFile]
    channels: list[int | str] | None


def files_of(rows: list[Row]) -> RowFiles | None:
    """None if some layer is not in a file as it stands."""
    places = [place for row in rows if (place := _in_file(row))]
    if len(places) < len(rows):
        return None
    files = list(dict.fromkeys(file for file, _ in places))
    starts = [0, *itertools.accumulate(file.channels for file in files)]
    channels: list[int | str] = [starts[files.index(file)] + index for file, index in places]
    return RowFiles(files, None if channels == list(range(starts[-1])) else channels)


def channels_of(rows: list[Row]) -> list[int | str] | None:
    """The rows as `Settings.channels`: by their names in the files, or else by their places."""
    origins = [origin_of(row.layer) for row in rows]
    names: list[int | str] = [
        name for origin in origins if origin for name in origin.stack.channels
    ]
    if len(set(names)) == len(rows):
        return names
    inputs = files_of(rows)
    return inputs.channels if inputs else None


def for_rows(settings: Settings, rows: list[Row]) -> Settings:
    """The inverse of `channels_of`: the settings with their channels as the rows' titles."""
    if settings.channels is None:
        return settings
    rows = [row for row in rows if RESULT not in row.layer.metadata]
    known: dict[int | str, int | str] = {}
    for index, row in enumerate(rows):
        origin = origin_of(row.layer)
        known |= dict.fromkeys(origin.stack.channels if origin else (), row.title)
        known[index] = row.title
    if (inputs := files_of(rows)) and inputs.channels:
        known = {k: v for k, v in known.items() if isinstance(k, str)}
        known |= {channel: row.title for channel, row in zip(inputs.channels, rows, strict=True)}
    return settings.changed(channels=[known.get(channel, channel) for channel in settings.channels])


def _in_file(row: Row) -> tuple[SourceFile, int] | None:
    """A row's file, and its channel there."""
    if row.channel is None and (origin := origin_of(row.layer)):
        file = origin.path and SourceFile(origin.path, origin.image, None, origin.count)
        return (file, origin.index) if file else None
    path, stack = row.layer.source.path, row.stack()
    is_unmoved = (stack.affine() == Stack([[0]]).affine()).all()
    if path is None or row.layer.source.reader_plugin != "napari" or not is_unmoved:
        return None
    for axes in (None, row.axes()):  # napari's own reader ignores what the file says
        stored = open_images(path)[0].read(axes)
        if (stored.select(C=0) if "C" in stored.axes else stored).sizes == stack.sizes:
            file = SourceFile(path, 0, axes, stored.sizes.get("C", 1))
            return file, row.channel[1] if row.channel else 0
    return None


def as_command(request: FuseRequest, rows: list[Row], output: str) -> str:
    inputs = files_of(rows)
    if inputs is None:
        raise ValueError(
            "A command needs every source in a file, unmoved. Save the layers, or copy as Python."
        )
    options = arguments(request.settings.changed(channels=inputs.channels), _region(request))
    paths, images, axes, _ = zip(*inputs.files, strict=True)
    words = ["scfnet", "fuse", *paths, f"--output={output}", *options]
    words += [f"--axes={','.join(given or 'auto' for given in axes)}"] if any(axes) else []
    words += [f"--image={','.join(map(str, images))}"] if any(images) else []
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _region(request: FuseRequest) -> dict[str, int | slice]:
    """The request's region, found without a plan, which would load torch in the main thread."""
    stacks = request.stacks
    if request.settings.project:
        stacks = [project(stack, lowest=False) for stack in stacks]
    base = stacks[int(request.settings.base)]
    return request.region(common_grid(base, stacks))


def _reading(file: SourceFile) -> str:
    stated = {"axes": file.axes, "image": file.image}
    keywords = "".join(f", {key}={value!r}" for key, value in stated.items() if value)
    return f"read({file.path!r}{keywords})"


def as_python(request: FuseRequest, rows: list[Row], output: str) -> str:
    inputs, imports = files_of(rows), "from napari_scfnet import fuse, read, write"
    if inputs:
        sources = [_reading(file) for file in inputs.files]
    else:
        imports = "from napari_scfnet import fuse, write\n"
        imports += "from napari_scfnet.widgets.layers import stack_of"
        sources = [
            f"stack_of(viewer.layers[{row.layer.name!r}]"
            + (", {}).select(C={})".format(*row.channel) if row.channel else ")")
            for row in rows
        ]
    keywords = request.settings.changed(channels=inputs.channels if inputs else None).keywords()
    keywords |= {"region": region} if (region := _region(request)) else {}
    listed = "".join(f"    {source},\n" for source in sources)
    given = "".join(f", {key}={value!r}" for key, value in keywords.items())
    return f"{imports}\n\nsources = [\n{listed}]\nwrite(fuse(sources{given}), {output!r})\n"
