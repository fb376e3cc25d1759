"""What slide scanners write into a TIFF page's description."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from napari_scfnet.core.kinds import Kind
from napari_scfnet.formats.channels import Channel, describe_channels
from napari_scfnet.formats.stored import color_of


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
