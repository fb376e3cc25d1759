"""Plates as instruments write them, fused over several runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from conftest import save_ome, specimen

from napari_scfnet import (
    Notice,
    Settings,
    Stack,
    Survey,
    examples_in,
    fuse,
    fuse_batch,
    read,
    write,
)
from napari_scfnet.batch.jobs import find_jobs
from napari_scfnet.batch.marks import Marker

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")


@pytest.fixture
def plate(tmp_path):
    (tmp_path / "plate").mkdir()
    for gain in range(1, 5):
        save_ome(tmp_path / "plate" / f"A0{gain}.tif", [gain * s for s in specimen((40, 50))])
    return tmp_path / "plate"


def planes(folder, names):
    for value, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{name}.tif", np.full((6, 7), value, np.uint8))


def test_the_tasks_of_a_job_array_give_what_one_run_gives(plate, tmp_path):
    whole = fuse_batch(plate, tmp_path / "whole").written
    shares = [fuse_batch(plate, tmp_path / "array", part=(n, 3)).written for n in (3, 1, 2)]
    assert sorted(name for share in shares for name in share) == sorted(whole)
    for name, path in (item for share in shares for item in share.items()):
        np.testing.assert_allclose(read(path).load(), read(whole[name]).load(), atol=1)


def test_a_later_well_is_fused_alone_and_alike(plate, tmp_path):
    fuse_batch(plate, tmp_path / "out")
    late = save_ome(plate / "B01.tif", [9 * s for s in specimen((40, 50))])
    report = fuse_batch(plate, tmp_path / "out")
    assert (list(report.written), len(report.present)) == (["B01"], 4)
    expected = fuse(read(late), survey=Survey.load(*tmp_path.glob("out/survey-*.json")))
    np.testing.assert_allclose(read(report.written["B01"]).load(), expected.load(), atol=1)
    assert len(fuse_batch(plate, tmp_path / "out", overwrite=True).written) == 5


@pytest.mark.parametrize(
    "harmless", [{"tile": 512}, {"device": "cpu"}, {"base": "Phase"}, {"overwrite": True}]
)
def test_what_changes_no_result_keeps_it(plate, tmp_path, harmless):
    fuse_batch(plate, tmp_path / "out", method="max")
    moved = plate.rename(tmp_path / "moved")
    (moved / "A01.tif").chmod(0o664)
    assert len(fuse_batch(moved, tmp_path / "out", method="max", **harmless).present) == 4


@pytest.mark.parametrize(
    ("change", "cause"), [({"weights": [1, 2]}, "settings"), ({"base": 1}, "ranges")]
)
def test_what_changes_a_result_is_named(plate, tmp_path, change, cause):
    fuse_batch(plate, tmp_path / "out", method="max")
    with pytest.raises(FileExistsError, match=f"other {cause}"):
        fuse_batch(plate, tmp_path / "out", method="max", **change)


def test_the_survey_sees_every_site(tmp_path):
    (tmp_path / "in").mkdir()
    for well, site in np.ndindex(32, 2):
        sources = [8**site * source for source in specimen((8, 8))]
        save_ome(tmp_path / "in" / f"A{well:02}_s{site}.tif", sources)
    (path,) = fuse_batch(
        tmp_path / "in", tmp_path / "out", method="max", part=(1, 64)
    ).written.values()
    low, high = read(path).record["sources"][0]["range"]
    assert low < 2000 < 16000 < high


@pytest.mark.parametrize(
    ("template", "pattern", "channels"),
    [
        ("{dye}/VID12_{well}_1_00d0{t}h00m", None, ["Green", "Phase"]),
        ("VID12_{dye}_{well}_1_2024y03m01d_1{t}h00m", None, ["Green", "Phase"]),
        ("TimePoint_{t}/Exp_{well}_s1_w{c}", None, ["w1", "w2"]),
        ("stain{c}/{well}_t{t}", "{channel}/{image}_t*", ["stain1", "stain2"]),
    ],
)
def test_channels_and_times_in_folders_and_dates(tmp_path, template, pattern, channels):
    places = [(well, c, t) for well in ("A1", "B1") for c in (1, 2) for t in (1, 2)]
    planes(tmp_path, [template.format(well=w, c=c, t=t, dye=channels[c - 1]) for w, c, t in places])
    stacks = [job.read() for job in find_jobs(tmp_path, pattern=pattern)]
    assert [[(s.axes, *s.channels) for s in well] for well in stacks] == [
        [("TYX", name) for name in channels]
    ] * 2
    assert [int(v) for well in stacks for s in well for v in s.load()[:, 0, 0]] == list(range(8))


def test_a_channel_that_lost_a_plane_fails(tmp_path):
    names = [f"{well}_z{z}_w{c}" for well in ("A01", "A02", "A03") for z in (1, 2) for c in (1, 2)]
    planes(tmp_path / "in", names[:-1])
    assert list(fuse_batch(tmp_path / "in", tmp_path / "out", method="max").failed) == ["A03"]


def test_a_missing_field_stops_no_other(tmp_path):
    root = tmp_path / "p.zarr"
    zarr.create_group(root, attributes={"ome": {"plate": {"wells": [{"path": "A"}]}}})
    fields = [{"path": name} for name in "012"]
    zarr.create_group(root / "A", attributes={"ome": {"well": {"images": fields}}})
    for name in "012":
        write(Stack(np.stack(specimen((8, 8))), "CYX"), tmp_path / "field.zarr")
        (tmp_path / "field.zarr").rename(root / "A" / name)
    shutil.rmtree(root / "A" / "0")
    report = fuse_batch(root, tmp_path / "out", method="max")
    assert (list(report.failed), sorted(report.written)) == (["p_A_0"], ["p_A_1", "p_A_2"])
    assert [job.name for job in find_jobs(root / "A")] == ["p_A_0", "p_A_1", "p_A_2"]


def test_training_passes_over_a_damaged_well(plate):
    (plate / "A02.tif").write_bytes(b"II*\0")
    with pytest.warns(Notice, match="Left out A02"):
        assert len(examples_in(plate)) == 3


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"weights": [1, 2]}, {"weights": np.array([1.0, 2.0])}),
        ({"channels": [1, 0], "invert": [0]}, {"channels": ["gfp", "0"], "invert": ["GFP"]}),
    ],
)
def test_another_spelling_of_the_settings_keeps_the_results(plate, tmp_path, first, second):
    fuse_batch(plate, tmp_path / "out", method="max", **first)
    assert len(fuse_batch(plate, tmp_path / "out", method="max", **second).present) == 4


@pytest.mark.parametrize("settings_mark", ["3e74f2c1966a02acfa297769", "a46d02d6e66d383c4ebce5ce"])
def test_the_marks_of_version_0_2_are_recognised(settings_mark):
    """That version wrote these marks for the stored survey, and weights of [1, 2] or [1.0, 2.0]."""
    stored = Survey.load(Path(__file__).parents[1] / "stored" / "survey.json")
    settings = Settings(method="max", weights=[1, 2])
    found = {"settings": settings_mark, "ranges": "fcbc93d131df0124ccbefdb9"}
    assert Marker(settings, stored, None).differences(settings, found) == []
    other = settings.changed(weights=[2, 1])
    marker = Marker(other, stored.changed(base=1), None)
    assert marker.differences(other, found) == ["settings", "ranges"]


def test_a_folder_s_survey_keeps_the_name_of_version_0_2(plate, tmp_path):
    fuse_batch(plate, tmp_path / "out", method="max")
    assert (tmp_path / "out" / "survey-b757a125.json").exists()


@pytest.mark.parametrize("tile", [None, 16], ids=["images on threads", "tiles on threads"])
def test_each_image_s_notes_reach_the_caller(tmp_path, tile):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate("ab"):
        noise = np.random.default_rng(seed).integers(0, 255, (2, 64, 64), np.uint8)
        save_ome(tmp_path / "in" / f"{name}.tif", noise)
    with pytest.warns(Notice, match="^a, b: GFP is not alignable") as caught:
        report = fuse_batch(
            tmp_path / "in", tmp_path / "out", method="max", align="shift", tile=tile
        )
    assert len(caught) == 1
    assert sorted(report.notes) == ["a", "b"]


def test_what_was_assumed_in_reading_is_said(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a_w1", "a_w2"):
        tifffile.imwrite(tmp_path / "in" / f"{name}.tif", np.ones((7, 8, 9), np.uint8))
    report = fuse_batch(tmp_path / "in", tmp_path / "out", method="max")
    assert "assumed ZYX" in report.notes["a"][0]
