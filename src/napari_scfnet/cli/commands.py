"""The commands. Each imports what it needs when it runs, so that --help and info start at once."""

import json
import logging
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

import napari_scfnet as api
from napari_scfnet.cli import options
from napari_scfnet.cli.display import reporting
from napari_scfnet.cli.options import FILE, Inputs
from napari_scfnet.formats.registry import ENDINGS, WRITERS
from napari_scfnet.formats.writing import check_output
from napari_scfnet.fusion.record import moves
from napari_scfnet.fusion.settings import METHODS
from napari_scfnet.network.catalog import SUFFIX


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="napari-scfnet")
def main() -> None:
    """Fuse the channels of microscopy and medical images into one."""
    # What matters of tifffile's log is raised as an error.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@main.command()
@options.sources
@options.fusing
@options.batch
@click.option("-o", "--output", required=True, help=f"{', '.join(ENDINGS)}, or a batch's folder.")
@click.option("--format", type=click.Choice(list(WRITERS)), help="[by the output's suffix]")
@click.option("--save-settings", type=FILE, help="Also save the settings to this file.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="A dask cluster's address, or its scheduler file."
)
@options.overwrite
def fuse(output: str, save_settings: Path | None, scheduler: str | None, **given: Any) -> None:
    """Fuse all channels of all INPUTS into one image.

    An interrupted run goes on from its finished tiles when the same command is given again.
    """
    with reporting() as progress, _cluster(scheduler):
        inputs, settings = Inputs.take(given), options.take_settings(given)
        fusing: dict[str, Any] = settings.keywords() | {"region": given["region"]}
        fusing["progress"] = progress
        fusing["survey"] = given["survey"] and api.Survey.load(given["survey"])
        writing = {key: given[key] for key in ("format", "overwrite")}
        if save_settings:
            settings.save(inputs.apart(save_settings), overwrite=given["overwrite"])
        if inputs.batch:
            batching: dict[str, Any] = inputs.grouping() | {"part": given["part"], "watch": _log}
            report = api.fuse_batch(inputs.paths, output, **batching, **writing, **fusing)
            written, present = len(report.written), len(report.present)
            news = [f"Wrote {written} to {output}; {present} were there already."]
        else:
            if given["part"] != (1, 1):
                raise ValueError("--part shares out the images of a --batch.")
            stacks = inputs.read()
            check_output(output, stacks, **writing)
            fused = api.fuse(stacks, **fusing)
            api.write(fused, output, progress=progress, **writing)
            news = [*moves(fused.record), f"Wrote {output}"]
    click.echo("\n".join(news))
    if inputs.batch and report.failed:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in report.failed.items())
        raise click.ClickException(f"{len(report.failed)} failed:{reasons}")


@main.command()
@options.sources
@options.model
@options.region
@click.option("--methods", type=options.Listed("METHOD,..."), default=",".join(METHODS))
@click.option("--csv", type=FILE, help="Save the table to this file.")
@click.option("--picture", type=FILE, help="Save a PNG of the results side by side.")
@options.overwrite
def compare(
    methods: list[str], csv: Path | None, picture: Path | None, overwrite: bool, **given: Any
) -> None:
    """Score the fusion methods on INPUTS."""
    with reporting() as progress:
        inputs, settings = Inputs.take(given), options.take_settings(given)
        keywords: dict[str, Any] = settings.for_sources() | {"model": settings.model} | given
        table = api.compare(inputs.read(), methods=methods, progress=progress, **keywords)
        if csv:
            table.save_csv(inputs.apart(csv), overwrite=overwrite)
        if picture:
            table.save_picture(inputs.apart(picture), overwrite=overwrite)
    click.echo(table)


@main.command()
@options.sources
@options.batch
@click.option("-o", "--output", required=True, type=FILE, help="The model's .safetensors file.")
@options.training
@options.overwrite
def train(output: Path, overwrite: bool, **given: Any) -> None:
    """Adapt the network to INPUTS, with no labels.

    An interrupted run goes on from its checkpoint when the same command is given again.
    """
    from napari_scfnet.network.model import check_replaceable
    from napari_scfnet.training.report import verdict

    with reporting() as progress:
        inputs, settings = Inputs.take(given), options.take_settings(given)
        check_replaceable(inputs.apart(output), overwrite=overwrite)
        if inputs.batch:
            examples = api.examples_in(inputs.paths, **inputs.grouping())
        else:
            examples = [inputs.read()]
        if painted := given.pop("painting"):
            given["painting"] = api.Painting(painted[0], api.read(painted[1]))
        keywords = {key: value for key, value in given.items() if value is not None}
        checkpoint = output.with_name(f".{output.name}.checkpoint")
        model = api.train(
            examples, checkpoint=checkpoint, progress=progress, **settings.for_sources(), **keywords
        )
        model.save(output, overwrite=overwrite)
    click.echo(f"{verdict(model.about)}\nWrote {output}")


@main.command()
@click.argument("file")
@click.option("--axes", help="What the axes are, in the file's own order, such as CYX.")
@click.option("--image", default=0, help="Which image of a file that holds several, from 0.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(file: str, axes: str | None, image: int, as_json: bool) -> None:
    """Show what FILE holds and, if it is a result or a model, how it was made."""
    with reporting():
        if file.endswith(SUFFIX):
            facts = {"sha256": (model := api.load_model(file)).hash} | model.about
        else:
            facts = api.read(file, axes=axes, image=image).describe()
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    for key, value in facts.items():
        if value and (key != "notes" or isinstance(value, str)):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            click.echo(f"{key:12}{text}")


@main.command()
@click.option("-o", "--output", type=FILE, default="scfnet-demo", show_default=True)
def demo(output: Path) -> None:
    """Fuse a simulated sample into a folder."""
    from napari_scfnet.cli.demo import demo as run

    with reporting() as progress:
        result, picture = run(output, progress)
    napari = Path(sys.executable).with_name("napari")
    click.echo(f"Wrote {result}\nSee it beside its sources in {picture}")
    click.echo("Once napari is installed, open it with:")
    click.echo("  " + shlex.join([str(napari), "--plugin", "napari-scfnet", str(result)]))


def _log(name: str, reason: str | None) -> None:
    """One line per image, so that the log of a job that was killed still tells."""
    print(f"{name}: {'failed' if reason else 'written'}. {reason or ''}".strip(), file=sys.stderr)


def _cluster(address: str | None) -> AbstractContextManager[object]:
    if address is None:
        return nullcontext()
    from distributed import Client

    where = "scheduler_file" if Path(address).is_file() else "address"
    return Client(timeout=10, **{where: address})
