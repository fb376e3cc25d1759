"""What files say that their channels are."""

import numpy as np
import pytest
import tifffile

from napari_scfnet import Stack, read, write
from napari_scfnet.formats.registry import WRITERS

PLANES = np.arange(2 * 16 * 18, dtype=np.uint16).reshape(2, 16, 18)
EPI = {"IlluminationType": "Epifluorescence"}


@pytest.mark.parametrize(
    ("channels", "kinds", "wavelengths"),
    [
        ([{"IlluminationType": "Transmitted"}, EPI], ["light", "stain"], []),
        ([EPI | {"ContrastMethod": "DIC"}, EPI | {"Fluor": "Cy5"}], ["light", "stain"], []),
        (
            [{"AcquisitionMode": "BrightField"}, {"AcquisitionMode": "WideField"}],
            ["light", None],
            [],
        ),
        (
            [{"Fluor": "TL Brightfield"}, {"EmissionWavelength": 520}],
            ["light", "stain"],
            [None, 520],
        ),
        (
            [{}, {"EmissionWavelength": 0.6, "EmissionWavelengthUnit": "µm"}],
            [None, "stain"],
            [None, 600],
        ),
        ([{"Fluor": "DiA"}, {"Name": "pH3", "Fluor": "Cy5"}], ["stain", "stain"], []),
        (
            [{"ContrastMethod": "Phase"}, {"Name": "S phase", "Fluor": "Cy5"}],
            ["light", "stain"],
            [],
        ),
        ([{"ContrastMethod": "PolarizedLight"}, {"Fluor": "dense phase"}], ["light", None], []),
        ([EPI, EPI], [], []),
        ([{"ContrastMethod": "Brightfield"}] * 2, [], []),
        ([{"EmissionWavelength": 500}] * 2, [], []),
        ([{"EmissionWavelength": 1}, {"Fluor": "None"}], [], []),
        (
            [{"Name": "T-PMT", "EmissionWavelength": 520}, {"EmissionWavelength": 460}],
            [None, "stain"],
            [None, 460],
        ),
    ],
)
def test_ome_channels_are_believed_where_they_are_no_default(
    tmp_path, channels, kinds, wavelengths
):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PLANES, metadata={"axes": "CYX", "Channel": channels})
    stack = read(path)
    assert stack.kinds == kinds
    assert stack.wavelengths == pytest.approx(wavelengths)


@pytest.mark.parametrize("format", WRITERS)
def test_kinds_and_wavelengths_survive_every_format(tmp_path, format):
    stack = Stack(PLANES, "CYX", kinds=["light", "stain"], wavelengths=[None, 520])
    if format == "png":
        stack = stack.select(C=1)
    path = tmp_path / f"a{WRITERS[format].suffixes[0]}"
    write(stack, path, format=format)
    assert read(path).kinds == stack.kinds
    assert read(path).wavelengths == stack.wavelengths


def test_qptiff_pages_name_their_marker_or_else_their_dye(tmp_path):
    pages = [
        "<Name>DAPI</Name><Color>0,0,255</Color>",
        "<Name>Cy5</Name><Biomarker>CD8</Biomarker>",
    ]
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as tiff:
        for plane, fields in zip(PLANES, pages, strict=True):
            xml = f"<Description>{fields}</Description>"
            tiff.write(plane, description=xml, software="PerkinElmer-QPI", metadata=None)
    stack = read(tmp_path / "a.qptiff")
    assert stack.channels == ["DAPI", "CD8"]
    assert stack.colors == [(0, 0, 1), None]
    assert stack.kinds == ["stain", "stain"]


@pytest.mark.parametrize("format", [name for name in WRITERS if name != "png"])
def test_control_characters_in_names_break_no_format(tmp_path, format):
    stack = Stack(PLANES, "CYX", name="a\x1b\udcff", channels=["GFP\0", "two\r\nlines\uffff"])
    path = tmp_path / f"a{WRITERS[format].suffixes[0]}"
    write(stack, path, format=format)
    assert read(path).channels == ["GFP", "two lines"]
