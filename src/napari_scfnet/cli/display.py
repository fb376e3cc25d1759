"""Progress, notices and errors, all on standard error."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from napari_scfnet.cli.advice import explain
from napari_scfnet.core.progress import Phase, Progress


class Commands(click.Group):
    """Commands whose output survives any encoding, such as a redirected one's on Windows."""

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **keywords)


@contextmanager
def reporting() -> Iterator[Progress]:
    """A progress bar. Inside, warnings become plain lines and wrong input one message."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    bar = rich.Progress(
        *columns, console=console, redirect_stdout=False, disable=not console.is_terminal
    )
    tasks = {}
    logged = set()

    def progress(phase: Phase, done: int, total: int) -> None:
        if phase not in tasks:
            bar.start()
            tasks[phase] = bar.add_task(phase, completed=done)
        tenths = 10 * done // max(total, 1)
        line = f"{phase} {10 * tenths}%"
        if not console.is_terminal and line not in logged:  # a log file shows no bar until the end
            logged.add(line)
            console.print(line)
        bar.update(tasks[phase], completed=done, total=total)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: console.print(f"Note: {message}")
            yield progress
    except (ValueError, OSError, MemoryError) as error:
        raise click.ClickException(explain(error)) from None
    finally:
        if tasks:
            bar.stop()
