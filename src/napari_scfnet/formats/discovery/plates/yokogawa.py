"""The measurement files of Yokogawa's CellVoyager and CQ1."""

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from napari_scfnet.core.kinds import Kind
from napari_scfnet.formats.discovery.extras import listed
from napari_scfnet.formats.discovery.groups import ChannelFacts
from napari_scfnet.formats.discovery.plates.index import (
    Plane,
    PlateIndex,
    elements,
    local_name,
    well_name,
)

NAMES = ("MeasurementData.mlf",)
DETAIL = "MeasurementDetail.mrf"
LIGHT = re.compile("bright ?field|phase|dpc", re.I)

Record = dict[str, str]  # an element's attributes, and its text


def read_index(path: Path) -> PlateIndex:
    folder = path.parent
    records = _records(path, "MeasurementRecord")
    images = [record for record in records if record.get("Type", "IMG") == "IMG"]
    facts = _channels(folder)
    actions = defaultdict(set)  # that took a channel's planes in one field
    for record in images:
        if not _is_projection(record):
            actions[_field(record), record["Ch"]].add(record.get("ActionIndex"))
    repeated = {number for (_, number), found in actions.items() if len(found) > 1}
    timelines = {record.get("TimelineIndex") for record in images}

    planes = []
    channels = {}
    for record in images:
        channel = f"ch{record['Ch']}"
        if record["Ch"] in repeated:
            channel += f" action {record['ActionIndex']}"
        channels[channel] = facts.get(record["Ch"], ChannelFacts())
        image = _field(record) if len(timelines) > 1 else _field(record).rpartition("_")[0]
        planes.append(_plane(folder, record, image, channel))
    index = PlateIndex(folder, planes, channels)
    errors = [record["text"] for record in records if record.get("Type") == "ERR"]
    if errors:
        index.notes.append(f"{path.name} reports images that were not taken: {listed(errors)}.")
    return index


def _plane(folder: Path, record: Record, image: str, channel: str) -> Plane:
    return Plane(
        path=folder / record["text"].replace("\\", "/"),
        image=image,
        channel=channel,
        time=int(record.get("TimePoint", 1)),
        z=None if _is_projection(record) else int(record.get("ZIndex", 1)),
        height=float(record["Z"]) if "Z" in record else None,
        seconds=datetime.fromisoformat(record["Time"]).timestamp() if "Time" in record else None,
    )


def _field(record: Record) -> str:
    well = well_name(int(record["Row"]), int(record["Column"]))
    site = int(record.get("FieldIndex", 1))
    timeline = int(record.get("TimelineIndex", 1))
    return f"{well}_F{site:03}_L{timeline:02}"


def _is_projection(record: Record) -> bool:
    is_processed = record.get("ZImageProcessing", "None") not in ("", "None")
    return is_processed or record["text"].startswith("Projection")


def _channels(folder: Path) -> dict[str, ChannelFacts]:
    """The detail file has the pixel sizes, and the settings file that it names has the dyes."""
    described: dict[str, Record] = defaultdict(dict)
    setting_files = sorted(folder.glob("*.mes"))
    if (folder / DETAIL).exists():
        for record in _records(folder / DETAIL, "MeasurementChannel"):
            described[record["Ch"]] |= record
        for record in _records(folder / DETAIL, "MeasurementDetail"):
            named = record.get("MeasurementSettingFileName")
            setting_files.sort(key=lambda path: path.name != named)
    for path in setting_files[:1]:
        for record in _records(path, "Channel"):
            described[record.get("Ch", "")] |= record
    return {number: _facts(record) for number, record in described.items()}


def _facts(record: Record) -> ChannelFacts:
    height = float(record.get("VerticalPixelDimension", 0))
    width = float(record.get("HorizontalPixelDimension", 0))
    is_light = LIGHT.search(record.get("Kind", ""))
    band = re.match(r"BP(\d{3})", record.get("Acquisition", ""))
    return ChannelFacts(
        name=record.get("Fluorophore") or record.get("Target", ""),
        kind=Kind.LIGHT if is_light else None,
        wavelength=float(band[1]) if band and not is_light else None,
        pixel=(height, width) if height and width else None,
    )


def _records(path: Path, name: str) -> list[Record]:
    records = []
    for element in elements(path, name):
        record = {local_name(key): value for key, value in element.items()}
        record["text"] = (element.text or "").strip()
        records.append(record)
    return records
