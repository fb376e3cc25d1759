"""Folders as instruments name them. Each file is filled with a value that tells its place."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import save_ome, specimen
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_scfnet import read
from napari_scfnet.batch.jobs import find_jobs
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.formats.discovery.naming import group

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")


def save(path, value=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, np.full((6, 7), value, np.uint16), metadata=None, **options)


def corners(stack):
    return stack.load()[..., 0, 0].tolist()


@pytest.mark.parametrize(
    ("template", "images", "channels"),
    [
        ("{i}_{c}", "A01|A02", "DAPI|Phase Contrast"),
        ("{i}_{c}", "A01", "DAPI|GFP|Phase_Contrast"),
        ("{i}_{c}", "ctrl|drug", "DAPI|Outer Membrane|Alexa Fluor 488"),
        ("{i}_{c}", "A01|A02", "actin|nuclear pore complex"),
        ("{i}_{c}", "A01|A02", "inner ring|outer shell"),
        ("{i}_{c}", "A01", "DAPI|Wheat Germ Agglutinin"),
        ("{c}_{i}", "s1|s2", "Hoechst 33342|GFP"),
        ("exp_{c}_{i}", "s1|s2", "w1DIC|w2CSU 488|w3CSU 561"),
        ("exp_{c}_{i}", "s1|s2", "w1|w2GFP"),
        ("{i}_01_{c}_001", "A1|B1", "1_1_DAPI|2_1_Bright Field|3_1_Digital Phase Image"),
        ("{i}(fld 1 wv {c})", "A - 01|B - 01|B - 02", "UV - DAPI|TL-Brightfield - dsRed"),
        ("{i}(wv {c})", "A - 1|A - 2", "UV - DAPI|Blue - FITC"),
        ("{i}_{c}", "C03|C04", "actin|tubulin"),
        ("{i}_{c}", "C01|D01", "actin|tubulin"),
        ("{i}_{c}", "Q01|AA01", "actin|tubulin"),
        ("{i}F0001T0001Z001{c}", "W0001|W0002", "C1|C2"),
        ("{i}f01{c}", "r01c01|r01c02", "-actin|-tubulin"),
        ("plate_{i}{c}", "C01|C02|C03", ""),
        ("plate_{i}{c}", "C1|D1", ""),
        ("{i}{c}", "A - 01|B - 01", ""),
        ("{i}{c}", "r01c01f01|r01c02f01", ""),
        ("{i}{c}", "A01_DAPI|A01_DAPI_denoised", ""),
        ("{i}_{c}", "wild type|mutant", "DAPI|GFP"),
    ],
)
def test_names_group_into_images(template, images, channels):
    expected = {
        frozenset(Path(template.format(i=i, c=c) + ".tif") for c in channels.split("|"))
        for i in images.split("|")
    }
    stray = Path("all wells.tif")
    groups = group([stray, *itertools.chain(*expected)], apart=True)
    found = {frozenset(image.files.values()) for _, image in groups}
    assert found == expected | {frozenset([stray])}


def test_files_that_are_named_after_their_channels_alone(tmp_path):
    for name in ("DAPI", "GFP", "Cell Membrane"):
        save(tmp_path / f"{name}.tif")
    assert read(tmp_path).channels == ["Cell Membrane", "DAPI", "GFP"]


SCHEMES = [
    ("{well}_w{c}_z{z}_t{t}", None),
    ("exp {well} t{t:03} z{z:02} {dye}", None),
    ("TimePoint_{t}/ZStep_{z}/p_{well}_w{c}", None),
    ("{well}(fld 1 wv {dye} z {z} time {t} - {t}70ms)", None),
    ("stain{c}/{well}_t{t}_z{z}", "{channel}/{image}_t*"),
]
PLACES = list(itertools.product((1, 2), (1, 2), (1, 2), (1, 2, 3)))  # well, T, C, Z


@settings(max_examples=40)
@given(st.sampled_from(SCHEMES), st.sets(st.sampled_from(PLACES), max_size=3), st.randoms())
def test_an_incomplete_set_is_right_or_refused(tmp_path_factory, scheme, absent, random):
    folder = tmp_path_factory.mktemp("plate")
    template, pattern = scheme
    paths = []
    for well, t, c, z in set(PLACES) - absent:
        dye = ("DAPI", "Phase Contrast")[c - 1]
        paths.append(folder / f"{template.format(well=f'B0{well}', t=t, c=c, z=z, dye=dye)}.tif")
        save(paths[-1], 1000 * well + 100 * t + 10 * c + z)
    paths.sort()
    random.shuffle(paths)
    jobs = find_jobs(paths, pattern=pattern)
    assert len(jobs) == 2
    for well, job in enumerate(sorted(jobs, key=lambda job: job.name), 1):
        if any(place[0] == well for place in absent):
            with pytest.raises(OSError, match="missing"):
                job.read()
            continue
        expected = [1000 * w + 100 * t + 10 * c + z for w, t, c, z in PLACES if w == well]
        assert np.stack([corners(stack) for stack in job.read()], 1).ravel().tolist() == expected
        if not pattern:
            assert np.ravel(corners(read(folder, image=well - 1))).tolist() == expected


@pytest.mark.parametrize("pattern", [None, "{image}_w{channel}_*"])
@pytest.mark.parametrize("axis", "tz")
@pytest.mark.parametrize("second", [(2, 3), (1, 2), (2, 3, 4), (2,)])
def test_channels_meet_by_their_numbers(tmp_path, pattern, axis, second):
    for well, channel, number in itertools.product("AB", (1, 2), (1, 2, 3)):
        if (well, channel) != ("B", 2):
            save(tmp_path / f"{well}01_w{channel}_{axis}{number}.tif")
    for number in second:
        save(tmp_path / f"B01_w2_{axis}{number}.tif")
    whole, broken = find_jobs(tmp_path, pattern=pattern)
    assert len(whole.read()) == 2
    with pytest.raises(OSError, match="missing"):
        broken.read()


def test_a_field_with_fewer_planes_is_said(tmp_path):
    for well, channel, z in itertools.product("ABC", (1, 2), (1, 2, 3)):
        if (well, z) != ("B", 3):
            save(tmp_path / f"{well}01_w{channel}_z{z}.tif")
    assert "z1 to z2, where most" in read(tmp_path, image=1).notes[0]


@pytest.mark.parametrize("light", ["A01_BF", "A01_BF_z2"])
def test_a_channel_of_one_plane_serves_all(tmp_path, light):
    save(tmp_path / f"{light}.tif", 9)
    for z in (1, 2, 3):
        save(tmp_path / f"A01_GFP_z{z}.tif", z)
    assert corners(read(tmp_path)) == [[9, 9, 9], [1, 2, 3]]
    (job,) = find_jobs(tmp_path)
    assert [corners(stack) for stack in job.read()] == [9, [1, 2, 3]]


def test_files_with_channels_are_images_whatever_their_names(tmp_path):
    for name in ("ctrl", "drug"):
        save_ome(tmp_path / f"{name}.tif", specimen((8, 8)))
    assert read(tmp_path).images == ("ctrl", "drug")


def test_an_image_is_the_same_in_a_worker_after_files_were_added(tmp_path):
    for channel in (1, 2):
        save(tmp_path / f"B01_w{channel}.tif", channel)
    sent = pickle.dumps(read(tmp_path).array)
    for channel in (1, 2):
        save(tmp_path / f"A01_w{channel}.tif", 9)
    assert pickle.loads(sent)[:, 0, 0].tolist() == [1, 2]


def test_extras_are_named_and_are_no_channels(tmp_path):
    noisy, _ = specimen((32, 32))
    for well in ("A01", "A02"):
        for name in ("DAPI", "Cell_Mask"):
            tifffile.imwrite(tmp_path / f"{well}_{name}.tif", noisy)
        save(tmp_path / f"{well}_DAPI_thumb.tif")
        tifffile.imwrite(tmp_path / f"{well}_Overlay.tif", np.ones((32, 32, 3), np.uint8))
        tifffile.imwrite(tmp_path / f"{well}_labels.tif", np.repeat(noisy[:, :4], 8, axis=1))
    tifffile.imwrite(tmp_path / "flatfield_DAPI.tif", noisy)
    with collecting_notes() as notes:
        jobs = find_jobs(tmp_path)
    assert [len(job.read()) for job in jobs] == [2, 2]
    stack = read(tmp_path)
    assert stack.channels == ["Cell Mask", "DAPI"]
    for text in (" ".join(notes), " ".join(stack.notes)):
        assert "thumbnails: A01_DAPI_thumb.tif" in text
        assert "beside them: A01_Overlay.tif" in text
        assert "label images: A01_labels.tif" in text
        assert "shading images: flatfield_DAPI.tif" in text


def test_a_thumb_can_be_a_specimen(tmp_path):
    for name in ("left_thumb", "left_toe"):
        save_ome(tmp_path / f"{name}.tif", specimen((8, 8)))
    assert len(find_jobs(tmp_path)) == 2


def metaxpress(folder):
    folder.mkdir()
    lines = ['"HTSInfoFile", Version 1.0', '"ZSteps", 2', '"NWavelengths", 2']
    lines += ['"WaveName1", "Hoechst"', '"WaveName2", "TL 25"', '"WellsSelection1", TRUE, TRUE']
    (folder / "p.HTD").write_text("\r\n".join(lines))
    for well, c, z in itertools.product((1, 2), (1, 2), (0, 1, 2)):
        tags = {"z-position": 50 + 2 * z, "spatial-calibration-x": 0.5}
        tags["spatial-calibration-y"] = 0.5
        about = "".join(f'<prop id="{k}" type="float" value="{v}"/>' for k, v in tags.items())
        about += '<prop id="spatial-calibration-state" type="bool" value="on"/>'
        about += '<prop id="spatial-calibration-units" type="string" value="um"/>'
        save(
            folder / f"TimePoint_1/ZStep_{z}/p_A0{well}_w{c}.TIF",
            100 * well + 10 * c + z,
            description=f"<MetaData><PlaneInfo>{about}</PlaneInfo></MetaData>",
            software="MetaSeries",
        )


def yokogawa(folder):
    def element(name, text="", **attributes):
        spelt = " ".join(f'y:{key}="{value}"' for key, value in attributes.items())
        return f'<y:{name} xmlns:y="urn:test" {spelt}>{text}</y:{name}>'

    records = element("MeasurementRecord", "no focus", Type="ERR")
    for number, (well, c, z) in enumerate(itertools.product((1, 2), (1, 2), (2, 1))):
        save(folder / "Image" / f"{number}.tif", 100 * well + 10 * c + z)
        place = {"Row": 1, "Column": well, "Ch": c, "ZIndex": z, "Z": 2 * z}
        records += element("MeasurementRecord", f"Image\\{number}.tif", Type="IMG", **place)
    size = {"HorizontalPixelDimension": 0.5, "VerticalPixelDimension": 0.5}
    sizes = [element("MeasurementChannel", Ch=c, **size) for c in (1, 2)]
    dyes = [element("Channel", Ch=1, Target="Hoechst"), element("Channel", Ch=2, Target="TL 25")]
    (folder / "MeasurementData.mlf").write_text(element("MeasurementData", records))
    (folder / "MeasurementDetail.mrf").write_text(element("MeasurementDetail", "".join(sizes)))
    (folder / "a.mes").write_text(element("MeasurementSetting", "".join(dyes)))


def harmony(folder, has_maps=False):
    size = "".join(f'<ImageResolution{a} Unit="m">5E-07</ImageResolution{a}>' for a in "XY")
    channels = {1: f"<ChannelName>Hoechst</ChannelName>{size}"}
    channels[2] = f"<ChannelName>TL 25</ChannelName>{size}"
    content = '<Wells><Well><Image id="a"/></Well></Wells>'
    if has_maps:
        content += "".join(f'<Entry ChannelID="{c}">{text}</Entry>' for c, text in channels.items())
    for well, c, z in itertools.product((1, 2), (1, 2), (1, 2)):
        name = f"r01c0{well}f01p0{z}-ch{c}sk1fk1fl1.tiff"
        save(folder / "Images" / name, 100 * well + 10 * c + z)
        place = {"URL": name, "Row": 1, "Col": well, "FieldID": 1, "PlaneID": z, "ChannelID": c}
        content += "<Image>" + "".join(f"<{k}>{v}</{k}>" for k, v in place.items())
        content += f'<PositionZ Unit="m">{2 * z}E-06</PositionZ>'
        content += "</Image>" if has_maps else f"{channels[c]}</Image>"
    (folder / "Images/Index.xml").write_text(f'<Data xmlns="urn:test">{content}</Data>')


INSTRUMENTS = [metaxpress, yokogawa, harmony, lambda folder: harmony(folder, has_maps=True)]


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_a_plate_s_index_gives_places_names_and_calibration(tmp_path, instrument):
    instrument(tmp_path / "plate")
    stack = read(tmp_path / "plate", image=1)
    assert (len(stack.images), stack.channels) == (2, ["Hoechst", "TL 25"])
    assert corners(stack) == [[211, 212], [221, 222]]
    assert stack.scale == {"Z": 2, "Y": 0.5, "X": 0.5}
    assert set(stack.units.values()) == {"µm"}
    _, job = find_jobs(tmp_path / "plate")
    sources = pickle.loads(pickle.dumps(job.read()))
    assert [corners(source) for source in sources] == corners(stack)
    assert [(s.channels, s.scale) for s in sources] == [([c], stack.scale) for c in stack.channels]


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_a_plate_that_lost_a_file_refuses_that_field_alone(tmp_path, instrument):
    instrument(tmp_path / "plate")
    files = tmp_path.rglob("*.[tT][iI][fF]*")
    next(path for path in files if tifffile.imread(path)[0, 0] == 222).unlink()
    assert corners(read(tmp_path / "plate")) == [[111, 112], [121, 122]]
    with pytest.raises(OSError, match="missing"):
        read(tmp_path / "plate", image=1)


def test_a_projection_is_no_plane_without_an_index_either(tmp_path):
    metaxpress(tmp_path / "plate")
    (tmp_path / "plate/p.HTD").unlink()
    stack = read(tmp_path / "plate")
    assert corners(stack) == [[111, 112], [121, 122]]
    assert "projections" in stack.notes[0]


def test_a_damaged_index_is_said(tmp_path):
    harmony(tmp_path)
    (tmp_path / "Images/Index.xml").write_text("<Data>")
    assert "Index.xml cannot be read" in read(tmp_path).notes[0]
