"""What OME-XML says about each image, in any version of its schema."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_scfnet.core.stack import Color
from napari_scfnet.core.units import ratio, symbol
from napari_scfnet.formats.channels import Channel, describe_channels, number_in
from napari_scfnet.formats.stored import color_of

STEPS = {"T": "TimeIncrement", "Z": "PhysicalSizeZ", "Y": "PhysicalSizeY", "X": "PhysicalSizeX"}
EVEN = 0.1  # share of the interval by which the time points may stray
METHODS = ("IlluminationType", "ContrastMethod", "AcquisitionMode", "Mode")


def legal(xml: str) -> str:
    """Without the control characters that some programs copy into it from a name."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", xml)


def metadata_file(xml: str) -> str | None:
    """The name of the file that holds the real XML, if this is only a pointer."""
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    return None if pointer is None else pointer.get("MetadataFile")


def data_files(xml: str) -> list[str]:
    files = ElementTree.fromstring(xml).iterfind(".//{*}TiffData/{*}UUID")
    return list(dict.fromkeys(name for file in files if (name := file.get("FileName"))))


def describe_images(xml: str) -> list[tuple[dict[str, Any], str | None]]:
    """For each image, keywords of Stack and its description."""
    images = ElementTree.fromstring(xml).findall("{*}Image[{*}Pixels]")
    images = [image for image in images if image.find(".//{*}TiffData") is not None] or images
    return [(_about(image), image.findtext("{*}Description")) for image in images]


def _about(image: Element) -> dict[str, Any]:
    pixels = image.findall("{*}Pixels")[0]
    channels = pixels.findall("{*}Channel") or image.findall("{*}LogicalChannel")
    units = {
        a: symbol(pixels.get(f"{key}Unit", "s" if a == "T" else "µm")) for a, key in STEPS.items()
    }
    first = _position(pixels, 0, units)
    second = _position(pixels, 1, units)
    about: dict[str, Any] = {
        "scale": {a: float(pixels.get(key, "0").replace(",", ".")) for a, key in STEPS.items()},
        "units": units,
        "origin": first,
    }
    about |= describe_channels([_channel(channel) for channel in channels])
    if not about["scale"]["T"]:
        about["scale"]["T"] = _interval(pixels)
        units["T"] = "s"
    is_downward = "Z" in first and "Z" in second and second["Z"] < first["Z"]
    if is_downward:
        about["orientation"] = np.diag([-1, 1, 1])
    return about


def _channel(element: Element) -> Channel:
    emission = number_in(element.get("EmissionWavelength", element.get("EmWave")))
    unit = symbol(element.get("EmissionWavelengthUnit", "nm"))
    return Channel(
        name=element.get("Name", ""),
        color=_color(element.get("Color")),
        methods=frozenset(element.get(key, "") for key in METHODS),
        dye=element.get("Fluor", ""),
        emission=emission and emission * ratio(unit, "nm"),
    )


def _interval(pixels: Element) -> float:
    """In seconds, from the planes' own times; 0 unless they follow evenly."""
    times = {}
    for plane in pixels.iterfind("{*}Plane[@TheZ='0'][@TheC='0'][@TheT][@DeltaT]"):
        factor = ratio(symbol(plane.get("DeltaTUnit", "s")), "s")
        times[int(plane.attrib["TheT"])] = factor * (number_in(plane.get("DeltaT")) or 0)
    gaps = np.diff([times[index] for index in sorted(times)])
    are_even = len(gaps) and np.ptp(gaps) <= EVEN * gaps.mean()
    return float(gaps.mean()) if are_even and len(times) == int(pixels.get("SizeT", 0)) else 0


def _position(pixels: Element, z: int, units: dict[str, str | None]) -> dict[str, float]:
    """Where a plane lies. Without a unit, that is the microscope's own frame and says nothing."""
    plane = pixels.find(f"{{*}}Plane[@TheZ='{z}']")
    if plane is None:
        return {}
    position = {}
    for axis in "ZYX":
        key = f"Position{axis}"
        unit = symbol(plane.get(f"{key}Unit"))
        if unit and key in plane.attrib and STEPS[axis] in pixels.attrib:
            position[axis] = float(plane.attrib[key]) * ratio(unit, units[axis])
    return position


def _color(rgba: str | None) -> Color | None:
    return color_of(*(int(rgba) % 2**32).to_bytes(4)[:3]) if rgba else None
