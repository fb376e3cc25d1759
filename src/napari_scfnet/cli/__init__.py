"""The `scfnet` command: argument parsing and progress display, with no logic of its own."""

from napari_scfnet.cli.commands import main

__all__ = ["main"]
