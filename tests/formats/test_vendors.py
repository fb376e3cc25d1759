"""CZI as its own library writes it, LIF built from its layout, and ND2 as its library gives it."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
from pylibCZIrw import czi

from napari_scfnet import Notice, read
from napari_scfnet.formats.vendor import czi as czi_reader

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
PLANE = np.random.default_rng(0).integers(300, 4000, (12, 14), np.uint16)


def save_czi(folder, places, **metadata):
    """At each place a plane that holds `PLANE` plus the digits of its S, T, C and Z."""
    with czi.create_czi(str(folder / "a.czi")) as file:
        for place in places:
            digits = np.dot([place.get(axis, 0) for axis in "STCZ"], [1000, 100, 10, 1])
            plane = {axis: index for axis, index in place.items() if axis != "S"}
            scene = place.get("S", 0)
            values = PLANE[..., None] + np.uint16(digits)
            file.write(values, location=(50 * scene - 7, 3), plane=plane, scene=scene)
        file.write_metadata(**metadata)
    return folder / "a.czi"


def digits(stack):
    return (stack.load() - PLANE)[..., 0, 0].tolist()


def test_a_czi_has_its_values_names_and_pixel_size(tmp_path):
    places = [{"C": c, "Z": z} for c in range(2) for z in range(3)]
    names = {0: "DAPI", 1: "GFP"}
    stack = read(save_czi(tmp_path, places, channel_names=names, scale_x=5e-7, scale_y=5e-7))
    assert digits(stack) == [[0, 1, 2], [10, 11, 12]]
    np.testing.assert_array_equal(stack.load()[0, 0], PLANE)
    assert stack.channels == ["DAPI", "GFP"]
    assert stack.scale == pytest.approx({"Y": 0.5, "X": 0.5})


def test_czi_indices_start_anywhere(tmp_path):
    places = [{"S": s, "T": 4, "C": c, "Z": z} for s in (2, 5) for c in (1, 2) for z in (3, 4)]
    assert digits(read(save_czi(tmp_path, places), image=1)) == [[5413, 5414], [5423, 5424]]


def test_each_czi_scene_has_its_own_planes_and_channels(tmp_path):
    places = [{"S": 0, "C": c, "Z": z} for c in range(2) for z in range(3)]
    places += [{"S": 1, "C": 1, "Z": z} for z in range(2)]
    stack = read(save_czi(tmp_path, places, channel_names={0: "DAPI", 1: "GFP"}), image=1)
    assert digits(stack) == [1010, 1011]
    assert stack.channels == ["GFP"]


def test_a_czi_that_was_stopped_gives_its_whole_time_points(tmp_path):
    places = [{"T": t, "C": c} for t in range(3) for c in range(2)]
    with pytest.warns(Notice, match="2 of 3 planned time points"):
        assert digits(read(save_czi(tmp_path, places[:-1]))) == [[0, 10], [100, 110]]


def test_a_czi_channel_of_one_plane_serves_every_z(tmp_path):
    places = [{"C": 0, "Z": z} for z in range(3)] + [{"C": 1, "Z": 1}]
    assert digits(read(save_czi(tmp_path, places))) == [[0, 1, 2], [11, 11, 11]]


@pytest.mark.parametrize("planes", [[0], [0, 2]])
def test_a_gap_in_a_czi_is_never_black_or_filled_in(tmp_path, planes):
    places = [{"C": 0, "Z": z} for z in range(3)] + [{"C": 1, "Z": z} for z in planes]
    with pytest.raises(OSError, match="missing, the first at Z=1, C=1"):
        read(save_czi(tmp_path, places))


@pytest.mark.parametrize("grey", [PLANE, PLANE.astype(np.float32) / 7])
def test_czi_channels_of_different_types_keep_their_values(tmp_path, grey):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.tile(np.uint8([1, 2, 3]), (*PLANE.shape, 1)), plane={"C": 0})
        file.write(grey[..., None], plane={"C": 1})
    values = read(tmp_path / "a.czi").load()
    assert values[0, 0, 0].tolist() == [3, 2, 1]
    np.testing.assert_array_equal(values[1, ..., 0], grey)


def test_a_czi_is_composed_in_bounded_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(czi_reader, "SIDE", 4)
    array = read(save_czi(tmp_path, [{}])).array
    for part in (np.s_[:, :], np.s_[1::3, 2:13:5], np.s_[::9, 5:6]):
        np.testing.assert_array_equal(array[part], PLANE[part])


def lif_series(name, dimensions, settings=""):
    """The XML of a two-channel series of 8 bits; `dimensions` has each one's code and length."""
    described = ""
    step = 1
    for index, (code, length) in enumerate(dimensions):
        described += (
            f'<DimensionDescription DimID="{code}" NumberOfElements="{length}" Origin="0" '
            f'Length="{code * (length - 1) * 1e-6}" Unit="m" BitInc="0" BytesInc="{step}"/>'
        )
        step *= length * (2 if index == 1 else 1)
    plane_bytes = dimensions[0][1] * dimensions[1][1]
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" Min="0" Max="255" '
        'NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" '
        f'LUTName="Green" BitInc="0" BytesInc="{c * plane_bytes}"/>'
        for c in range(2)
    )
    xml = (
        f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{described}</Dimensions></ImageDescription>"
        f'<Attachment Name="HardwareSetting">{settings}</Attachment></Image></Data>'
        f'<Memory Size="{step}" MemoryBlockID="{name}"/></Element>'
    )
    return name, xml, step


