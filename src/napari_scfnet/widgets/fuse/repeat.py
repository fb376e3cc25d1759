"""A run of the Fuse widget as a command, and as Python."""

import os
import shlex
import subprocess

from napari_scfnet.align.projection import project
from napari_scfnet.cli.spelling import arguments
from napari_scfnet.widgets.fuse.files import SourceFile, files_of
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.sources.grid import grid_of
from napari_scfnet.widgets.sources.row import Row


def as_command(request: FuseRequest, rows: list[Row], output: str) -> str:
    in_files = files_of(rows)
    if in_files is None:
        raise ValueError(
            "A command needs every source in a file, unmoved. Save the layers, or copy as Python."
        )
    files = in_files.files
    settings = request.settings.changed(channels=in_files.channels)
    words = ["scfnet", "fuse", *(file.path for file in files), f"--output={output}"]
    words += arguments(settings, _region(request))
    if any(file.axes for file in files):
        words.append("--axes=" + ",".join(file.axes or "auto" for file in files))
    if any(file.image for file in files):
        words.append("--image=" + ",".join(str(file.image) for file in files))
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def as_python(request: FuseRequest, rows: list[Row], output: str) -> str:
    in_files = files_of(rows)
    if in_files:
        imports = ["from napari_scfnet import fuse, read, write"]
        sources = [_code_for_file(file) for file in in_files.files]
    else:
        imports = [
            "from napari_scfnet import fuse, write",
            "from napari_scfnet.widgets.layers import source_of",
        ]
        sources = [_code_for_layer(row) for row in rows]
    channels = in_files.channels if in_files else None
    keywords = request.settings.changed(channels=channels).keywords()
    region = _region(request)
    if region:
        keywords["region"] = region
    given = "".join(f", {key}={value!r}" for key, value in keywords.items())
    lines = [
        *imports,
        "",
        "sources = [",
        *(f"    {source}," for source in sources),
        "]",
        f"write(fuse(sources{given}), {output!r})",
    ]
    return "\n".join(lines) + "\n"


def _region(request: FuseRequest) -> dict[str, int | slice]:
    """The request's region, found without a plan, which would load torch in the main thread."""
    stacks = request.stacks
    if request.settings.project:
        stacks = [project(stack, lowest=False) for stack in stacks]
    return request.region(grid_of(stacks, request.settings.base))


def _code_for_file(file: SourceFile) -> str:
    stated = {"axes": file.axes, "image": file.image}
    keywords = "".join(f", {key}={value!r}" for key, value in stated.items() if value)
    return f"read({file.path!r}{keywords})"


def _code_for_layer(row: Row) -> str:
    layer = f"viewer.layers[{row.layer.name!r}]"
    if row.channel is None:
        return f"source_of({layer})"
    axis, index = row.channel
    return f"source_of({layer}, {axis}, {index})"
