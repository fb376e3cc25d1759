"""The options. One that is named after a field of `Settings` sets that field."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.settings import ALIGNMENTS, DTYPES, MAX_NOISE, METHODS
from napari_scfnet.training.recipe import BETAS, DEFAULT_MINUTES, GOALS, TARGETS, Recipe


class Listed(click.ParamType):
    """Values separated by commas; double quotes keep a comma within one."""

    def __init__(self, name: str, parse: Callable[[str], Any] = str) -> None:
        self.name = name
        self.parse = parse

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[Any]:
        try:
            return [self.parse(part) for part in next(csv.reader([value], skipinitialspace=True))]
        except (ValueError, csv.Error):
            self.fail(f"{value!r} is not of the form {self.name}", param, ctx)


def or_auto(text: str) -> str | None:
    return None if text in ("", "auto") else text


def _range(text: str) -> tuple[float, float] | None:
    if or_auto(text) is None:
        return None
    low, high = text.split(":")
    return float(low), float(high)


def _part(text: str) -> tuple[str, int | slice]:
    name, where = text.split("=")
    axis = name.strip().upper()
    if ":" not in where:
        return axis, int(where)
    start, stop = (int(end) if end else None for end in where.split(":"))
    return axis, slice(start, stop)


def _by_axis(
    context: click.Context, option: click.Parameter, parts: list[tuple[str, int | slice]] | None
) -> dict[str, int | slice]:
    region = dict(parts or ())
    if len(region) < len(parts or ()):
        raise click.BadParameter("Give each axis once.")
    return region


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
    callback=_by_axis,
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
        type=Listed("CYX,auto,...", or_auto),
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
        "--base",
        metavar="NAME|INDEX",
        help="The source whose grid and look the result takes [light or anatomy, else the first].",
    ),
    click.option(
        "--kinds",
        type=Listed("KIND,auto,...", or_auto),
        help=f"What each source is: {', '.join(Kind)} [by metadata, names and pixels].",
    ),
    click.option(
        "--ranges", type=Listed("LOW:HIGH,auto,...", _range), help="Each source's black and bright."
    ),
    click.option(
        "--weights", type=Listed("NUMBER,...", float), help="Each source's weight; 0 removes it."
    ),
    click.option("--invert", type=Listed("NAME,..."), help="The sources that are dark on bright."),
    click.option(
        "--align", type=click.Choice(ALIGNMENTS), help="Register the sources to the base."
    ),
    _switch("drift", "Register each time point by itself."),
    _switch("project", "Take the maximum along Z first."),
    _switch("flatten", "Take the uneven background off each stain [on]."),
    click.option("--device", help="auto, cpu, cuda, cuda:N or mps [auto]."),
    click.option("--settings", type=click.Path(), help="A settings file; options given here win."),
)
model = click.option("--model", metavar="NAME|FILE", help="The model [general].")
fusing = _together(
    model,
    click.option("--method", type=click.Choice(METHODS), help="[scfnet]"),
    click.option(
        "--noise", type=float, help=f"How strongly stains are denoised, 0 to {MAX_NOISE} [1]."
    ),
    _switch("color", "Give each source its own hue."),
    click.option(
        "--colors",
        type=Listed("COLOR,auto,...", or_auto),
        help="Each source's colour or colormap; implies --color.",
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
    click.option(
        "--goal",
        type=click.Choice(GOALS),
        help="What should get better [by --masks or --painting; else the paper's loss].",
    ),
    click.option(
        "--masks",
        type=FILE,
        help="Labels of objects to stand out. For a batch, a folder of them, named as the images.",
    ),
    click.option(
        "--painting",
        type=(str, str),
        metavar="SOURCE LABELS",
        help="A source or auto, and labels of things in it to remove (2) and to keep (1).",
    ),
    click.option("--minutes", type=float, help=f"How long to train at most [{DEFAULT_MINUTES}]."),
    click.option(
        "--steps", type=int, help="A number of steps instead, which repeats exactly on a CPU."
    ),
    click.option("--start", help="A model's name or file, or scratch [general]."),
    click.option("--seed", type=int, help="[0]"),
    region,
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
