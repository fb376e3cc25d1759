"""What OME-XML says about each image, in any version of its schema."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from napari_scfnet.formats.stored import color_of
from napari_scfnet.stack import Color
from napari_scfnet.units import ratio, symbol

STEPS = {"T": "TimeIncrement", "Z": "PhysicalSizeZ", "Y": "PhysicalSizeY", "X": "PhysicalSizeX"}


def metadata_file(xml: str) -> str | None:
    """The name of the file that holds the real XML, if this is only a pointer."""
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    return None if pointer is None else pointer.get("MetadataFile")


def data_files(xml: str) -> list[str]:
    names = (
        uuid.get("FileName")
        for uuid in ElementTree.fromstring(xml).iterfind(".//{*}TiffData/{*}UUID")
    )
    return list(dict.fromkeys(name for name in names if name))


def describe_images(xml: str) -> list[tuple[dict[str, Any], str | None]]:
    """For each image, keywords of Stack and its description."""
    images = ElementTree.fromstring(xml).iterfind("{*}Image[{*}Pixels]")
    return [(_about(image), image.findtext("{*}Description")) for image in images]


def _about(image: Element) -> dict[str, Any]:
    pixels = image.findall("{*}Pixels")[0]
    channels = pixels.findall("{*}Channel") or image.findall("{*}LogicalChannel")
    units = {
        a: symbol(pixels.get(f"{key}Unit", "s" if a == "T" else "µm")) for a, key in STEPS.items()
    }
    origin = {}
    for plane in pixels.findall("{*}Plane[@TheZ='0']")[:1]:
        for axis in "ZYX":
            # Without a unit, a position is in the microscope's own frame and says nothing.
            unit = symbol(plane.get(f"Position{axis}Unit"))
            if unit and f"Position{axis}" in plane.attrib and STEPS[axis] in pixels.attrib:
                origin[axis] = float(plane.attrib[f"Position{axis}"]) * ratio(unit, units[axis])
    return {
        "scale": {a: float(pixels.get(key, "0").replace(",", ".")) for a, key in STEPS.items()},
        "units": units,
        "origin": origin,
        "channels": [channel.get("Name", "") for channel in channels],
        "colors": [_color(channel.get("Color")) for channel in channels],
    }


def _color(rgba: str | None) -> Color | None:
    return color_of(*(int(rgba) % 2**32).to_bytes(4)[:3]) if rgba else None
