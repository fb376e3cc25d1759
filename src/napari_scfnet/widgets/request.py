"""What the Fuse widget's controls ask for: as plain values, as a command, and as Python."""

import os
import shlex
import subprocess
from dataclasses import dataclass, replace
from typing import Any

from napari_scfnet.align.grids import common_grid
from napari_scfnet.align.resample import project
from napari_scfnet.cli.options import arguments
from napari_scfnet.formats.reading import open_images
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.stack import Stack
from napari_scfnet.widgets.layers import origin_of
from napari_scfnet.widgets.sources import RESULT, Row
from napari_scfnet.widgets.view import View


@dataclass(frozen=True)
class Request:
    stacks: list[Stack]
    settings: Settings
    version: int  # changes with the sources' pixels or places
    plane: View | None = None  # the parts to keep, if not everything
    area: View | None = None

    def region(self) -> dict[str, int | slice]:
        """A single plane keeps its T and Z axes, so that it lies in its place among the others."""
        stacks = [
            project(stack, lowest=False) if self.settings.project else stack
            for stack in self.stacks
        ]
        grid = common_grid(stacks[int(self.settings.base)], stacks)
        plane: dict[str, Any] = self.plane.plane(grid) if self.plane else {}
        return {axis: slice(index, index + 1) for axis, index in plane.items()} | (
            self.area.area(grid) if self.area else {}
        )


@dataclass(frozen=True)
class Inputs:
    """The files behind some rows, and the rows' indices among all the files' channels."""

    paths: list[str]
    channels: list[int | str] | None
    axes: str | None = None


def inputs_of(rows: list[Row]) -> Inputs | None:
    """None if some layer is not in a file as it stands."""
    found = [_in_file(row) for row in rows]
    places = [place for place in found if place]
    if len(places) < len(rows) or len({place[3] for place in places}) > 1:
        return None
    counts = {path: count for path, _, count, _ in places}
    starts = dict(
        zip(counts, [sum(list(counts.values())[:n]) for n in range(len(counts))], strict=True)
    )
    channels: list[int | str] = [starts[path] + index for path, index, _, _ in places]
    return Inputs(
        list(counts),
        None if channels == list(range(sum(counts.values()))) else channels,
        places[0][3],
    )


def channels_of(rows: list[Row]) -> list[int | str] | None:
    """The rows as `Settings.channels`: by their names in the files, or else by their places."""
    origins = [origin_of(row.layer) for row in rows]
    names: list[int | str] = [
        name for origin in origins if origin for name in origin.stack.channels
    ]
    if len(set(names)) == len(rows):
        return names
    inputs = inputs_of(rows)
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
    if (inputs := inputs_of(rows)) and inputs.channels:
        known = {k: v for k, v in known.items() if isinstance(k, str)}
        known |= {channel: row.title for channel, row in zip(inputs.channels, rows, strict=True)}
    return replace(
        settings, channels=[known.get(channel, channel) for channel in settings.channels]
    )


def _in_file(row: Row) -> tuple[str, int, int, str | None] | None:
    """A row's file, its channel there, the file's channel count, and the axes to read it with."""
    if row.channel is None and (origin := origin_of(row.layer)):
        return (origin.path, origin.index, origin.count, None) if origin.path else None
    path, stack = row.layer.source.path, row.stack()
    if (
        path is None
        or row.layer.source.reader_plugin != "napari"
        or not (stack.affine() == Stack([[0]]).affine()).all()
    ):
        return None
    for axes in (None, row.axes()):  # napari's own reader ignores what the file says
        stored = open_images(path)[0].read(axes)
        if (stored.select(C=0) if "C" in stored.axes else stored).sizes == stack.sizes:
            return path, row.channel[1] if row.channel else 0, stored.sizes.get("C", 1), axes
    return None


def as_command(request: Request, rows: list[Row], output: str) -> str:
    inputs = inputs_of(rows)
    if inputs is None:
        raise ValueError(
            "A command needs every source in a file, unmoved. Save the layers, or copy as Python."
        )
    options = arguments(replace(request.settings, channels=inputs.channels), request.region())
    words = [
        "scfnet",
        "fuse",
        *inputs.paths,
        f"--output={output}",
        *([f"--axes={inputs.axes}"] * bool(inputs.axes)),
        *options,
    ]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def as_python(request: Request, rows: list[Row], output: str) -> str:
    inputs, imports = inputs_of(rows), "from napari_scfnet import fuse, read, write"
    if inputs:
        axes = f", axes={inputs.axes!r}" if inputs.axes else ""
        sources = [f"read({path!r}{axes})" for path in inputs.paths]
    else:
        imports = "from napari_scfnet import fuse, write\n"
        imports += "from napari_scfnet.widgets.layers import stack_of"
        sources = [
            f"stack_of(viewer.layers[{row.layer.name!r}]"
            + (", {}).select(C={})".format(*row.channel) if row.channel else ")")
            for row in rows
        ]
    keywords = replace(request.settings, channels=inputs.channels if inputs else None).keywords()
    keywords |= {"region": region} if (region := request.region()) else {}
    listed = "".join(f"    {source},\n" for source in sources)
    given = "".join(f", {key}={value!r}" for key, value in keywords.items())
    return f"{imports}\n\nsources = [\n{listed}]\nwrite(fuse(sources{given}), {output!r})\n"
