"""What other programs mean by their TIFF tags."""

import json
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_scfnet import Notice, Stack, read, write

PLANES = np.arange(4 * 8 * 9, dtype=np.uint16).reshape(4, 8, 9)
PER_CM = {"resolution": (2e4, 2e4), "resolutionunit": "centimeter"}
METASERIES = (
    '<MetaData><PlaneInfo><prop id="spatial-calibration-state" type="bool" value="on"/>'
    '<prop id="spatial-calibration-x" type="float" value="0.5"/>'
    '<prop id="spatial-calibration-y" type="float" value="0.5"/>'
    '<prop id="spatial-calibration-units" type="string" value="um"/></PlaneInfo></MetaData>'
)


def saved(folder, values=PLANES[0], **options):
    tifffile.imwrite(folder / "a.tif", values, **{"metadata": None} | options)
    return folder / "a.tif"


@pytest.mark.parametrize(
    "options",
    [
        {"description": "ImageJ=\nimages=1\n", **PER_CM},
        {"description": "ImageJ=1.53\nunit=um\n", **PER_CM},
        {"description": "ImageJ=1.53\nunit=inch\n", "resolution": (50800, 50800)},
        {"description": "ImageJ=1.53\nunit=\\u03BCm\n", "resolution": (2, 2)},
        {"description": METASERIES, "software": "MetaSeries"},
        {"values": PLANES[:2], "metadata": {}, **PER_CM},
        {"description": "Aperio Image Library\n9x8|AppMag = 20|MPP = 0,5|Left = 2"},
        {"metadata": {"unit": "um"}, "resolution": (2, 2)},
        {"metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}},
    ],
)
def test_half_a_micrometre_in_many_spellings(tmp_path, options, recwarn):
    stack = read(saved(tmp_path, **options))
    assert (stack.scale["X"], stack.units["X"]) == (pytest.approx(0.5), "µm")


def test_four_grey_samples_are_channels_and_cmyk_is_refused(tmp_path):
    assert read(saved(tmp_path, PLANES, photometric="minisblack", planarconfig=2)).axes == "CYX"
    with pytest.raises(ValueError, match="CMYK"):
        read(saved(tmp_path, PLANES, photometric="separated", planarconfig=2))


def test_imagej_s_signed_values_and_indexed_colours(tmp_path):
    signed = read(saved(tmp_path, description="ImageJ=1.53\ncf=0\nc0=-32768.0\nc1=1.0\n"))
    np.testing.assert_array_equal(signed.load(), PLANES[0] - 32768.0)
    table = np.zeros((3, 256), np.uint16)
    table[0, 1] = 65535
    path = saved(
        tmp_path, np.ones((4, 5), "u1"), colormap=table, description="ImageJ=1\n8bitcolor=true"
    )
    assert read(path).shown().load()[0, 0].tolist() == [255, 0, 0]


def test_planes_appended_one_by_one_are_a_stack(tmp_path):
    for plane in PLANES:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    with pytest.warns(Notice, match="assumed ZYX"):
        np.testing.assert_array_equal(read(tmp_path / "a.tif").load(), PLANES)


def test_a_stack_taken_downward_lies_so(tmp_path):
    heights = {"PositionZ": [10, 8, 6, 4], "PositionZUnit": ["µm"] * 4}
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 2, "Plane": heights}
    stack = read(saved(tmp_path, PLANES, ome=True, photometric="minisblack", metadata=metadata))
    assert [stack.position({"Z": z})["Z"] for z in range(4)] == heights["PositionZ"]


def micro_manager(path, places, **plan):
    """Pages at (C, Z, T, position), each filled with those four digits."""
    images = "".join(
        f'<Image><Pixels PhysicalSizeX="1"><Plane TheZ="0" PositionX="{x}" PositionXUnit="um"/>'
        "</Pixels></Image>"
        for x in (100, 900)
    )
    xml = f"<OME>{images}</OME>".encode() + b"\0"
    summary = json.dumps({"MicroManagerVersion": "2", "Frames": 1} | plan).encode()
    content = bytearray(40) + summary + xml + b"{     }\0"
    xml_at, first, index = 40 + len(summary), len(content), b""
    for place in places:
        at = len(content)
        numbers = {256: 8, 257: 8, 258: 16, 259: 1, 262: 1, 273: at + 162, 277: 1, 278: 8, 279: 128}
        tags = {code: (4, 1, value) for code, value in (numbers | {284: 1, 296: 1}).items()}
        tags |= {270: (2, len(xml), xml_at), 51123: (2, 8, xml_at + len(xml))}
        content += struct.pack("<H", len(tags))
        content += b"".join(struct.pack("<HHII", code, *tags[code]) for code in sorted(tags))
        content += struct.pack("<I", 0 if place == places[-1] else at + 290)
        content += np.full(64, np.dot(place, [1000, 100, 10, 1]), "<u2").tobytes()
        index += struct.pack("<5I", *place, at)
    marks = 54773648, len(content), 483765892, 0, 99384722, 0, 2355492, len(summary)
    content[:40] = b"II*\0" + struct.pack("<9I", first, *marks)
    path.write_bytes(content + struct.pack("<II", 3453623, len(places)) + index)
    return path


