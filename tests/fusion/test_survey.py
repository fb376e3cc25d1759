import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import grey_levels, specimen

from napari_scfnet import Stack, Survey, fuse, read, survey

STORED = Path(__file__).parents[1] / "stored" / "survey.json"
KEY = "napari-scfnet survey"


def edited(folder, encoding="utf-8", **changes):
    content = json.loads(STORED.read_bytes()) | changes
    (folder / "survey.json").write_text(json.dumps(content), encoding)
    return folder / "survey.json"


def test_a_survey_passes_through_a_file_and_to_a_worker(tmp_path):
    measured = survey(specimen())
    measured.save(tmp_path / "survey.json")
    assert Survey.load(tmp_path / "survey.json") == measured
    assert pickle.loads(pickle.dumps(measured)) == measured
    assert measured != measured.changed(style=measured.style + 1e-6)


def test_the_identity_follows_the_ranges_and_not_the_style_s_rounding():
    stored = Survey.load(STORED)
    assert stored.changed(style=stored.style + 1e-6).identity == stored.identity
    assert stored.changed(tones=stored.tones[::-1]).identity != stored.identity


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_survey_that_was_edited_by_hand(tmp_path, encoding):
    tones = [{"low": "5", "high": 9}] * 2
    path = edited(tmp_path, encoding, **{KEY: 1.0}, base="0", tones=tones)
    assert Survey.load(path).ranges == [(5, 9)] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({KEY: 3}, "newer"),
        ({"base": 2}, "base is 2"),
        ({"bass": 1}, "no key 'bass'"),
        ({"tones": [{"low": 0, "high": "1,5"}] * 2}, "tones.0.high cannot be '1,5'"),
        ({"tones": [{"low": 0, "high": float("nan")}] * 2}, "cannot be nan"),
        ({"tones": [{"low": 0}] * 2}, "tones.0.high is missing"),
        ({"tones": [{"low": 0, "high": 1, "flor": 0}] * 2}, "no key 'tones.0.flor'"),
        ({"tones": [{"low": 3, "high": 3}] * 2}, "must differ"),
        ({"tones": [{"low": 0, "high": 1}] * 3}, "does not fit 3 sources"),
        ({"style": None}, "style is missing"),
        ({"style": [[1], [1, 2]]}, "not an array"),
    ],
)
def test_a_wrong_survey_names_the_cause(tmp_path, changes, message):
    with pytest.raises(ValueError, match=f"survey.json as a survey.*{message}"):
        Survey.load(edited(tmp_path, **changes))


def named(sources, *names):
    return Stack(np.stack(sources), "CYX", channels=list(names))


def test_a_survey_meets_channels_by_name():
    phase, first, second = specimen(count=3)
    frozen = survey(named([phase, first, 3 * second], "Phase", "a", "b"))
    expected = fuse(named([phase, first, 3 * second], "Phase", "a", "b"), survey=frozen)
    shuffled = fuse(named([3 * second, phase, first], "b", "Phase", "a"), survey=frozen)
    assert grey_levels(shuffled.load(), expected.load()).max() < 0.01
    with pytest.raises(ValueError, match="not of c"):
        fuse(named([phase, first, second], "Phase", "a", "c"), survey=frozen)


@pytest.mark.parametrize("options", [{}, {"method": "max"}, {"kinds": ["anatomy", "anatomy"]}])
def test_an_old_survey_s_ranges_serve_any_model_by_position(options):
    stored = Survey.load(STORED)
    fused = fuse(read(STORED.with_name("input.ome.tif")), survey=stored, **options)
    assert [tuple(source["range"]) for source in fused.record["sources"]] == stored.ranges
    assert fused.load().std() > 3000


@pytest.mark.parametrize("method", ["scfnet", "max"])
@pytest.mark.parametrize("lamp", [0.4, 3])
def test_another_lamp_does_not_wash_out_a_surveyed_plate(method, lamp):
    phase, stain = specimen()
    options = {"survey": survey([phase, stain]), "method": method}
    relit = fuse([lamp * phase.astype("f4"), stain], **options)
    assert grey_levels(relit, fuse([phase, stain], **options)).max() < 0.5


def test_a_stain_under_a_survey_keeps_its_own_brightness():
    phase, stain = specimen()
    frozen = survey([phase, stain])
    dimmed = 100 + (stain - 100.0) / 3
    usual, dim = (fuse([phase, s], survey=frozen)[stain > 500].mean() for s in (stain, dimmed))
    assert dim < 0.75 * usual


def test_settings_are_not_taken_for_a_survey():
    with pytest.raises(ValueError, match="another kind of file"):
        Survey.load(STORED.with_name("settings.json"))
