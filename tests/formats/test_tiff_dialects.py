"""What other programs mean by their TIFF tags."""

import json
import struct

import numpy as np
import pytest
import tifffile

from napari_scfnet import Notice, read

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
