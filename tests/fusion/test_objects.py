"""`find_objects`: labels from a model's result, and their table."""

import csv
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from conftest import save_ome, specimen
from scipy import ndimage

from napari_scfnet import Stack, find_objects, fuse, read, train, write
from napari_scfnet.fusion.objects import label_objects
from napari_scfnet.network.finder import LEVEL

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")

SQUARE_PIXELS = np.ones(2)


@pytest.fixture(scope="module")
def model():
    return train([named(*specimen())], masks=[specimen()[1] > 300], steps=40)


def named(phase, gfp):
    return Stack(np.stack([phase, gfp]), "CYX", channels=["Phase", "GFP"])


def discs(*circles, shape=(120, 200)):
    rows, columns = np.indices(shape)
    return np.any([np.hypot(rows - y, columns - x) <= radius for y, x, radius in circles], 0)


@pytest.mark.parametrize("zoom", [1, 2, 6])
def test_touching_objects_are_split_at_any_size(zoom):
    circles = zoom * np.array([(10, 10, 6), (10, 20, 6), (19, 25, 6), (30, 45, 6)])
    is_object = discs(*circles, shape=(40 * zoom, 60 * zoom))
    labels = label_objects(is_object, SQUARE_PIXELS)
    assert sorted(labels[y, x] for y, x, _ in circles) == [1, 2, 3, 4]
    np.testing.assert_array_equal(labels > 0, is_object)


def test_a_long_wavy_cell_with_a_pinhole_stays_whole_and_a_speck_goes():
    path = [(60 + 15 * np.sin(x / 20), x, 12 + np.sin(x / 6)) for x in range(20, 180)]
    is_object = discs(*path)
    is_object[45, 94] = False
    is_object[5, 5] = True
    labels = label_objects(is_object, SQUARE_PIXELS)
    assert labels.max() == 1
    assert labels[5, 5] == labels[45, 94] == 0


def test_balls_that_touch_along_a_coarse_z_are_split():
    z, y, x = np.indices((16, 40, 40))
    balls = [(3 * (z - centre)) ** 2 + (y - 20) ** 2 + (x - 20) ** 2 < 121 for centre in (4, 10)]
    labels = label_objects(balls[0] | balls[1], np.array([3.0, 1, 1]))
    assert {labels[4, 20, 20], labels[10, 20, 20]} == {1, 2}
    assert labels.max() == 2


@pytest.mark.parametrize("count", [0, 1])
def test_nothing_and_everything(count):
    assert label_objects(np.full((9, 9), bool(count)), SQUARE_PIXELS).max() == count


def test_objects_are_the_result_above_the_level_measured_on_raw_values(model, tmp_path):
    phase, gfp = specimen(seed=1)
    image = read(save_ome(tmp_path / "a.ome.tif", [phase, gfp]))
    found = find_objects(image, model=model)
    is_above = fuse(image, model=model, dtype="float32").load() > LEVEL
    is_found = found.labels > 0
    assert is_above[is_found].all()
    assert is_found.sum() > 0.97 * is_above.sum()
    assert (is_found == (gfp > 300)).mean() > 0.95
    numbers = found.table["label"]
    assert list(numbers) == list(np.unique(found.labels)[1:])
    np.testing.assert_allclose(found.table["mean GFP"], ndimage.mean(gfp, found.labels, numbers))
    np.testing.assert_array_equal(found.table["pixels"], np.bincount(found.labels.ravel())[1:])
    np.testing.assert_allclose(found.table["area (µm²)"], found.table["pixels"] / 4)


def test_a_region_keeps_its_place_also_in_a_file(model, well, tmp_path):
    found = find_objects(read(well), model=model, region={"Y": slice(40, 140), "X": slice(30, 99)})
    centre = ndimage.center_of_mass(found.labels == 1)
    place = (found.table["y"][0] - 40, found.table["x"][0] - 30)
    np.testing.assert_allclose(place, centre, atol=0.01)
    write(found.stack, tmp_path / "labels.tif")
    stored = read(tmp_path / "labels.tif")
    np.testing.assert_array_equal(stored.load(), found.labels)
    assert (stored.origin["Y"], stored.origin["X"], stored.units["X"]) == (20, 15, "µm")
    assert stored.record["model"]["sha256"] == model.hash


def test_objects_reach_across_depth_but_not_across_time(model):
    scale = {"Z": 2, "Y": 0.5, "X": 0.5}
    units = dict.fromkeys("ZYX", "um")
    sources = [
        Stack(np.broadcast_to(plane, (2, 3, *plane.shape)), "TZYX", scale=scale, units=units)
        for plane in specimen()
    ]
    found = find_objects(sources, model=model)
    assert set(found.table["z"].round()) == {1}
    assert list(found.table["t"]) == [0] * (len(found) // 2) + [1] * (len(found) // 2)
    np.testing.assert_allclose(found.table["volume (µm³)"], found.table["pixels"] / 2)
    plane = find_objects(sources, model=model, region={"T": 1, "Z": 2})
    assert plane.labels.shape == (150, 170)
    assert set(plane.table["z"]) == {2}
    assert "area (µm²)" in plane.table


def test_a_source_without_weight_is_measured_all_the_same(model):
    rgb = Stack(np.full((150, 170, 3), (7, 8, 9), np.uint8), "YXS", channels=["HE"])
    sources = [named(*specimen()), rgb]
    table = find_objects(sources, model=model, weights=[1, 1, 0]).table
    assert set(table["mean HE green"]) == {8}


def test_an_image_without_objects_gives_an_empty_table(model, tmp_path):
    phase, gfp = specimen()
    found = find_objects([phase, gfp.clip(0, 110)], model=model, ranges=[None, (100, 1500)])
    found.save_csv(tmp_path / "a.csv")
    assert len(found) == 0
    assert len((tmp_path / "a.csv").read_bytes().splitlines()) == 1


def test_too_much_is_refused_before_any_pixel_is_read(model):
    def unreadable(block):
        raise AssertionError

    huge = da.zeros((6000, 6000), chunks=2000).map_blocks(unreadable, meta=np.zeros((0, 0)))
    with pytest.raises(ValueError, match=r"at most 25,000,000 pixels.*smaller region"):
        find_objects([huge, huge], model=model)


def test_a_model_that_knows_no_objects_is_refused():
    with pytest.raises(ValueError, match="general was not taught to find objects"):
        find_objects(specimen(), model="general")


def test_the_table_keeps_names_as_text_and_replaces_no_input(model, well, tmp_path):
    name = '=1+1;@A1,"µ"'
    extra = replace(read(well).select(C=1), channels=[name])
    found = find_objects([read(well), extra], model=model)
    found.save_csv(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        titles, *rows = csv.reader(file)
    assert titles == [
        "label",
        "y",
        "x",
        "pixels",
        "area (µm²)",
        "mean Phase",
        "mean GFP",
        f"mean {name}",
    ]
    assert len(rows) == len(found)
    with pytest.raises(FileExistsError):
        found.save_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="the input"):
        found.save_csv(well, overwrite=True)
