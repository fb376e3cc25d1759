"""The Index.xml that Harmony exports with the plates of an Opera Phenix or an Operetta."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element

from napari_scfnet.core import units
from napari_scfnet.core.kinds import Kind
from napari_scfnet.formats.discovery.groups import ChannelFacts
from napari_scfnet.formats.discovery.plates.index import Plane, PlateIndex, elements, local_name

NAMES = ("Index.idx.xml", "Index.xml", "Index.ref.xml")

Entries = dict[str, Element]


def read_index(path: Path) -> PlateIndex:
    planes = []
    # Older versions describe the channel with each image, and newer ones once, in a map.
    channels: dict[str, Entries] = defaultdict(dict)
    for element in elements(path, "Image", "Entry"):
        entries = {local_name(child.tag): child for child in element}
        number = element.get("ChannelID") or _text(entries, "ChannelID")
        if not number:  # a well's reference to an image
            continue
        channel = f"ch{number}"
        channels[channel] |= entries
        if "Row" in entries:
            planes.append(_plane(path.parent, entries, channel))
    facts = {channel: _facts(entries) for channel, entries in channels.items()}
    return PlateIndex(path.parent, planes, facts)


def _plane(folder: Path, entries: Entries, channel: str) -> Plane:
    row = int(_text(entries, "Row"))
    column = int(_text(entries, "Col"))
    site = int(_text(entries, "FieldID") or 1)
    image = f"r{row:02}_c{column:02}_f{site:02}"
    z = int(_text(entries, "PlaneID") or 1)
    # An image that could not be taken is listed without a file.
    name = _text(entries, "URL").replace("\\", "/") or f"the image of {channel} in plane {z}"
    time = int(_text(entries, "TimepointID") or 0)
    height = _microns(entries, "PositionZ")
    return Plane(folder / name, image, channel, time, z, height, _seconds(entries))


def _facts(entries: Entries) -> ChannelFacts:
    height = _microns(entries, "ImageResolutionY")
    width = _microns(entries, "ImageResolutionX")
    is_light = _text(entries, "ChannelType").lower() == "brightfield"
    return ChannelFacts(
        name=_text(entries, "ChannelName"),
        kind=Kind.LIGHT if is_light else None,
        wavelength=float(_text(entries, "MainEmissionWavelength") or 0) or None,
        pixel=(height, width) if height and width else None,
    )


def _seconds(entries: Entries) -> float | None:
    if offset := _text(entries, "MeasurementTimeOffset"):
        return float(offset)
    moment = _text(entries, "AbsTime")
    return datetime.fromisoformat(moment).timestamp() if moment else None


def _microns(entries: Entries, name: str) -> float | None:
    text = _text(entries, name)
    if not text:
        return None
    unit = units.symbol(entries[name].get("Unit", "m"))
    return round(float(text) * units.ratio(unit, "µm"), 9)


def _text(entries: Entries, name: str) -> str:
    return (entries[name].text or "").strip() if name in entries else ""
