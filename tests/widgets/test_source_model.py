"""The model of the sources, with no window."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from napari.components import LayerList
from napari.layers import Image, Labels

from napari_scfnet import Settings
from napari_scfnet.widgets.layers.conversion import RESULT
from napari_scfnet.widgets.layers.results import ChannelSlider
from napari_scfnet.widgets.sources.model import SourceModel


def image(name, shape=(20, 30), **keywords):
    values = np.random.default_rng(0).integers(0, 1000, shape, np.uint16)
    return Image(values, name=name, rgb=False, **keywords)


def model_of(layers):
    return SourceModel(layers, lambda event, listener: event.connect(listener))


def titles(rows):
    return [row.title for row in rows]


def signals_of(model):
    """A list that the names of the model's signals are added to as they fire."""
    fired = []
    model.ticks_changed.connect(lambda: fired.append("ticks"))
    model.edited.connect(lambda: fired.append("edited"))
    return fired


@pytest.fixture
def layers():
    return LayerList([image("a"), image("b"), image("c")])


@pytest.fixture
def model(layers):
    return model_of(layers)


def test_it_needs_no_qt():
    code = "import sys, napari_scfnet.widgets.sources.model; sys.exit('qtpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_images_get_rows_and_visible_inputs_get_ticks(layers, model):
    layers.append(image("hidden", visible=False))
    layers.append(image("result", metadata={RESULT: "final"}))
    layers.append(image("preview", metadata={RESULT: "preview"}))
    layers.append(Labels(np.zeros((20, 30), np.uint8)))
    assert titles(model.rows) == ["a", "b", "c", "hidden", "result"]
    assert titles(model.ticked) == ["a", "b", "c"]


def test_what_is_set_in_a_row_moves_with_its_layer(layers, model):
    first = model.rows[0]
    first.weight = 2
    first.invert = True
    first.kind = "light"
    model.choose_base(first)
    layers.reverse()
    assert model.keywords() == {
        "base": 2,
        "kinds": [None, None, "light"],
        "weights": [1, 1, 2],
        "ranges": None,
        "invert": (2,),
    }


def test_a_tick_that_the_user_chose_outlasts_a_new_layer(layers, model):
    for row in model.rows[:2]:
        row.ticked = False
    model.rows[0].is_tick_chosen = True
    layers.append(image("d"))
    assert titles(model.ticked) == ["b", "c", "d"]


def test_the_base_is_the_choice_else_the_guess_else_the_first(layers, model):
    first, second, third = model.rows
    assert model.base is first
    layers["b"].name = "Phase"
    assert model.base is second
    assert model.keywords()["base"] is None
    model.choose_base(third)
    layers["a"].name = "DIC"
    assert model.base is third
    model.apply(Settings())
    assert model.base is first


def test_settings_without_a_base_mean_the_first_of_their_own_channels(model):
    model.apply(Settings(channels=["c", "a"]))
    assert model.base.title == "c"


def test_a_surveyed_kind_is_forgotten_when_it_may_no_longer_hold(layers, model):
    first = model.rows[0]
    assert model.guessed_kind(first) is None
    model.take_kinds({first: "light"})
    model.forget_old_kinds()
    assert model.guessed_kind(first) == "light"
    layers["a"].data = layers["b"].data
    model.forget_old_kinds()
    assert model.guessed_kind(first) is None


def test_the_channels_of_a_layer_gain_no_kind_from_its_name():
    model = model_of(LayerList([image("GFP", (2, 20, 30))]))
    assert [model.guessed_kind(row) for row in model.rows] == [None, None]


def test_grey_is_a_colour_once_the_user_chooses_it(layers, model):
    assert model.colors() is None
    layers["b"].colormap = "green"
    layers["b"].colormap = "gray"
    assert model.colors() == [None, "#ffffff", None]


def test_a_chosen_base_is_forgotten_once_it_is_unticked(model):
    third = model.rows[2]
    model.choose_base(third)
    third.ticked = False
    third.ticked = True
    assert model.base is model.rows[0]
    assert model.keywords()["base"] is None


def test_one_source_is_too_few(layers, model):
    del layers[1:]
    with pytest.raises(ValueError, match="at least two sources"):
        model.keywords()


def test_the_version_counts_changes_to_pixels_and_places_but_not_to_looks(layers, model):
    version = model.version
    fired = signals_of(model)
    model.rows[0].weight = 2
    layers["a"].colormap = "green"
    assert (model.version, fired) == (version, ["edited", "edited"])
    layers["a"].translate = (1, 2)
    assert model.version > version
    version = model.version
    model.rows[0].ticked = False
    assert model.version > version


def test_settings_are_applied_as_one_change(model):
    fired = signals_of(model)
    model.apply(Settings(channels=["a", "c"], base="c", weights=[0.5, 2], invert=["a"]))
    assert fired == ["ticks", "edited"]
    assert titles(model.ticked) == ["a", "c"]
    assert model.keywords() == {
        "base": 1,
        "kinds": None,
        "weights": [0.5, 2],
        "ranges": None,
        "invert": (0,),
    }


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"channels": ["a", "b", "z"]}, "no source 'z'"),
        ({"base": "z"}, "no source 'z'"),
        ({"weights": [2, 2]}, "each of the 3 sources"),
        ({"kinds": ["light"]}, "each of the 3 sources"),
    ],
)
def test_settings_that_do_not_fit_change_nothing(model, keywords, words):
    before = model.keywords()
    fired = signals_of(model)
    with pytest.raises(ValueError, match=words):
        model.apply(Settings(invert=[0], **keywords))
    assert (model.keywords(), fired) == (before, [])


def test_loaded_ranges_and_colours_hold_until_the_layer_s_are_changed(layers, model):
    model.apply(Settings(ranges=[(1, 2), None, None], color=True, colors=["#ff0000", None, None]))
    assert model.keywords()["ranges"] == [(1, 2), None, None]
    assert model.colors() == ["#ff0000", None, None]
    layers["a"].contrast_limits = (10, 500)
    layers["a"].colormap = "green"
    assert model.keywords()["ranges"] == [(10, 500), None, None]
    assert model.colors() == ["#00ff00", None, None]


def test_a_layer_alone_is_split_along_its_channel_axis():
    layers = LayerList([image("a", (3, 2, 20, 30))])
    model = model_of(layers)
    assert titles(model.ticked) == ["a 0", "a 1"]
    assert model.channel_slider() == ChannelSlider(axes_after=2, length=2)
    model.choose_channel_axis(0)
    assert [stack.shape for stack in model.stacks()] == [(2, 20, 30)] * 3
    assert model.channel_slider() is None
    model.choose_channel_axis("none")
    assert titles(model.rows) == ["a"]
    layers.clear()
    assert model.channel_axis == "guess"


def test_the_row_of_a_deleted_layer_is_let_go(layers, model):
    model.take_kinds({model.rows[0]: "light"})
    model.choose_base(model.rows[0])
    row = weakref.ref(model.rows[0])
    del layers[0]
    gc.collect()
    assert row() is None
