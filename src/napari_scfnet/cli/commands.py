"""The commands. Each imports what it needs when it runs, so that --help and info start at once."""

import json
import logging
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import napari_scfnet as api
from napari_scfnet.cli import options
from napari_scfnet.cli.display import Commands, reporting
from napari_scfnet.cli.inputs import InputPaths, keywords_for, take_settings
from napari_scfnet.cli.options import FILE
from napari_scfnet.cli.saving import save_named
from napari_scfnet.core.atomic import check_free
from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.fingerprint import InputWatch
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.registry import ENDINGS, WRITERS
from napari_scfnet.formats.writing import check_output
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, Settings
from napari_scfnet.fusion.sources import choose, split
from napari_scfnet.fusion.wording import describe_moves
from napari_scfnet.network.catalog import SUFFIX
from napari_scfnet.training.recipe import Recipe


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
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
def fuse(
    output: str,
    format: str | None,
    overwrite: bool,
    survey: Path | None,
    region: dict[str, int | slice],
    part: tuple[int, int],
    save_settings: Path | None,
    scheduler: str | None,
    **given: Any,
) -> None:
    """Fuse all channels of all INPUTS into one image.

    An interrupted run goes on from its finished tiles when the same command is given again.
    """
    failed: dict[str, str] = {}
    with reporting() as progress, _cluster(scheduler):
        inputs = InputPaths.take(given)
        chooses_channels = given["channels"] is not None
        settings = take_settings(given)
        if part != (1, 1) and not inputs.batch:
            raise ValueError("--part shares out the images of a --batch.")
        keywords = settings.keywords()
        keywords.update(region=region, progress=progress)
        if survey:
            keywords["survey"] = api.Survey.load(survey)
        stacks = [] if inputs.batch else inputs.read()
        if save_settings:
            save_named(settings, save_settings, inputs, stacks, overwrite=overwrite)
        if inputs.batch:
            _note_depth(settings, format)
            report = api.fuse_batch(
                inputs.paths,
                output,
                axes=inputs.axes[0],
                pattern=inputs.pattern,
                part=part,
                format=format,
                overwrite=overwrite,
                watch=_log,
                **keywords,
            )
            failed = report.failed
            present = len(report.present)
            news = [f"Wrote {len(report.written)} to {output}; {present} were there already."]
        else:
            _, format = check_output(output, stacks, format=format, overwrite=overwrite)
            _note_depth(settings, format)
            if not chooses_channels:
                _note_unchosen(settings, stacks)
            watch = InputWatch([path for stack in stacks for path in stack.files])
            fused = api.fuse(stacks, **keywords)
            watch.check()
            api.write(fused, output, format=format, overwrite=overwrite, progress=progress)
            news = [*describe_moves(fused.record), f"Wrote {output}"]
    click.echo("\n".join(news))
    if failed:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in failed.items())
        raise click.ClickException(f"{len(failed)} failed:{reasons}")


@main.command()
@options.sources
@options.model
@options.region
@click.option("--methods", type=options.Listed("METHOD,..."), help="By default all, and blend.")
@click.option("--csv", type=FILE, help="Save the table to this file.")
@click.option("--picture", type=FILE, help="Save a PNG of the results side by side.")
@options.overwrite
def compare(
    methods: list[str] | None,
    region: dict[str, int | slice],
    csv: Path | None,
    picture: Path | None,
    overwrite: bool,
    **given: Any,
) -> None:
    """Score the fusion methods on INPUTS."""
    with reporting() as progress:
        inputs = InputPaths.take(given)
        also_read = [Path(given[name]) for name in ("settings", "model") if given[name]]
        for path in filter(None, (csv, picture)):
            check_apart(path.expanduser().resolve(), filter(Path.is_file, also_read))
        keywords = keywords_for("compare", take_settings(given), [*SOURCE_SETTINGS, "model"])
        if "model" in keywords and methods and "scfnet" not in methods:
            note("The model has no effect, since scfnet is not among the methods.")
        stacks = inputs.read()
        if methods:
            keywords["methods"] = methods
        table = api.compare(stacks, region=region, progress=progress, **keywords)
        if csv:
            table.save_csv(inputs.checked_output(csv, stacks), overwrite=overwrite)
        if picture:
            table.save_picture(inputs.checked_output(picture, stacks), overwrite=overwrite)
    click.echo(table)


