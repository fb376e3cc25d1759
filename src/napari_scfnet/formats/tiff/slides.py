"""What slide scanners write into a TIFF page's description."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from napari_scfnet.core.kinds import Kind
from napari_scfnet.formats.channels import Channel, describe_channels, number_in
from napari_scfnet.formats.resolution import in_microns
from napari_scfnet.formats.stored import SIDE_PICTURE, color_of

SCANNERS = ("svs", "qpi", "ndpi", "scn", "bif", "philips", "avs")  # tifffile's kinds of series
SIDE_SERIES = ("thumbnail", "label", "macro", "map", "overview", "probability")


def side_picture(series: tifffile.TiffPageSeries) -> str | None:
    """What a series is, if it is only a thumbnail or a photograph of the slide."""
    name = (series.name or "").lower()
    if SIDE_PICTURE.fullmatch(name) or (series.kind in SCANNERS and name in SIDE_SERIES):
        return name
    return "thumbnail" if series.keyframe.is_reduced else None


def aperio_calibration(description: str) -> dict[str, Any]:
    """Keywords of Stack from the micrometres per pixel that an SVS file states."""
    match = re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", description)
    side = match and number_in(match[1])
    return in_microns({"Y": side, "X": side}) if side else {}


def qptiff_channels(series: tifffile.TiffPageSeries) -> dict[str, Any]:
    """Keywords of Stack. A scan in colour is brightfield; in any other, each page is a stain."""
    if "S" in series.axes:
        return {"kinds": [Kind.LIGHT]}
    return describe_channels(
        [_qptiff_channel(page.aspage().description) for page in series if page]
    )


def _qptiff_channel(xml: str) -> Channel:
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return Channel()
    dye = root.findtext("Name", "").strip()
    marker = (root.findtext("Biomarker/Name") or root.findtext("Biomarker", "")).strip()
    color = re.fullmatch(r"(\d+),(\d+),(\d+)", root.findtext("Color", ""))
    return Channel(
        name=marker or dye,
        color=color_of(*map(int, color.groups())) if color else None,
        dye=dye,
    )
