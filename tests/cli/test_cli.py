import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from conftest import save_ome, specimen
from PIL import Image

from napari_scfnet import Settings, fuse, load_model, read, survey
from napari_scfnet.cli import main, spelling

SCFNET = str(Path(sys.executable).with_name("scfnet"))


def scfnet(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_fuse_gives_what_the_api_gives(tmp_path, well):
    given = "--base GFP --ranges -5:3000,auto --weights 1,0.5 --color "
    given += "--colors red,auto --dtype uint8 --region Y=10:90"
    result = scfnet("fuse", well, "-o", tmp_path / "a.zarr", *given.split())
    assert result.exit_code == 0
    assert "Fusing" in result.stderr
    expected = fuse(
        read(well),
        base=1,
        ranges=[(-5, 3000), None],
        weights=[1, 0.5],
        color=True,
        colors=["red", None],
        dtype="uint8",
    )
    np.testing.assert_array_equal(read(tmp_path / "a.zarr").data, expected.data[10:90])
    facts = json.loads(scfnet("info", tmp_path / "a.zarr", "--json").stdout)
    assert (facts["axes"], facts["origin"]["Y"], facts["record"]["settings"]["base"]) == (
        "YXS",
        5,
        "GFP",
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing.tif", "missing.tif does not exist"),
        ("well.ome.tif small.tif", "(5, 6)"),
        ("well.ome.tif --model small.tif", "not a usable SCFNet model"),
        ("well.ome.tif --settings small.tif", "as settings"),
        ("well.ome.tif --channels Phase,RFP", "no source 'RFP'"),
        ("well.ome.tif -o small.tif", "--overwrite"),
        ("well.ome.tif --save-settings well.ome.tif --overwrite", "input"),
        ("well.ome.tif --save-settings small.tif --overwrite", "as settings"),
        ("well.ome.tif --image 0,1", "one for each"),
        ("well.ome.tif -o well.ome.tif --overwrite", "input"),
    ],
)
def test_wrong_input_gives_one_message(tmp_path, well, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("small.tif", np.ones((5, 6), np.uint8))
    result = scfnet("fuse", "-o", "out.tif", *words.split())
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert message in result.stderr
    assert not Path("out.tif").exists()


def test_settings_pass_through_a_file_and_through_options(tmp_path):
    names = ['a, "b" µ', "[red]<i>"]
    path = save_ome(tmp_path / "odd #%.tif", specimen(), names)
    settings = Settings(
        channels=names[::-1],
        base=names[0],
        ranges=[None, (-1.5, 4e3)],
        weights=[1.0, 2.0],
        invert=(names[0],),
        color=True,
    )
    words = spelling.arguments(settings, {"X": slice(3, 50)})
    assert (
        scfnet(
            "fuse", path, "-o", tmp_path / "a.tif", *words, "--save-settings", tmp_path / "s.json"
        ).exit_code
        == 0
    )
    assert Settings.load(tmp_path / "s.json") == settings
    scfnet("fuse", path, "-o", tmp_path / "b.tif", "--settings", tmp_path / "s.json", "--no-color")
    assert read(tmp_path / "b.tif").record["sources"] == read(tmp_path / "a.tif").record["sources"]
    assert read(tmp_path / "b.tif").axes == "YX"


def test_kinds_noise_and_flatten_reach_the_result(tmp_path, well):
    words = ["--kinds", "auto,uptake", "--noise", "0.5", "--no-flatten"]
    assert scfnet("fuse", well, "-o", tmp_path / "a.tif", *words).exit_code == 0
    record = read(tmp_path / "a.tif").record
    assert [source["kind"] for source in record["sources"]] == ["light", "uptake"]
    assert (record["settings"]["noise"], record["settings"]["flatten"]) == (0.5, False)


@pytest.mark.parametrize(
    ("stored", "words", "axes"),
    [
        ({}, "--colors auto,red", "YXS"),
        ({"color": False}, "--colors auto,red", "YXS"),
        ({"colors": [None, "red"]}, "", "YXS"),
        ({"colors": [None, "red"]}, "--no-color", "YX"),
        ({}, "--colors auto,red --no-color", None),
    ],
)
def test_colours_combine_with_the_switch_and_a_file(tmp_path, well, stored, words, axes):
    (tmp_path / "s.json").write_text(json.dumps(stored | {"method": "max"}))
    output = tmp_path / "a.tif"
    result = scfnet("fuse", well, "-o", output, "--settings", tmp_path / "s.json", *words.split())
    if axes is None:
        assert "Leave one out" in result.stderr
    else:
        assert read(output).axes == axes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"wieghts": [1]}', "wieghts"),
        ('{"weights": "x"}', "weights"),
        ('{"format": 2}', "newer"),
        ("[]", "format"),
        ('{"tile": 1,}', "not JSON.*line 1"),
        ('{"tile": 1, "tile": 2}', "twice"),
    ],
)
def test_wrong_settings_name_the_cause(tmp_path, content, message):
    (tmp_path / "s.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        Settings.load(tmp_path / "s.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_notepad_saves_them(tmp_path, encoding):
    (tmp_path / "s.json").write_text('{\r\n"base": "µ"\r\n}', encoding)
    assert Settings.load(tmp_path / "s.json") == Settings(base="µ")


class TestBatch:
    def ranges(self, folder):
        return {
            path.name: [s["range"] for s in read(path).record["sources"]]
            for path in folder.glob("*.ome.*")
        }

    def test_files_share_their_ranges_and_a_bad_one_stops_nothing(self, tmp_path):
        (tmp_path / "in").mkdir()
        for name, gain in (("a", 1), ("c", 3)):
            save_ome(tmp_path / "in" / f"{name}.ome.tif", [gain * s for s in specimen()])
        (tmp_path / "in" / "b.ome.tif").write_bytes(b"II*\0")
        save_ome(tmp_path / "in" / "d.ome.tif", specimen(), ["RFP", "Phase"])
        result = scfnet("fuse", tmp_path / "in", "--batch", "-o", tmp_path / "out")
        assert result.exit_code == 1
        assert "b.ome.tif" in result.stderr
        assert "d: Its sources are RFP, Phase" in result.stderr
        found = self.ranges(tmp_path / "out")
        assert sorted(found) == ["a.ome.zarr", "c.ome.zarr"]
        (dim_light, dim_stain), (light, stain) = found["a.ome.zarr"], found["c.ome.zarr"]
        assert stain == dim_stain
        assert light[1] / dim_light[1] == pytest.approx(3, rel=0.1)  # it follows the lamp
        assert (
            "2 were there already"
            in scfnet("fuse", tmp_path / "in", "--batch", "-o", tmp_path / "out").stdout
        )

    def test_one_channel_files_are_grouped_by_name(self, tmp_path):
        (tmp_path / "in").mkdir()
        for seed, name in enumerate(["A01", "A02", "C03"]):
            for number, source in enumerate(specimen(seed=seed)[: 2 - (name == "A02")], 1):
                tifffile.imwrite(tmp_path / "in" / f"{name}_w{number}.tif", source)
        result = scfnet(
            "fuse",
            tmp_path / "in",
            "--batch",
            "-o",
            tmp_path / "out",
            "--format",
            "ome-tiff",
            "--method",
            "max",
        )
        assert "A02" in result.stderr
        found = self.ranges(tmp_path / "out")
        assert set(found) == {"A01.ome.tif", "C03.ome.tif"}
        expected = fuse(specimen(seed=2), method="max", ranges=found["A01.ome.tif"])
        np.testing.assert_array_equal(read(tmp_path / "out" / "C03.ome.tif").data, expected)

    def test_a_pattern_groups_files_and_each_keeps_its_geometry(self, tmp_path):
        (tmp_path / "in").mkdir()
        volume = np.random.default_rng(0).random((9, 8, 7), np.float32)
        flip = np.diag([-1.0, 1, 1, 1]) + 8 * np.eye(4, k=3)
        for name in ("ann", "bob"):
            nibabel.save(
                nibabel.Nifti1Image(0 * volume, np.eye(4)), tmp_path / "in" / f"early-{name}.nii"
            )
            nibabel.save(
                nibabel.Nifti1Image(volume[::-1], flip), tmp_path / "in" / f"late-{name}.nii"
            )
        words = [
            "fuse",
            tmp_path / "in",
            "--batch",
            "-o",
            tmp_path / "out",
            "--method=max",
            "--ranges=0:1,0:1",
            "--dtype=float32",
        ]
        assert "pattern" in scfnet(*words).stderr
        assert scfnet(*words, "--pattern", "{channel}-{image}").exit_code == 0
        np.testing.assert_allclose(
            read(tmp_path / "out" / "bob.ome.zarr").data, volume.T, atol=1e-6
        )

    def test_results_of_other_files_are_never_taken_for_done(self, tmp_path):
        (tmp_path / "in").mkdir()
        words = ["--batch", "-o", tmp_path / "out", "--method=max", "--ranges=0:9,0:9"]
        for seed in (0, 1):
            save_ome(tmp_path / "in" / "a.tif", specimen(seed=seed))
            result = scfnet("fuse", tmp_path / "in", *words)
        assert "other files" in result.stderr

    def test_every_field_of_a_plate(self, shared, tmp_path):
        assert (
            scfnet("fuse", shared / "files/ome-zarr/hcs.zarr", "--batch", "-o", tmp_path).exit_code
            == 0
        )
        found = self.ranges(tmp_path)
        assert len(found) == 8
        assert found["hcs_A_1_0.ome.zarr"] == found["hcs_B_2_1.ome.zarr"]


def test_compare_writes_a_table_and_a_picture(tmp_path, well):
    result = scfnet(
        "compare",
        well,
        "--methods",
        "max,add",
        "--csv",
        tmp_path / "a.csv",
        "--picture",
        tmp_path / "a.png",
    )
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["method", "max", "add"]
    assert (tmp_path / "a.csv").read_text().startswith("method,seen,graded,cast,kept,")
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width > 2 * 170


def test_compare_never_overwrites_an_input(well):
    assert (
        "input" in scfnet("compare", well, "--methods=max", "--picture", well, "--overwrite").stderr
    )
    assert read(well).channels == ["Phase", "GFP"]


def test_train_writes_a_model_that_fuse_takes(tmp_path, well):
    model = tmp_path / "lab.safetensors"
    assert (
        scfnet(
            "train", well, "-o", model, "--steps", 4, "--start", "scratch", "--noise", 0.5
        ).exit_code
        == 0
    )
    assert load_model(model).about["recipe"]["noise"] == 0.5
    assert "--overwrite" in scfnet("train", well, "-o", model).stderr
    scfnet("fuse", well, "-o", tmp_path / "a.tif", "--model", model)
    assert read(tmp_path / "a.tif").record["model"] == {
        "name": "lab",
        "sha256": load_model(model).hash,
    }


def test_the_demo_runs_twice(tmp_path):
    for _ in range(2):
        assert "napari" in scfnet("demo", "-o", tmp_path).stdout
    assert read(tmp_path / "fused.ome.tif").axes == "YXS"
    assert (tmp_path / "side-by-side.png").exists()


def test_help_and_info_do_not_load_torch(well):
    for words in (["--help"], ["info", str(well)]):
        code = "import sys; from napari_scfnet.cli import main; "
        code += f"main({words!r}, standalone_mode=False); assert 'torch' not in sys.modules"
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_goes_on(tmp_path, how):
    source = save_ome(tmp_path / "in.tif", np.tile(specimen((512, 512)), (1, 5, 6)))
    command = [SCFNET, "fuse", source, "-o", tmp_path / "out.zarr", "--tile", "512"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(
            log.read_bytes() for log in tmp_path.glob(".*/*/done")
        ):
            time.sleep(0.01)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate()[1]
    assert not (tmp_path / "out.zarr").exists()
    assert scfnet(*command[1:]).exit_code == 0
    np.testing.assert_array_equal(
        read(tmp_path / "out.zarr").data, fuse(read(source), tile=512).data
    )


def test_saved_settings_find_their_model_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_model("general").save("lab.safetensors")
    Settings(model="lab.safetensors").save("elsewhere/s.json")
    monkeypatch.chdir("elsewhere")
    assert Path(Settings.load("s.json").model) == tmp_path / "lab.safetensors"
    assert load_model("general").hash in scfnet("info", tmp_path / "lab.safetensors").stdout


def test_settings_as_people_type_them(tmp_path):
    path = save_ome(tmp_path / "a.tif", specimen(), ["GFP", "Phase 2"])
    (tmp_path / "s.json").write_text('{"format": "1", "base": " phase\\u00a02 "}')
    fused = fuse(read(path), **Settings.load(tmp_path / "s.json").keywords())
    assert fused.record["settings"]["base"] == "Phase 2"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--survey s.json --base 0", "source 1 as its base. Add --base 1."),
        ("--survey s.json --ranges 0:1,0:1", "Leave out either the ranges or --survey."),
        ("--channels GFP", "as in --axes CYX."),
    ],
)
def test_the_way_out_is_in_the_command_line_s_terms(tmp_path, well, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    survey(read(well), base=1).save("s.json")
    assert scfnet("fuse", well, "-o", "out.tif", *words.split()).stderr.strip().endswith(message)
