"""Helpers for tests that drive a real viewer."""

import numpy as np
from magicgui.widgets import Container
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QScrollBar,
)

PATIENCE = 60_000  # ms


def dock(viewer, name):
    return viewer.window.add_plugin_dock_widget("napari-scfnet", name)[1]


def lacking_tooltips(widget: Container):
    kinds = QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QLineEdit

    def has_tip(control):
        return control is not widget.native and (control.toolTip() or has_tip(control.parent()))

    return [
        c
        for c in widget.native.findChildren(kinds)
        if not isinstance(c, QScrollBar) and not has_tip(c)
    ]


def lies_on(result, source, index):
    """Whether a result's first pixels lie where the source's do from `index` on."""
    steps = [np.zeros(result.ndim), *np.eye(result.ndim)]
    places = [(result.data_to_world(s), source.data_to_world(np.add(index, s))) for s in steps]
    return result.units == source.units and all(np.allclose(*pair) for pair in places)
