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
from napari_scfnet.formats.safety import check_apart
from napari_scfnet.formats.writing import FORMATS, check_output
from napari_scfnet.fusion.settings import METHODS

overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier output.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="napari-scfnet")
def main() -> None:
    """Fuse the channels of microscopy and medical images into one."""
    logging.getLogger("tifffile").setLevel(
        logging.CRITICAL
    )  # what matters of it is raised as an error


@main.command()
@options.sources
@options.fusing
@click.option(
    "-o",
    "--output",
    required=True,
    help=".ome.zarr, .ome.tif, .nii(.gz) or .png; with --batch, a folder.",
)
@click.option("--format", type=click.Choice(list(FORMATS)), help="[by the output's suffix]")
@click.option("--batch", is_flag=True, help="INPUTS hold many images, to be fused alike.")
@click.option("--save-settings", type=click.Path(), help="Also save the settings to this file.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask cluster.")
@overwrite
def fuse(
    inputs: tuple[str, ...],
    output: str,
    axes: str | None,
    image: int,
    region: list[tuple[str, int | slice]] | None,
    format: str | None,
    batch: bool,
    save_settings: str | None,
    scheduler: str | None,
    overwrite: bool,
    **given: Any,
) -> None:
    """Fuse all channels of all INPUTS into one image.

    An interrupted run goes on from its finished tiles when the same command is given again.
    """
    with reporting() as progress, _cluster(scheduler):
        settings = options.gathered(**given)
        keywords: dict[str, Any] = settings.keywords() | {
            "region": dict(region or ()),
            "progress": progress,
        }
        if save_settings:
            settings.save(save_settings, overwrite=overwrite)
        if batch:
            report = api.fuse_batch(
                inputs, output, format=format, axes=axes, overwrite=overwrite, **keywords
            )
        else:
            stacks = [api.read(path, axes=axes, image=image) for path in inputs]
            check_output(
                output,
                tuple(f for stack in stacks for f in stack.files),
                overwrite=overwrite,
                format=format,
            )
            api.write(
                api.fuse(stacks, **keywords),
                output,
                overwrite=overwrite,
                format=format,
                progress=progress,
            )
    if not batch:
        click.echo(f"Wrote {output}")
        return
    click.echo(
        f"Wrote {len(report.written)} images to {output}; {len(report.present)} were there already."
    )
    if report.failed:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in report.failed.items())
        raise click.ClickException(f"{len(report.failed)} failed:{reasons}")


@main.command()
@options.sources
@options.model
@click.option(
    "--methods", type=options.Listed("METHOD,..."), default=",".join(METHODS), show_default=True
)
@click.option("--csv", type=click.Path(), help="Save the table to this file.")
@click.option("--picture", type=click.Path(), help="Save a PNG of the results side by side.")
@overwrite
def compare(
    inputs: tuple[str, ...],
    axes: str | None,
    image: int,
    methods: list[str],
    csv: str | None,
    picture: str | None,
    overwrite: bool,
    **given: Any,
) -> None:
    """Score the fusion methods on INPUTS."""
    with reporting() as progress:
        settings = options.gathered(**given)
        stacks = [api.read(path, axes=axes, image=image) for path in inputs]
        table = api.compare(
            stacks,
            methods=methods,
            model=settings.model,
            progress=progress,
            **settings.for_sources(),
        )
        if csv:
            table.save_csv(csv, overwrite=overwrite)
        if picture:
            table.save_picture(picture, overwrite=overwrite)
    click.echo(table)


@main.command()
@options.sources
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="The model's .safetensors file.",
)
@click.option("--batch", is_flag=True, help="INPUTS hold many images to train on.")
@click.option("--minutes", type=float, help="How long to train [2].")
@click.option("--steps", type=int, help="A number of steps instead, which repeats exactly.")
@click.option(
    "--start", default="general", show_default=True, help="A model's name or file, or scratch."
)
@click.option("--seed", default=0)
@click.option("--region", type=options.REGION, help="The part to train on.")
@click.option(
    "--painting",
    type=(str, str),
    metavar="SOURCE LABELS",
    help="A label image on a source: 1 keep, 2 suppress.",
)
@click.option("--notes", help="Text to keep with the model.")
@options.recipe
@overwrite
def train(
    inputs: tuple[str, ...],
    output: Path,
    axes: str | None,
    image: int,
    batch: bool,
    overwrite: bool,
    **given: Any,
) -> None:
    """Adapt the network to INPUTS, with no labels.

    An interrupted run goes on from its checkpoint when the same command is given again.
    """
    with reporting() as progress:
        check_apart(output.resolve(), [Path(path) for path in inputs])
        if output.exists() and not overwrite:
            raise FileExistsError(
                f"{output} exists already. Choose another name, or allow overwriting."
            )
        if output.exists():
            api.load_model(output)  # only a model is replaced
        from napari_scfnet.training.examples import examples_in
        from napari_scfnet.training.painting import Painting
        from napari_scfnet.training.report import verdict

        settings = options.gathered(
            **{
                key: given.pop(key)
                for key in list(given)
                if key == "settings" or hasattr(api.Settings, key)
            }
        )
        examples = (
            examples_in(inputs, axes)
            if batch
            else [[api.read(path, axes=axes, image=image) for path in inputs]]
        )
        notes, painted, region = (
            given.pop("notes"),
            given.pop("painting"),
            dict(given.pop("region") or ()),
        )
        model = api.train(
            examples,
            region=region,
            painting=painted and Painting(painted[0], api.read(painted[1]).array),
            checkpoint=output.with_name(f".{output.name}.checkpoint"),
            progress=progress,
            **settings.for_sources(),
            **{key: value for key, value in given.items() if value is not None},
        )
        model.about |= {"notes": notes} if notes else {}
        model.save(output, overwrite=overwrite)
    click.echo(f"{verdict(model.about)}\nWrote {output}")


@main.command()
@click.argument("file")
@options.opening
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(file: str, axes: str | None, image: int, as_json: bool) -> None:
    """Show what FILE holds and, if it was fused, how."""
    with reporting():
        facts = api.read(file, axes=axes, image=image).describe()
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    for key, value in facts.items():
        if value and key != "notes":
            click.echo(
                f"{key:12}{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            )


@main.command()
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), default="scfnet-demo", show_default=True
)
def demo(output: Path) -> None:
    """Fuse a simulated sample into a folder."""
    from napari_scfnet.demo import demo as run

    with reporting() as progress:
        result, picture = run(output, progress)
    napari = Path(sys.executable).with_name("napari")
    click.echo(f"Wrote {result}\nSee it beside its sources in {picture}\nOpen it in napari with:")
    click.echo("  " + shlex.join([str(napari), "--plugin", "napari-scfnet", str(result)]))


def _cluster(address: str | None) -> AbstractContextManager[object]:
    if address is None:
        return nullcontext()
    from distributed import Client

    return Client(address, timeout=10)
