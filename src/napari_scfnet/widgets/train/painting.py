"""Teach by painting: the choice of a Labels layer, and of the source that it was painted on."""

from dataclasses import replace
from typing import Any

import numpy as np
from magicgui.widgets import Container
from napari.layers import Labels

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.binding import Suggestion
from napari_scfnet.widgets.controls import DropDown, TextLine
from napari_scfnet.widgets.layers.conversion import axes_of, stack_of
from napari_scfnet.widgets.layout import NO_MARGINS, labelled
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.source_list import SourceList

PAINTING_HELP = (
    "In a Labels layer, paint things to keep with label 1, and to suppress with label 2."
)


class PaintingControls(Container):
    def __init__(self, panel: Panel, source_list: SourceList) -> None:
        self._layers = panel.viewer.layers
        self._sources = source_list.model
        self.strokes = DropDown(
            label="Strokes", none="none", choices=self._label_layers, tooltip=PAINTING_HELP
        )
        self.source = DropDown(
            label="On source",
            choices=source_list.ticked_choices,
            tooltip="The source that shows the painted things.",
        )
        choices = labelled(self.strokes, self.source)
        super().__init__(widgets=[TextLine(PAINTING_HELP), choices], labels=False)
        self.margins = NO_MARGINS
        self.native.layout().setSpacing(4)
        self._source_suggestion = Suggestion(self.source, self.source.native.activated)
        panel.listen(self._layers.events.inserted, self._follow)
        panel.listen(self._layers.events.removed, self._follow)
        panel.listen(self._sources.edited, self._follow)
        self._follow()

    def painting(self) -> tuple[int, Stack] | None:
        """The index of the source, and the labels on it."""
        layer = self.strokes.value
        if layer is None:
            return None
        labels = stack_of(layer)
        if isinstance(layer.data, np.ndarray):  # the user may paint on while it trains
            labels = replace(labels, array=layer.data.copy(), axes=axes_of(layer))
        return self._sources.ticked.index(self.source.value), labels

    def titles(self) -> list[str]:
        """Those of the strokes and of their source, or none."""
        if self.strokes.value is None:
            return []
        return [self.strokes.current_choice, self.source.current_choice]

    def restore(self, titles: list[str]) -> None:
        self.strokes.value = None
        if not titles:
            return
        for control, title in zip((self.strokes, self.source), titles, strict=True):
            index = control.native.findText(title)
            if index < 0:
                raise ValueError(f"The run used the layer {title}. Open it again to resume.")
            control.native.setCurrentIndex(index)
        self._source_suggestion.overrule()

    def _label_layers(self, _: object) -> list[tuple[str, Any]]:
        return [(layer.name, layer) for layer in self._layers if isinstance(layer, Labels)]

    def _follow(self, *_: object) -> None:
        self.reset_choices()
        base = self._sources.base
        others = [row for row in self.source.choices if row is not base]
        if others:
            self._source_suggestion.offer(others[-1])
