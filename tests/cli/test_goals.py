"""`train` with its goals, and `find`."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from conftest import save_ome, specimen

import napari_scfnet
from napari_scfnet import find_objects, load_model, read
from napari_scfnet.cli import main

pytestmark = pytest.mark.filterwarnings("always::napari_scfnet.Notice")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, well, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_mask("mask.tif")


@pytest.fixture
def calls(monkeypatch):
    """The examples and keywords that `train` is given; it then ends the command."""
    calls = []

    def record(examples, **keywords):
        calls.append(keywords | {"examples": examples})
        raise ValueError("Recorded.")

    monkeypatch.setattr(napari_scfnet, "train", record, raising=False)
    return calls


@pytest.fixture
def plate():
    Path("plate").mkdir()
    for seed, name in enumerate(["A01", "A02", "A03"]):
        save_ome(f"plate/{name}.ome.tif", specimen(seed=seed))


def scfnet(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def save_mask(path, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, (specimen(seed=seed)[1] > 300).astype(np.uint8))


def assert_masks_fit(call):
    for example, mask in zip(call["examples"], call["masks"], strict=True):
        gfp = example[-1].load().reshape(-1, 150, 170)[-1]
        np.testing.assert_array_equal(mask.load(), gfp > 300)


def test_masks_teach_a_model_that_finds_objects(well):
    scfnet("train well.ome.tif -o m.safetensors --masks mask.tif --steps 40")
    assert load_model("m.safetensors").about["goal"] == "objects"
    find = "find well.ome.tif --model m.safetensors --region Y=0:100"
    result = scfnet(f"{find} -o labels.tif --table objects.csv")
    expected = find_objects(read(well), model="m.safetensors", region={"Y": slice(0, 100)})
    assert len(expected) > 3
    assert f"Found {len(expected)} object" in result.stdout
    np.testing.assert_array_equal(read("labels.tif").load(), expected.labels)
    assert len(Path("objects.csv").read_bytes().splitlines()) == len(expected) + 1
    assert "--overwrite" in scfnet(f"{find} -o other.tif --table objects.csv").stderr
    assert not Path("other.tif").exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("-o well.ome.tif --overwrite", "the input"),
        ("--table well.ome.tif --overwrite", "the input"),
        ("-o a.tif --table a.tif", "the input"),
        ("-o a.tif", "not taught to find objects"),
    ],
)
def test_find_refuses(options, said):
    result = scfnet(f"find well.ome.tif --model general {options}")
    assert result.exit_code == 1
    assert said in result.stderr
    assert not Path("a.tif").exists()


def test_the_goal_of_less_noise():
    assert scfnet("train well.ome.tif -o m.safetensors --goal noise --steps 3").exit_code == 0
    assert load_model("m.safetensors").about["goal"] == "noise"


@pytest.mark.parametrize(("word", "source"), [("GFP", "GFP"), ("auto", None)])
def test_a_painting_names_its_source_or_leaves_it_open(calls, word, source):
    scfnet(f"train well.ome.tif -o m.safetensors --painting {word} mask.tif")
    assert calls[0]["painting"].source == source


@pytest.mark.parametrize("folder", ["masks", "plate"])
def test_masks_meet_the_images_of_a_batch_by_name(plate, calls, folder):
    save_mask(f"{folder}/A03_cp_masks.tif", seed=2)
    save_mask(f"{folder}/A02_mask.tif", seed=1)
    result = scfnet(f"train plate --batch -o m.safetensors --masks {folder}")
    assert "no mask: A01." in result.stderr
    assert len(calls[0]["examples"]) == 2
    assert_masks_fit(calls[0])


def test_a_folder_of_masks_beside_those_of_the_channels_is_no_source(calls):
    for seed, name in enumerate(["a.tif", "b.tif"]):
        for folder, source in zip(("brightfield", "gfp"), specimen(seed=seed), strict=True):
            Path("set", folder).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(Path("set", folder, name), source)
        save_mask(f"set/mask/{name}", seed)
    scfnet("train set --batch -o m.safetensors --masks set/mask")
    assert [len(example) for example in calls[0]["examples"]] == [2, 2]
    assert_masks_fit(calls[0])


@pytest.mark.parametrize(
    ("names", "said"),
    [(["B07.tif"], "named like no image"), (["A01.tif", "A01_mask.tif"], "are masks of A01")],
)
def test_masks_that_do_not_meet_one_image_each_are_refused(plate, names, said):
    for name in names:
        save_mask(f"masks/{name}")
    assert said in scfnet("train plate --batch -o m.safetensors --masks masks").stderr
