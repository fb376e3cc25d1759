"""Controls and the values that they stand for."""

from dataclasses import dataclass
from typing import ClassVar

import pytest
from magicgui.widgets import CheckBox
from psygnal import SignalGroupDescriptor

from napari_scfnet.widgets.binding import link, named_controls
from napari_scfnet.widgets.controls import DropDown, NarrowSlider
from napari_scfnet.widgets.layout import column, labelled

pytestmark = pytest.mark.usefixtures("qapp")


@dataclass
class State:
    events: ClassVar = SignalGroupDescriptor()
    shape: str | None = None
    size: float = 1.0


def test_a_linked_drop_down_carries_none_both_ways():
    state = State()
    control = DropDown(none="guess", choices=["round", "square"])
    link(control, state, "shape")
    control.value = "round"
    assert state.shape == "round"
    control.value = None
    assert state.shape is None
    state.shape = "oval"
    assert control.current_choice == "oval"
    state.shape = None
    assert control.current_choice == "guess"


@pytest.mark.parametrize("size", [0, 0.07, 0.29, 1.15, 7.5, 1000])
def test_a_linked_slider_takes_values_between_its_steps_and_beyond_its_end(size):
    state = State()
    control = NarrowSlider(min=0, max=3, step=0.05)
    link(control, state, "size")
    state.size = size
    assert (state.size, control.value) == (size, size)


def test_only_named_controls_are_collected():
    inner = CheckBox(name="inner")
    assert named_controls(column(CheckBox(text="unnamed"), labelled(inner))) == {"inner": inner}