def test_micro_manager_positions_that_were_stopped_early(tmp_path):
    for position in range(2):
        places = [(0, 0, time, position) for time in range(3 - position)]
        path = tmp_path / f"a_MMStack_Pos{position}.ome.tif"
        micro_manager(path, places, Frames=10, Positions=2)
    with pytest.warns(Notice, match="2 of 10 planned time points"):
        stack = read(path, image=1)
    assert (stack.load()[:, 0, 0].tolist(), stack.origin["X"]) == ([1, 11], 900)


def test_a_micro_manager_channel_of_one_plane_serves_every_z(tmp_path):
    places = [(0, 0, 0, 0), (0, 1, 0, 0), (1, 1, 0, 0), (0, 2, 0, 0)]
    stack = read(micro_manager(tmp_path / "a_MMStack.ome.tif", places, Channels=2, Slices=3))
    assert stack.load()[..., 0, 0].tolist() == [[0, 100, 200], [1100] * 3]


def test_a_micro_manager_stack_cut_after_one_plane_is_not_repeated(tmp_path):
    places = [(0, 0, 0, 0), (0, 1, 0, 0), (1, 0, 0, 0)]
    path = tmp_path / "a_MMStack.ome.tif"
    with pytest.raises(OSError, match="missing"):
        read(micro_manager(path, places, Channels=2, Slices=2))
    settings = json.dumps({"channels": [{"doZStack": True}, {"doZStack": False}]})
    stack = read(micro_manager(path, places, Channels=2, Slices=2, MdaSettings=settings))
    assert stack.load()[1, :, 0, 0].tolist() == [1000, 1000]


@pytest.mark.parametrize(
    ("resolution", "unit", "microns", "is_noted"),
    [
        (400, "centimeter", 25, False),
        (10, "centimeter", 1000, False),
        (508, "inch", 50, False),
        (300, "inch", None, True),
        (118.11, "centimeter", None, True),
        (72, "inch", None, False),
        (28, "centimeter", None, False),
        (2, "inch", None, False),
        (1, "centimeter", None, False),
    ],
)
def test_only_a_usual_print_size_is_no_calibration(
    tmp_path, recwarn, resolution, unit, microns, is_noted
):
    stack = read(saved(tmp_path, resolution=(resolution, resolution), resolutionunit=unit))
    assert stack.scale.get("X") == microns
    assert bool(stack.notes) == is_noted


def test_a_png_s_resolution_is_read_alike(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png", dpi=(50800, 50800))
    assert read(tmp_path / "a.png").scale == pytest.approx({"Y": 0.5, "X": 0.5})


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"unit": "inch", "spacing": 0.01}, "resolution": (200, 200)},
        {"metadata": {"unit": "um", "spacing": 254}, "resolution": (1 / 127, 1 / 127)},
        {
            "ome": True,
            "metadata": {"PhysicalSizeZ": 0.01, "PhysicalSizeZUnit": "in", "PhysicalSizeX": 127},
        },
    ],
)
def test_plane_spacing_in_inches_and_in_tifffile_s_own_description(tmp_path, options):
    options["metadata"]["axes"] = "ZYX"
    affine = read(saved(tmp_path, PLANES, photometric="minisblack", **options)).affine("µm")
    assert affine.diagonal()[[0, 2]] == pytest.approx([254, 127])


def test_tifffile_s_own_description_names_channels(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["a", "b"]}}
    assert read(saved(tmp_path, PLANES[:2], metadata=metadata)).channels == ["a", "b"]


@pytest.mark.parametrize(("times", "interval"), [([0, 5, 10, 15], 5), ([0, 1, 10, 15], None)])
def test_the_planes_times_give_the_interval_if_they_are_even(tmp_path, times, interval):
    metadata = {"axes": "TYX", "Plane": {"DeltaT": times}}
    stack = read(saved(tmp_path, PLANES, ome=True, photometric="minisblack", metadata=metadata))
    assert stack.scale.get("T") == interval


def test_imagej_files_are_written_in_micrometres_and_seconds(tmp_path):
    scale = {"T": 2, "Z": 3, "Y": 0.5, "X": 0.5}
    units = {"T": "min", "Z": "mm", "Y": "mm", "X": "mm"}
    write(Stack(PLANES.reshape(2, 2, 8, 9), scale=scale, units=units), tmp_path / "a.imagej.tif")
    with tifffile.TiffFile(tmp_path / "a.imagej.tif") as tiff:
        tags = tiff.imagej_metadata
        assert (tags["unit"], tags["spacing"], tags["finterval"]) == ("um", 3000, 120)
        assert tiff.pages[0].resolution == pytest.approx((1 / 500, 1 / 500))
    found = read(tmp_path / "a.imagej.tif")
    assert (found.scale, found.units) == (scale, units)


@pytest.mark.parametrize(
    ("ome", "options", "name"),
    [
        (False, {"subfiletype": 1, "metadata": None}, "thumbnail"),
        (True, {"metadata": {"Name": "macro image"}}, "macro image"),
    ],
)
def test_side_pictures_are_named_and_left_out(tmp_path, ome, options, name):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=ome) as tiff:
        tiff.write(PLANES[0], metadata={} if ome else None)
        tiff.write(np.zeros((5, 5, 3), np.uint8), **options)
    with pytest.warns(Notice, match=f"Left out: {name}"):
        assert len(read(tmp_path / "a.tif").images) == 1


def test_a_control_character_in_another_program_s_ome_xml(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["a#", "b"]}}
    path = saved(tmp_path, PLANES[:2], ome=True, metadata=metadata)
    path.write_bytes(path.read_bytes().replace(b"a#", b"a\x07"))
    assert read(path).channels == ["a", "b"]
