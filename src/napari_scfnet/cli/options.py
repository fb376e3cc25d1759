"""The options that stand for `Settings`, in both directions."""

import csv
import io
from collections.abc import Callable
from typing import Any

import click

from napari_scfnet.fusion.settings import ALIGNMENTS, DTYPES, METHODS, Settings
from napari_scfnet.training.recipe import BETAS, TARGETS, Recipe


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


def _range(text: str) -> tuple[float, float] | None:
    if text in ("", "auto"):
        return None
    low, high = text.split(":")
    return float(low), float(high)


def _part(text: str) -> tuple[str, int | slice]:
    axis, where = text.split("=")
    if ":" not in where:
        return axis.strip().upper(), int(where)
    start, stop = (int(end) if end else None for end in where.split(":"))
    return axis.strip().upper(), slice(start, stop)


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _switch(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


REGION = Listed("Z=5,Y=0:500,...", _part)
opening = _together(
    click.option("--axes", help="What the axes are, in the file's own order, such as CYX."),
    click.option("--image", default=0, help="Which image of a file that holds several, from 0."),
)
sources = _together(
    click.argument("inputs", nargs=-1, required=True),
    opening,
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
    click.option("--invert", type=Listed("NAME,..."), help="The sources that are dark on bright."),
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
        type=Listed("COLOR,auto,...", lambda text: None if text in ("", "auto") else text),
        help="Each source's colour or colormap.",
    ),
    click.option(
        "--dtype", type=click.Choice(DTYPES), help="[uint8 if all sources are, else uint16]"
    ),
    click.option("--tile", type=int, help="Pixels a side that one task fuses [2048]."),
    click.option("--region", type=REGION, help="The part to fuse."),
)
recipe = _together(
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


def gathered(settings: str | None, **given: Any) -> Settings:
    """The settings of a file, if there is one, overruled by the options that were given."""
    stored = Settings.load(settings).keywords() if settings else {}
    return Settings(**stored | {key: value for key, value in given.items() if value is not None})


def arguments(settings: Settings, region: dict[str, int | slice]) -> list[str]:
    """The options that `gathered` turns into these settings, and that of a region."""
    words = [
        f"--{key}" if value is True else f"--{key}={_text(value)}"
        for key, value in settings.keywords().items()
    ]
    parts = [
        f"{a}={p.start}:{p.stop}" if isinstance(p, slice) else f"{a}={p}" for a, p in region.items()
    ]
    return words + [f"--region={_text(parts)}"] * bool(parts)


def _text(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    items = [
        "auto" if v is None else "{}:{}".format(*v) if isinstance(v, tuple) else v for v in value
    ]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()
