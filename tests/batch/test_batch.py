"""Plates as instruments write them, fused over several runs."""

import shutil

import numpy as np
import pytest
import tifffile
import zarr
from conftest import save_ome, specimen

from napari_scfnet import Notice, Stack, Survey, examples_in, fuse, fuse_batch, read, write
from napari_scfnet.batch.jobs import find_jobs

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
