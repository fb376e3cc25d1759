import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from napari_scfnet import Settings, compare, fuse, fuse_batch, load_model, survey, train
from napari_scfnet.cli import main
from napari_scfnet.fusion.settings import Stage


@pytest.mark.parametrize(
    ("name", "plain", "spellings"),
    [
        (
            "weights",
            [1.0, 2.0],
            [[1, 2], (1, 2), np.array([1, 2]), [None, np.float32(2)], ["1", 2]],
        ),
        ("ranges", (0.0, 9.0), [(0, 9), [0, 9], np.array([0, 9], "u2"), ["0", "9"]]),
        ("ranges", [None, (0.0, 9.0)], [(None, [0, 9]), [None, np.array([0, 9])]]),
        ("ranges", [(0.0, 1.0), (2.0, 3.0)], [np.arange(4).reshape(2, 2)]),
        ("dtype", "uint8", [np.uint8, np.dtype("uint8"), "u1"]),
        ("channels", [0, 1], [(0, 1), range(2), np.arange(2), [0.0, 1.0]]),
        ("invert", (1,), [[1], {1}, np.array([1])]),
        ("base", 1, [np.int64(1), 1.0]),
        ("base", "GFP", [np.str_("GFP")]),
        ("color", True, [np.True_, 1, "true"]),
        ("colors", ["red", [1.0, 0.0, 0.0]], [("red", (1, 0, 0)), ["red", np.eye(3)[0]]]),
        ("model", "lab.safetensors", [Path("lab.safetensors")]),
        ("tile", 512, [512.0, "512", np.int16(512)]),
    ],
)
def test_every_spelling_is_the_same_setting(name, plain, spellings):
    expected = Settings(**{name: plain})
    for spelling in spellings:
        settings = Settings(**{name: spelling})
        assert repr(settings.keywords()) == repr({name: plain})
        assert len({settings, expected}) == 1
    assert expected.identity != Settings().identity


def test_a_default_counts_alike_whether_it_is_given_or_not():
    assert Settings(method="scfnet", invert=[], model=None).identity == Settings().identity


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "nonsense"}, "no method 'nonsense'"),
        ({"tile": -3}, "tile must be 16 to 8192 pixels a side, not -3"),
        ({"tile": 100.5}, "100.5"),
        ({"weights": "1,2"}, "weights must be a list of numbers.*'1,2'"),
        ({"weights": [1, -1]}, r"0 or more.*\[1.0, -1.0\]"),
        ({"weights": []}, "above 0"),
        ({"ranges": [(0, np.inf), None]}, "ranges must be.*inf"),
        ({"ranges": (1, 2, 3)}, r"\(1, 2, 3\)"),
        ({"ranges": (5, 5)}, "two different"),
        ({"channels": "GFP"}, "channels must be a list.*'GFP'"),
        ({"color": "red"}, "true or false, not 'red'"),
        ({"dtype": "byte, please"}, "'byte, please'"),
        ({"model": 3}, "model must be.*not 3"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"colour": True}, "no setting 'colour'. Did you mean 'color'"),
    ],
)
def test_a_wrong_value_is_named_when_it_is_given(keywords, message):
    for make in (Settings, Settings(base=1).changed):
        with pytest.raises(ValueError, match=message) as caught:
            make(**keywords)
        assert caught.type is ValueError


def test_settings_do_not_change():
    weights = [1, 2]
    settings = Settings(weights=weights, base=1)
    weights[0] = 5
    settings.keywords()["weights"][0] = 5
    with pytest.raises(ValueError, match="frozen"):
        settings.base = 0
    assert settings.changed(base=None, color=True) == Settings(weights=[1, 2], color=True)
    assert pickle.loads(pickle.dumps(settings)) == Settings(weights=[1, 2], base=1)


def test_a_loaded_model_counts_by_its_weights(tmp_path):
    model = load_model("general")
    settings = Settings(model=model)
    assert settings.keywords()["model"] is model
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert settings != Settings(
        model=load_model(Path(__file__).parents[1] / "stored/model.safetensors")
    )
    with pytest.raises(ValueError, match="only in memory"):
        settings.save(tmp_path / "s.json")


def test_a_later_stage_leaves_the_earlier_ones_alone():
    settings = Settings(align="shift", ranges=(0, 1), color=True, tile=64)
    assert settings.up_to(Stage.SCENE) == Settings(align="shift")
    assert settings.up_to(Stage.SURVEY) == Settings(align="shift", ranges=(0, 1))


@pytest.mark.parametrize("format", ["1", "1.0", '"1"'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_was_edited_by_hand(tmp_path, format, encoding):
    text = f'{{"format": {format}, "base": "µ", "weights": ["1", 2], "align": null}}'
    (tmp_path / "s.json").write_text(text, encoding)
    assert Settings.load(tmp_path / "s.json") == Settings(base="µ", weights=[1, 2])


def test_a_file_in_another_encoding_names_the_line(tmp_path):
    (tmp_path / "s.json").write_text('{\n"base": "µ"}', "cp1252")
    with pytest.raises(ValueError, match="Line 2 is not UTF-8"):
        Settings.load(tmp_path / "s.json")


@pytest.mark.parametrize("name", Settings.names())
def test_every_setting_is_an_option_and_a_documented_keyword(name):
    assert name in [option.name for option in main.commands["fuse"].params]
    assert name in inspect.signature(fuse).parameters
    assert name in inspect.getdoc(fuse).replace(",", " ").split()


@pytest.mark.parametrize(
    ("function", "arguments"), [(fuse, 1), (survey, 1), (compare, 1), (train, 1), (fuse_batch, 2)]
)
def test_a_misspelt_keyword_names_the_function(function, arguments):
    with pytest.raises(TypeError, match=rf"{function.__name__}\(\).*'bse'"):
        function(*[None] * arguments, bse=1)


def test_settings_do_not_load_torch():
    code = "import sys; from napari_scfnet import Settings; Settings(dtype='u1').identity; "
    code += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
