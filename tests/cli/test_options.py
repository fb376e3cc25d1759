"""Options beside each other and beside settings files."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from conftest import save_ome, specimen

from napari_scfnet import Settings, read
from napari_scfnet.cli import main
from napari_scfnet.fusion.sources import with_channels

pytestmark = pytest.mark.filterwarnings("always::napari_scfnet.Notice")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, well, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def scfnet(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize("output", ["a.ome.zarr", "out --batch"])
def test_saved_settings_meet_channels_by_name(output):
    save_ome("turned.tif", specimen()[::-1], ["GFP", "Phase"])
    save_ome("other.tif", specimen(), ["Phase", "RFP"])
    given = "--method max --ranges 1000:3000,0:900 --weights 0.3,1 --invert 0"
    assert scfnet(f"fuse well.ome.tif -o {output} {given} --save-settings s.json").exit_code == 0
    again = scfnet("fuse well.ome.tif -o out --batch --settings s.json")
    assert again.exit_code == 0
    expected = read("out/well.ome.zarr").load()
    for name, more in (("b.tif", ""), ("c.tif", "--channels GFP,Phase")):
        scfnet(f"fuse turned.tif -o {name} --settings s.json {more}")
        np.testing.assert_array_equal(read(name).load(), expected)
    assert "no source 'GFP'" in scfnet("fuse other.tif -o d.tif --settings s.json").stderr


def test_a_channel_that_the_settings_do_not_know_is_named():
    save_ome("more.tif", specimen(count=3), ["Phase", "GFP", "RFP"])
    Settings(channels=["Phase", "GFP"], method="max").save("s.json")
    assert "not choose RFP" in scfnet("fuse more.tif -o a.tif --settings s.json").stderr


def test_each_channel_keeps_its_settings_in_another_choice():
    stored = Settings(channels=["a", "b", "c"], weights=[1, 2, 3], base=2, invert=["a", 1])
    expected = Settings(channels=["C", "d", "b"], weights=[3, 1, 2], base=0, invert=[2])
    assert with_channels(stored, ["C", "d", "b"]) == expected
    with pytest.raises(ValueError, match="in the same way"):
        with_channels(stored, ["1", "0"])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fuse -o a.tif --method max --noise 2", "noise has no effect"),
        ("fuse -o a.tif --method max --model lab", "model has no effect"),
        ("fuse -o a.nii --method max --color --dtype uint16", "uint8 only"),
        ("fuse -o a.tif --region Y=0:9,Y=5:9", "each axis once"),
        ("fuse -o out --batch --method max --pattern {image}_{channel}", "has no effect"),
        ("compare --methods max --settings s.json", "no effect on compare: color"),
        ("compare --settings s.json --csv s.json --overwrite", "the input"),
        ("compare --methods max --model lab", "model has no effect"),
    ],
)
def test_an_option_without_effect_is_named(line, said):
    Settings(color=True).save("s.json")
    assert said in scfnet(f"{line} well.ome.tif").stderr


def test_an_input_is_safe_under_another_spelling(well):
    result = scfnet("compare ~/well.ome.tif --methods max --picture well.ome.tif --overwrite")
    assert "the input" in result.stderr
    assert read(well).channels == ["Phase", "GFP"]


def test_a_folder_of_binned_and_unbinned_channels_fuses_as_its_batch(tmp_path):
    (tmp_path / "in").mkdir()
    for step, source in enumerate(specimen((40, 40)), 1):
        calibration = {"resolution": (1 / step,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(f"in/A01_w{step}.tif", source[::step, ::step], imagej=True, **calibration)
    given = "--method max --ranges 0:4000,0:900"
    scfnet(f"fuse in -o a.zarr {given}")
    scfnet(f"fuse in -o out --batch {given}")
    np.testing.assert_array_equal(read("a.zarr").load(), read("out/A01.ome.zarr").load())


def test_output_in_a_narrow_encoding():
    save_ome("a.tif", specimen(), ["α-tubulin", "DAPI"])
    command = [sys.executable, "-c", "from napari_scfnet.cli import main; main()", "info", "a.tif"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert rb"\u03b1-tubulin" in output