def save_lif(folder, *series):
    elements = "".join(xml for _, xml, _ in series)
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="all">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    content = struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le")
    for name, _, size in series:
        content += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, size, 0x2A, len(name))
        content += name.encode("utf-16-le") + bytes(range(size))
    (folder / "a.lif").write_bytes(content)
    return folder / "a.lif"


def test_lif_lists_vertical_sections_and_names_line_scans(tmp_path):
    section = lif_series("section", [(1, 5), (3, 4)])
    stack = read(save_lif(tmp_path, section, lif_series("line", [(1, 5), (4, 6)])))
    assert stack.images == ("section",)
    np.testing.assert_array_equal(stack.load(), np.arange(40).reshape(2, 4, 5))
    assert stack.scale == pytest.approx({"Y": 3, "X": 1})
    assert "Left out: line (a line or point scan)." in stack.notes


def test_lif_channels_go_by_the_active_detectors(tmp_path):
    settings = (
        '<ATLConfocalSettingDefinition><DetectorList><Detector Channel="1" IsActive="0"/>'
        '<Detector Channel="2" IsActive="1"/><Detector Name="PMT Trans" IsActive="1"/>'
        '</DetectorList><Spectro><MultiBand Channel="1" LeftWorld="400" RightWorld="450"/>'
        '<MultiBand Channel="2" LeftWorld="500" RightWorld="540" DyeName="Leica/EGFP"/>'
        "</Spectro></ATLConfocalSettingDefinition>"
    )
    stack = read(save_lif(tmp_path, lif_series("cells", [(1, 5), (2, 4)], settings)))
    assert stack.channels == ["EGFP", ""]
    assert stack.kinds == ["stain", "light"]
    assert stack.wavelengths == [520, None]


@pytest.fixture
def nd2_file(tmp_path, monkeypatch):
    """No library writes ND2, so this stands in for the one that reads it."""

    def make(values, axes, offsets=None, channels=()):
        depth = sum(axis not in "CYXS" for axis in axes)
        frames = values.reshape(-1, *values.shape[depth:])
        file = SimpleNamespace(
            sizes=dict(zip(axes, values.shape, strict=True)),
            shape=values.shape,
            dtype=values.dtype,
            is_legacy=False,
            read_frame=frames.__getitem__,
            close=list,
            metadata=SimpleNamespace(channels=channels),
            attributes=SimpleNamespace(compressionType=None),
            experiment=[],
            _rdr=SimpleNamespace(_frame_offsets=offsets or dict.fromkeys(range(len(frames)), 0)),
        )
        monkeypatch.setattr("nd2.ND2File", lambda path: file)
        (tmp_path / "a.nd2").write_bytes(bytes(values.nbytes))
        return tmp_path / "a.nd2"

    return make


def test_nd2_colour_is_stored_blue_first(nd2_file):
    stored = np.tile(np.uint8([10, 20, 30]), (4, 5, 1))
    assert read(nd2_file(stored, "YXS")).load()[0, 0].tolist() == [30, 20, 10]


def test_nd2_frames_that_are_absent_or_past_the_end(nd2_file):
    values = np.broadcast_to(PLANE, (3, 2, *PLANE.shape))
    path = nd2_file(values, "TPYX", dict.fromkeys(range(5), 0) | {5: values.nbytes})
    assert [read(path, image=position).sizes["T"] for position in range(2)] == [3, 2]
    with pytest.raises(OSError, match="missing, the first at T=0, Z=1"):
        read(nd2_file(values, "TZYX", dict.fromkeys([0, 2, 3, 4, 5], 0)))


def test_an_nd2_channel_of_one_plane_serves_every_z(nd2_file):
    values = np.arange(1, 13, dtype=np.uint8).reshape(2, 3, 2, 1, 1) * np.ones((4, 5), np.uint8)
    values[:, [0, 2], 0] = 0
    found = read(nd2_file(values, "TZCYX")).load()[..., 0, 0]
    assert found.tolist() == [[[3, 3, 3], [2, 4, 6]], [[9, 9, 9], [8, 10, 12]]]


def test_nd2_calls_every_channel_fluorescence(nd2_file):
    def channel(emission, *flags):
        return SimpleNamespace(
            channel=SimpleNamespace(name="", color=(0, 0, 0), emissionLambdaNm=emission),
            microscope=SimpleNamespace(modalityFlags=["fluorescence", *flags]),
            volume=SimpleNamespace(axesCalibration=[1] * 3, axesCalibrated=[True] * 3),
        )

    channels = [channel(None), channel(None, "diContrast"), channel(520)]
    stack = read(nd2_file(np.stack([PLANE] * 3), "CYX", channels=channels))
    assert stack.kinds == [None, "light", "stain"]