@main.command()
@options.sources
@options.batch
@click.option("-o", "--output", required=True, type=FILE, help="The model's .safetensors file.")
@options.training
@options.overwrite
def train(
    output: Path,
    overwrite: bool,
    masks: Path | None,
    painting: tuple[str, str] | None,
    **given: Any,
) -> None:
    """Adapt the network to INPUTS: for less noise, to make objects stand out, or to remove things.

    An interrupted run goes on from its checkpoint when the same command is given again.
    """
    from napari_scfnet.cli.masks import labelled_examples
    from napari_scfnet.network.model import check_replaceable
    from napari_scfnet.training.report import verdict

    with reporting() as progress:
        inputs = InputPaths.take(given)
        # The recipe's options leave first, since a setting may have the same name.
        recipe = {field.name: given.pop(field.name, None) for field in fields(Recipe)}
        keywords = keywords_for("train", take_settings(given), SOURCE_SETTINGS)
        keywords |= {key: value for key, value in (given | recipe).items() if value is not None}
        check_replaceable(inputs.checked_output(output), overwrite=overwrite)
        if masks:
            examples, keywords["masks"] = labelled_examples(inputs, masks)
            inputs.checked_output(output, keywords["masks"])
        elif inputs.batch:
            examples = api.examples_in(inputs.paths, inputs.axes[0], inputs.pattern)
        else:
            examples = [inputs.read()]
        if painting:
            source, labels = painting
            keywords["painting"] = api.Painting(options.or_auto(source), api.read(labels))
        checkpoint = output.with_name(f".{output.name}.checkpoint")
        model = api.train(examples, checkpoint=checkpoint, progress=progress, **keywords)
        model.save(output, overwrite=overwrite)
    click.echo(f"{verdict(model.about)}\nWrote {output}")


@main.command()
@options.sources
@click.option("--model", required=True, metavar="NAME|FILE", help="One trained with --masks.")
@options.region
@click.option("-o", "--output", help=f"Save the labels: {', '.join(ENDINGS)}.")
@click.option("--table", type=FILE, help="Save each object's size and mean intensities as CSV.")
@options.overwrite
def find(
    output: str | None,
    table: Path | None,
    region: dict[str, int | slice],
    overwrite: bool,
    **given: Any,
) -> None:
    """Label and measure the objects that a model was taught, in up to 25 million pixels."""
    with reporting() as progress:
        inputs = InputPaths.take(given)
        also_read = [Path(given[name]) for name in ("settings", "model") if given[name]]
        keywords = keywords_for("find", take_settings(given), [*SOURCE_SETTINGS, "model"])
        stacks = inputs.read()
        if output:
            check_output(output, stacks, overwrite=overwrite)
            also_read.append(Path(output).expanduser())
        if table:
            table = inputs.checked_output(table, stacks)
            check_apart(table.resolve(), also_read)
            check_free(table, overwrite=overwrite)
        keywords.setdefault("model", Settings().model)
        found = api.find_objects(stacks, region=region, progress=progress, **keywords)
        if output:
            api.write(found.stack, output, overwrite=overwrite, progress=progress)
        if table:
            found.save_csv(table, overwrite=overwrite)
    click.echo(f"Found {len(found)} object(s).")
    for path in filter(None, (output, table)):
        click.echo(f"Wrote {path}")


@main.command()
@click.argument("file")
@click.option("--axes", help="What the axes are, in the file's own order, such as CYX.")
@click.option("--image", default=0, help="Which image of a file that holds several, from 0.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(file: str, axes: str | None, image: int, as_json: bool) -> None:
    """Show what FILE holds and, if it is a result or a model, how it was made."""
    with reporting():
        if file.endswith(SUFFIX):
            model = api.load_model(file)
            facts = {"sha256": model.hash} | model.about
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


def _note_unchosen(settings: Settings, stacks: list[Stack]) -> None:
    """A settings file may have been saved for fewer channels than these."""
    sources = split(stacks)
    chosen = {source.name for source in choose(sources, settings.channels)}
    others = [source.name for source in sources if source.name not in chosen]
    if others:
        note(f"The settings do not choose {', '.join(others)}.")


def _note_depth(settings: Settings, format: str | None) -> None:
    if (
        format
        and WRITERS[format].is_rgb8
        and settings.color
        and settings.dtype not in (None, "uint8")
    ):
        note(f"The format {format} holds colour as uint8 only, and not as {settings.dtype}.")


def _log(name: str, reason: str | None) -> None:
    """One line per image, so that the log of a job that was killed still tells."""
    print(f"{name}: failed. {reason}" if reason else f"{name}: written.", file=sys.stderr)


def _cluster(address: str | None) -> AbstractContextManager[object]:
    if address is None:
        return nullcontext()
    from distributed import Client

    where = "scheduler_file" if Path(address).is_file() else "address"
    return Client(timeout=10, **{where: address})
