"""The options, and their way to and from `Settings`."""

import csv
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.reading import read
from napari_scfnet.fusion.settings import ALIGNMENTS, DTYPES, METHODS, Settings
from napari_scfnet.training.recipe import BETAS, DEFAULT_MINUTES, TARGETS, Recipe


class Listed(click.ParamType):
    """Values separated by commas; double quotes keep a comma within one."""

    def __init__(self, name: str, parse: Callable[[str], Any] = str) -> None:
        self.name, self.parse = name, parse

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[Any]:
        try:
            return [self.parse(part) for part in next(csv.reader([value], skipinitialspace=True))]
        except (ValueError, csv.Error):
            self.fail(f"{value!r} is not of the form {self.name}", param, ctx)


def _or_auto(text: str) -> str | None:
    return None if text in ("", "auto") else text


def _range(text: str) -> tuple[float, float] | None:
    if _or_auto(text) is None:
        return None
    low, high = text.split(":")
    return float(low), float(high)


def _part(text: str) -> tuple[str, int | slice]:
    axis, where = text.split("=")
    if ":" not in where:
        return axis.strip().upper(), int(where)
    start, stop = (int(end) if end else None for end in where.split(":"))
    return axis.strip().upper(), slice(start, stop)


def _share(context: click.Context, option: click.Parameter, text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+/\d+", text):
        raise click.BadParameter(f"{text!r} is not of the form 3/16")
    return tuple(map(int, text.split("/")))


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _switch(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


FILE = click.Path(path_type=Path)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier output.")
region = click.option(
    "--region",
    type=Listed("Z=5,Y=0:500,...", _part),
    callback=lambda context, option, parts: dict(parts or ()),
    help="The part of the image to use.",
)
batch = _together(
    click.option("--batch", is_flag=True, help="INPUTS hold many images, to be treated alike."),
    click.option("--pattern", help="How a batch's one-channel files are named: {image}_{channel}."),
)
sources = _together(
    click.argument("inputs", nargs=-1, required=True),
    click.option(
        "--axes",
        type=Listed("CYX,auto,...", _or_auto),
        help="The axes, in the file's own order; for all inputs or for each.",
    ),
    click.option(
        "--image",
        type=Listed("N,...", int),
        help="Which image of a file with several, from 0; likewise.",
    ),
    click.option(
        "--channels", type=Listed("NAME,..."), help="The sources to use, by name or index."
    ),
    click.option(
        "--base", metavar="NAME|INDEX", help="The source whose look the result takes [first]."
    ),
    click.option(
        "--ranges", type=Listed("LOW:HIGH,auto,...", _range), help="Each source's black and white."
    ),
    click.option(
        "--weights", type=Listed("NUMBER,...", float), help="Each source's weight; 0 removes it."
    ),
    click.option(
        "--invert",
        type=Listed("NAME,..."),
        callback=lambda *given: given[2] and tuple(given[2]),
        help="The sources that are dark on bright.",
    ),
    click.option(
        "--align", type=click.Choice(ALIGNMENTS), help="Register the sources to the base."
    ),
    _switch("drift", "Register each time point by itself."),
    _switch("project", "Take the maximum along Z first."),
    click.option("--device", help="auto, cpu, cuda, cuda:N or mps [auto]."),
    click.option("--settings", type=click.Path(), help="A settings file; options given here win."),
)
model = click.option("--model", metavar="NAME|FILE", help="The model [general].")
fusing = _together(
    model,
    click.option("--method", type=click.Choice(METHODS), help="[scfnet]"),
    _switch("color", "Give each source its own hue."),
    click.option(
        "--colors",
        type=Listed("COLOR,auto,...", _or_auto),
        help="Each source's colour or colormap.",
    ),
    click.option(
        "--dtype", type=click.Choice(DTYPES), help="[uint8 if all sources are, else uint16]"
    ),
    click.option("--tile", type=int, help="Pixels a side that one task fuses [2048]."),
    click.option("--survey", type=FILE, help="Take the ranges and style from a batch's survey."),
    click.option(
        "--part", metavar="I/N", default="1/1", callback=_share, help="Fuse this share of a batch."
    ),
    region,
)
training = _together(
    click.option("--minutes", type=float, help=f"How long to train [{DEFAULT_MINUTES}]."),
    click.option(
        "--steps", type=int, help="A number of steps instead, which repeats exactly on a CPU."
    ),
    click.option("--start", help="A model's name or file, or scratch [general]."),
    click.option("--seed", type=int, help="[0]"),
    region,
    click.option(
        "--painting",
        type=(str, str),
        metavar="SOURCE LABELS",
        help="A label image on a source: 1 keep, 2 suppress.",
    ),
    click.option("--notes", help="Text to keep with the model."),
    click.option("--noise", type=float, help=f"Noise suppression, 0 to 2 [{Recipe.noise}]."),
    click.option(
        "--contrast", type=float, help=f"The factor on the sources' contrast [{Recipe.contrast}]."
    ),
    click.option("--learning-rate", type=float, help="Lower it if the loss diverges."),
    click.option(
        "--beta", type=click.Choice(BETAS), help=f"Whose mean the target takes [{Recipe.beta}]."
    ),
    click.option(
        "--target",
        type=click.Choice(TARGETS),
        help=f"How the sources combine in it [{Recipe.target}].",
    ),
    click.option(
        "--reconstruction", type=float, help=f"The target's weight [{Recipe.reconstruction}]."
    ),
)


@dataclass(frozen=True)
class Inputs:
    """The paths on the command line, and how to read them."""

    paths: tuple[str, ...]
    axes: list[str | None]
    images: list[int]
    batch: bool
    pattern: str | None

    @classmethod
    def take(cls, given: dict[str, Any]) -> "Inputs":
        """Remove their options from `given`."""
        paths, axes, images = (given.pop(key) for key in ("inputs", "axes", "image"))
        batch, pattern = given.pop("batch", False), given.pop("pattern", None)
        if batch and (images or len(axes or ()) > 1):
            raise ValueError("A batch takes every image of its inputs, all with the same --axes.")
        if pattern and not batch:
            raise ValueError("--pattern groups the files of a --batch.")
        if not {len(axes or [0]), len(images or [0])} <= {1, len(paths)}:
            raise ValueError(
                f"Give --axes and --image one value, or one for each of {len(paths)} inputs."
            )
        return cls(paths, axes or [None], images or [0], batch, pattern)

    def read(self) -> list[Stack]:
        each = zip(self.paths, itertools.cycle(self.axes), itertools.cycle(self.images))
        return [read(path, axes=axes, image=image) for path, axes, image in each]

    def grouping(self) -> dict[str, Any]:
        return {"axes": self.axes[0], "pattern": self.pattern}

    def apart(self, output: Path) -> Path:
        """The path of a further output, if it touches no input."""
        check_apart(output.resolve(), map(Path, self.paths))
        return output


def take_settings(given: dict[str, Any]) -> Settings:
    """Remove the settings from `given`; they overrule those of a file, if there is one."""
    path = given.pop("settings")
    stated = {key: given.pop(key) for key in list(given) if hasattr(Settings, key)}
    stored = Settings.load(path).keywords() if path else {}
    return Settings(**stored | {key: value for key, value in stated.items() if value is not None})
