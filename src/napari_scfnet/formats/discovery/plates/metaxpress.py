"""MetaXpress plates. Their HTD file lists no images, but says what the names of the files mean."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_scfnet.formats.discovery.extras import listed
from napari_scfnet.formats.discovery.groups import ChannelFacts
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.discovery.plates.index import Plane, PlateIndex, well_name
from napari_scfnet.formats.discovery.words import GUID

NAME = re.compile(r"(?P<image>(?:.*_)?(?P<well>[A-Z]{1,2}\d\d)(?:_s\d+)?)(?:_(?P<wave>w\d+))?")


def read_indexes(folder: Path, paths: Sequence[Path]) -> list[PlateIndex]:
    """One for each HTD file; and one for other files, if they have MetaXpress's projections."""
    planes = [plane for plane in map(_plane, paths) if plane]
    if not planes:
        return []
    indexes = []
    descriptions = _descriptions(folder, planes[0].path)
    for description in descriptions:
        start = f"{description.stem}_" if len(descriptions) > 1 else ""
        own = [plane for plane in planes if plane.path.name.startswith(start)]
        planes = [plane for plane in planes if not plane.path.name.startswith(start)]
        if own:
            indexes.append(_described(folder, own, description))
    projection = next((plane for plane in planes if plane.path.parent.name == "ZStep_0"), None)
    if projection and _tags(projection.path):
        indexes.append(PlateIndex(folder, planes, {}, _z_step(planes)))
    return indexes


def _descriptions(folder: Path, example: Path) -> list[Path]:
    """Longest name first, since one plate's name may begin with another's."""
    for place in (folder, example.parent.parent, example.parent):
        if place.is_relative_to(folder) and (found := list(place.glob("*.[Hh][Tt][Dd]"))):
            return sorted(found, key=lambda path: (-len(path.name), path.name))
    return []


def _plane(path: Path) -> Plane | None:
    match = NAME.fullmatch(GUID.sub("", stem(path)))
    if match is None:
        return None
    folders = "/".join(path.parts[-3:-1])
    time = re.search(r"TimePoint_(\d+)", folders)
    step = re.search(r"ZStep_(\d+)", folders)
    return Plane(
        path=path,
        image=match["image"],
        channel=match["wave"] or "w1",
        time=int(time[1]) if time else 1,
        z=(int(step[1]) or None) if step else None,
    )


def _described(folder: Path, planes: list[Plane], description: Path) -> PlateIndex:
    lines = description.read_text("latin-1").split("\n")
    rows = csv.reader((line.replace("\r", "") for line in lines), skipinitialspace=True)
    entries = {row[0]: row[1:] for row in rows if len(row) > 1}
    channels = {
        f"w{key.removeprefix('WaveName')}": ChannelFacts(values[0])
        for key, values in entries.items()
        if key.startswith("WaveName")
    }
    index = PlateIndex(folder, planes, channels, _z_step(planes))
    absent = _absent(entries, planes)
    if absent:
        index.notes.append(f"{description.name} lists more than is here: {listed(absent)}.")
    return index


def _absent(entries: dict[str, list[str]], planes: list[Plane]) -> list[str]:
    """The channels, planes, time points and wells of which the plate has no file at all."""
    waves = {plane.channel for plane in planes}
    absent = []
    for number in range(1, int(entries.get("NWavelengths", [0])[0]) + 1):
        is_taken = entries.get(f"WaveCollect{number}") != ["0"]
        if is_taken and f"w{number}" not in waves:
            absent.append(entries.get(f"WaveName{number}", [f"w{number}"])[0])
    steps = {plane.z for plane in planes} - {None}
    if steps:
        planned = range(1, int(entries.get("ZSteps", [0])[0]) + 1)
        absent += [f"ZStep_{z}" for z in planned if z not in steps]
    times = {plane.time for plane in planes}
    planned = range(1, int(entries.get("TimePoints", [0])[0]) + 1)
    absent += [f"TimePoint_{time}" for time in planned if time not in times]
    words = {word for plane in planes for word in plane.image.split("_")}
    for key, flags in entries.items():
        if key.startswith("WellsSelection"):
            row = int(key.removeprefix("WellsSelection"))
            wells = [well_name(row, n) for n, flag in enumerate(flags, 1) if flag == "TRUE"]
            absent += [well for well in wells if well not in words]
    return absent


def _z_step(planes: list[Plane]) -> dict[str, float]:
    """From the first field's tags: the step that was asked for, else that which the stage took."""
    first = planes[0]
    own = [plane for plane in planes if (plane.image, plane.time) == (first.image, first.time)]
    if len({plane.z for plane in own} - {None}) < 2:
        return {}
    for plane in own:
        if plane.z is None and (step := _tags(plane.path).get("Z Projection Step Size")):
            return {"Z": abs(float(step))}
    for channel in sorted({plane.channel for plane in own}):
        paths = {plane.z: plane.path for plane in own if plane.channel == channel and plane.z}
        if len(paths) > 1:
            bottom = _tags(paths[min(paths)]).get("z-position", 0)
            top = _tags(paths[max(paths)]).get("z-position", 0)
            if top != bottom:
                return {"Z": round(abs(top - bottom) / (max(paths) - min(paths)), 3)}
    return {}


def _tags(path: Path) -> dict[str, Any]:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            return dict((tiff.metaseries_metadata or {}).get("PlaneInfo", {}))
    except Exception:  # a damaged file fails in its own image's turn
        return {}
