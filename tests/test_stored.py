"""Files in each stored format, which every later version must open whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from napari_scfnet import Settings, Survey, fuse, load_model, read, train
from napari_scfnet.network.config import Config

STORED = Path(__file__).with_name("stored")
RUN = {"start": STORED / "model.safetensors", "steps": 6, "seed": 1}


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


@pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
def test_the_checkpoint_resumes(tmp_path):
    checkpoint, seen = shutil.copy(STORED / "checkpoint.safetensors", tmp_path), []
    model = train([read(STORED / "input.ome.tif")], checkpoint=checkpoint, watch=seen.append, **RUN)
    assert [update.history.steps for update in seen] == [4, 5, 6]
    assert model.about["ending"] == "finished"


def test_the_survey_still_serves():
    stack, settings = read(STORED / "input.ome.tif"), {"model": STORED / "model.safetensors"}
    frozen = fuse(stack, survey=Survey.load(STORED / "survey.json"), **settings)
    fresh = fuse(stack, **settings)
    assert np.corrcoef(frozen.load().ravel(), fresh.load().ravel())[0, 1] > 0.99
