"""Files in each stored format, which every later version must open whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import save_file

from napari_scfnet import Notice, Painting, Settings, Survey, fuse, load_model, read, train
from napari_scfnet.network.config import Config
from napari_scfnet.training.run import KEY, read_checkpoint

STORED = Path(__file__).with_name("stored")
FORMAT_2 = STORED / "format-2"
FORMAT_3 = STORED / "format-3"
EACH_FORMAT = pytest.mark.parametrize("folder", [STORED, FORMAT_2], ids=["format-1", "format-2"])


def bright(stack):
    nuclear = stack.load()[1]
    return nuclear > nuclear.mean() + nuclear.std()


def test_the_model_and_the_settings_still_give_the_result():
    settings, result = Settings.load(STORED / "settings.json"), read(STORED / "result.ome.tif")
    model = load_model(settings.model)
    assert (model.network.config, model.about["steps"]) == (Config(stem=4, width=4, blocks=1), 30)
    assert result.record["model"]["sha256"] == model.hash
    assert (settings.base, settings.weights, result.scale["X"]) == ("Phase", [1, 1.5], 0.33)
    fused = fuse(read(STORED / "input.ome.tif"), **settings.keywords())
    assert np.corrcoef(fused.load().ravel(), result.load().ravel())[0, 1] > 0.9
    assert [source["range"] for source in fused.record["sources"]] == [
        source["range"] for source in result.record["sources"]
    ]


def test_the_model_of_format_2_fuses_and_keeps_its_history():
    model = load_model(FORMAT_2 / "model.safetensors")
    assert model.network.config == Config(stem=4, width=4, blocks=1, halvings=2, kinds=True)
    assert (model.about["steps"], model.about["ending"]) == (30, "finished")
    assert model.about["data"]["sources"] == ["Phase", "DAPI"]
    assert model.about["recipe"]["contrast"] == 1.1
    assert model.about["scores"]["after"]["Qabf"] == 0.6742
    stack = read(STORED / "input.ome.tif")
    fused = fuse(stack, model=model)
    assert fused.record["model"]["sha256"].startswith("015a6f44deccbb8f")
    brightest = fuse(stack, method="max")
    assert np.corrcoef(fused.load().ravel(), brightest.load().ravel())[0, 1] > 0.8


def test_the_model_of_format_3_still_finds_its_objects():
    model = load_model(FORMAT_3 / "model.safetensors")
    assert [source.name for source in model.network.config.sources] == ["Phase", "DAPI"]
    assert model.about["goal"] == "objects"
    stack = read(STORED / "input.ome.tif")
    found = fuse(stack, model=model, dtype="float32").load() > 0.5
    assert np.mean(found == bright(stack)) > 0.95


@pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
def test_the_checkpoint_of_format_3_resumes(tmp_path):
    checkpoint, seen = shutil.copy(FORMAT_3 / "checkpoint.safetensors", tmp_path), []
    run = {"start": FORMAT_2 / "model.safetensors", "steps": 6, "goal": "noise"}
    train([read(STORED / "input.ome.tif")], checkpoint=checkpoint, watch=seen.append, **run)
    assert [update.history.steps for update in seen] == [4, 5, 6]


def test_an_earlier_run_with_a_painting_starts_anew(tmp_path):
    header, tensors = read_checkpoint(FORMAT_2 / "checkpoint.safetensors")
    header["plan"]["painting"] = 3
    save_file(tensors, tmp_path / "run", {KEY: json.dumps(header)})
    stack = read(STORED / "input.ome.tif")
    run = {"start": FORMAT_2 / "model.safetensors", "steps": 6, "seed": 1}
    with pytest.raises(ValueError, match="other painting"):
        train([stack], checkpoint=tmp_path / "run", **run)
    painting = Painting(1, 2 * bright(stack))
    with pytest.warns(Notice, match="starts anew"):
        model = train([stack], painting=painting, checkpoint=tmp_path / "run", **run)
    assert (model.about["goal"], model.about["steps"]) == ("remove", 6)


@EACH_FORMAT
@pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
def test_the_checkpoint_resumes(tmp_path, folder):
    checkpoint, seen = shutil.copy(folder / "checkpoint.safetensors", tmp_path), []
    run = {"start": folder / "model.safetensors", "steps": 6, "seed": 1}
    model = train([read(STORED / "input.ome.tif")], checkpoint=checkpoint, watch=seen.append, **run)
    assert [update.history.steps for update in seen] == [4, 5, 6]
    assert model.about["ending"] == "finished"


@EACH_FORMAT
def test_the_survey_still_serves(folder):
    stack, settings = read(STORED / "input.ome.tif"), {"model": folder / "model.safetensors"}
    frozen = fuse(stack, survey=Survey.load(folder / "survey.json"), **settings)
    fresh = fuse(stack, **settings)
    assert np.corrcoef(frozen.load().ravel(), fresh.load().ravel())[0, 1] > 0.99


def test_the_survey_of_format_2_keeps_its_measurements():
    survey = Survey.load(FORMAT_2 / "survey.json")
    light, stain = survey.tones
    assert (light.kind, stain.kind) == ("light", "stain")
    assert (light.low, light.high) == (1047, 2584)
    assert stain.noise == pytest.approx((0.00020066, 0), abs=1e-8)
    assert (survey.base, list(survey.names)) == (0, ["Phase", "DAPI"])
    assert survey.model == load_model(FORMAT_2 / "model.safetensors").hash
    assert survey.style is not None
