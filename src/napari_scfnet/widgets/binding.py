"""Between controls and the values that they stand for."""

from collections.abc import Iterator
from typing import Any

from magicgui.widgets import Container, Widget

from napari_scfnet.widgets.controls import DropDown, NarrowSlider


def named_controls(*widgets: Widget) -> dict[str, Any]:
    """By name, the controls that were given one, among these widgets and inside them."""
    return {control.name: control for control in _flattened(*widgets) if control.name}


def set_value(control: Any, value: Any) -> None:
    """Set a control, also to a value from a settings file that it does not offer."""
    if isinstance(control, DropDown | NarrowSlider):
        control.make_room(value)
    control.value = value


def link(control: Any, model: Any, field: str) -> None:
    """Keep a control equal to a field of an evented dataclass.

    The links are weak, so that neither keeps the other alive.
    """
    set_value(control, getattr(model, field))
    field_changed = model.events[field]
    if isinstance(control, DropDown | NarrowSlider):
        field_changed.connect(control.make_room)
    field_changed.connect_setattr(control, "value", maxargs=1)
    control.changed.connect_setattr(model, field, maxargs=1)


class Suggestion:
    """Sets a control for the user, until the Qt signal `used` says that they have set it."""

    def __init__(self, control: Any, used: Any) -> None:
        self._control = control
        self._is_overruled = False
        used.connect(self.overrule)

    def offer(self, value: Any) -> None:
        if not self._is_overruled:
            self._control.value = value

    def overrule(self, *_: object) -> None:
        self._is_overruled = True


def _flattened(*widgets: Widget) -> Iterator[Widget]:
    for widget in widgets:
        if isinstance(widget, Container):
            yield from _flattened(*widget)
        else:
            yield widget
