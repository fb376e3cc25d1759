import json
import pickle
from pathlib import Path

import pytest
from conftest import specimen

from napari_scfnet import Survey, survey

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
        ({KEY: 2}, "newer"),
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


def test_settings_are_not_taken_for_a_survey():
    with pytest.raises(ValueError, match="another kind of file"):
        Survey.load(STORED.with_name("settings.json"))
