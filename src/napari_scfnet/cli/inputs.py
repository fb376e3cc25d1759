"""From the values of the options to the inputs and the `Settings` that they stand for."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.formats.reading import located, read_sources
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import with_channels


@dataclass(frozen=True)
class InputPaths:
    """The paths on the command line, and how to read them."""

    paths: tuple[str, ...]
    axes: list[str | None]
    images: list[int]
    batch: bool
    pattern: str | None

    @classmethod
    def take(cls, given: dict[str, Any]) -> InputPaths:
        """Remove their options from `given`."""
        paths = given.pop("inputs")
        axes = given.pop("axes") or [None]
        images = given.pop("image")
        batch = given.pop("batch", False)
        pattern = given.pop("pattern", None)
        if batch and (images or len(axes) > 1):
            raise ValueError("A batch takes every image of its inputs, all with the same --axes.")
        if pattern and not batch:
            raise ValueError("--pattern groups the files of a --batch.")
        images = images or [0]
        if any(len(values) not in (1, len(paths)) for values in (axes, images)):
            raise ValueError(
                f"Give --axes and --image one value, or one for each of {len(paths)} inputs."
            )
        return cls(paths, axes, images, batch, pattern)

    def read(self) -> list[Stack]:
        each = zip(self.paths, itertools.cycle(self.axes), itertools.cycle(self.images))
        return [
            stack
            for path, axes, image in each
            for stack in read_sources(path, axes=axes, image=image)
        ]

    def checked_output(self, output: Path, stacks: Sequence[Stack] = ()) -> Path:
        """The path of a further output, if it touches no input and no file of these `stacks`."""
        output = output.expanduser()
        places = [place for place in map(located, self.paths) if isinstance(place, Path)]
        files = [path for stack in stacks for path in stack.files]
        check_apart(output.resolve(), [*places, *files])
        return output


def take_settings(given: dict[str, Any]) -> Settings:
    """Remove the settings from `given`; they overrule those of a file, if there is one."""
    path = given.pop("settings")
    stored = Settings.load(path) if path else Settings()
    values = {name: given.pop(name, None) for name in Settings.names()}
    options = {name: value for name, value in values.items() if value is not None}
    if "colors" in options and not options.setdefault("color", True):
        raise ValueError("--colors asks for colour, and --no-color for grey. Leave one out.")
    if "channels" in options:
        # What the options overrule need not follow its channels.
        kept = stored.changed(**dict.fromkeys(options.keys() - {"channels"}))
        stored = with_channels(kept, options["channels"])
    return stored.changed(**options)


def keywords_for(command: str, settings: Settings, names: Collection[str]) -> dict[str, Any]:
    """The settings that a command takes. A settings file may hold others, which are named."""
    keywords = settings.keywords(names)
    others = [name for name in settings.keywords() if name not in keywords]
    if others:
        note(f"These settings have no effect on {command}: {', '.join(others)}.")
    return keywords
