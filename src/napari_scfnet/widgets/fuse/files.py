"""Where the rows' sources are found in files, as a settings file or a command must name them."""

import itertools
from typing import NamedTuple

from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.layers.conversion import RESULT, origin_of
from napari_scfnet.widgets.layers.sources import stored_image
from napari_scfnet.widgets.sources.row import Row


class SourceFile(NamedTuple):
    """An image as `read` takes it, and its number of channels."""

    path: str
    image: int
    axes: str | None
    channels: int


class RowFiles(NamedTuple):
    """The files behind some rows, and the rows' indices among all the files' channels."""

    files: list[SourceFile]
    channels: list[int | str] | None


def files_of(rows: list[Row]) -> RowFiles | None:
    """None if some layer is not in a file as it stands."""
    places = []
    for row in rows:
        place = _in_file(row)
        if place is None:
            return None
        places.append(place)
    files = list(dict.fromkeys(file for file, _ in places))
    starts = [0, *itertools.accumulate(file.channels for file in files)]
    channels: list[int | str] = [starts[files.index(file)] + index for file, index in places]
    are_all_in_order = channels == list(range(starts[-1]))
    return RowFiles(files, None if are_all_in_order else channels)


def channels_of(rows: list[Row]) -> list[int | str] | None:
    """The rows as `Settings.channels`: by their names in the files, or else by their places."""
    names: list[int | str] = [name for row in rows for name in _names_in_file(row)]
    if len(set(names)) == len(rows):
        return names
    in_files = files_of(rows)
    return in_files.channels if in_files else None


def for_rows(settings: Settings, rows: list[Row]) -> Settings:
    """The inverse of `channels_of`: the settings with their channels as the rows' titles."""
    if settings.channels is None:
        return settings
    rows = [row for row in rows if RESULT not in row.layer.metadata]
    in_files = files_of(rows)
    indices = in_files.channels if in_files and in_files.channels else range(len(rows))
    titles: dict[int | str, str] = {}
    for index, row in zip(indices, rows, strict=True):
        titles[index] = row.title
        for name in _names_in_file(row):
            titles[name] = row.title
    return settings.changed(channels=[titles.get(given, given) for given in settings.channels])


def _names_in_file(row: Row) -> list[str]:
    origin = origin_of(row.layer)
    return origin.stack.channels if origin else []


def _in_file(row: Row) -> tuple[SourceFile, int] | None:
    """A row's file, and its channel there."""
    origin = origin_of(row.layer) if row.channel is None else None
    if origin:
        if not origin.path:
            return None
        return SourceFile(origin.path, origin.image, None, origin.count), origin.index
    stored = stored_image(row.layer, row.channel.axis if row.channel else None)
    is_unmoved = (row.stack().affine() == Stack([[0]]).affine()).all()
    if stored is None or not is_unmoved:
        return None
    file = SourceFile(row.layer.source.path, 0, stored.axes, stored.stack.sizes.get("C", 1))
    return file, row.channel.number if row.channel else 0
