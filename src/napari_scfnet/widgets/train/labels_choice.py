"""The choice of the Labels layers that say what should stand out, or go."""

from typing import Any

from magicgui.widgets import Container
from napari.layers import Labels

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.controls import DropDown, button
from napari_scfnet.widgets.layers.conversion import RESULT
from napari_scfnet.widgets.layers.labels import add_blank_labels, labels_of
from napari_scfnet.widgets.layers.view import current_view
from napari_scfnet.widgets.layout import NO_MARGINS, labelled
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel


class LabelsChoice(Container):
    """One of the viewer's Labels layers, and a button that makes one called `new_name`."""

    def __init__(
        self,
        panel: Panel,
        sources: SourceModel,
        *,
        label: str,
        none: str,
        new_name: str,
        tooltip: str,
    ) -> None:
        self._panel = panel
        self._sources = sources
        self._new_name = new_name
        self.layers = DropDown(label=label, none=none, choices=self._choices, tooltip=tooltip)
        self.new_button = button(
            "New layer", "Add an empty Labels layer on the sources, and take the brush.", self._add
        )
        widgets = [labelled(self.layers), self.new_button]
        super().__init__(widgets=widgets, labels=False, layout="horizontal")
        self.margins = NO_MARGINS
        self.native.layout().setStretch(0, 1)
        events = panel.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            panel.listen(event, self.layers.reset_choices)

    @property
    def title(self) -> str | None:
        return None if self.layers.value is None else self.layers.value.name

    def stack(self) -> Stack | None:
        layer = self.layers.value
        if layer is None:
            return None
        return labels_of(layer, self._sources.grid(), self._sources.channel_axis_in(layer))

    def restore(self, title: str | None) -> None:
        layers = dict(self._choices(None))
        if title is not None and title not in layers:
            raise ValueError(f"The run used the layer {title}. Open it again to resume.")
        self.layers.value = None if title is None else layers[title]

    def offer(self, layer: Any) -> None:
        """Take a layer that the user has just added, unless one is chosen."""
        is_theirs = isinstance(layer, Labels) and layer.visible and RESULT not in layer.metadata
        if is_theirs and self.layers.value is None:
            self.layers.value = layer

    def outline(self) -> None:
        """Let the picture show through the labels."""
        layer = self.layers.value
        if layer is not None and not layer.contour:
            layer.contour = 1

    def _choices(self, _: object) -> list[tuple[str, Any]]:
        layers = self._panel.viewer.layers
        return [(layer.name, layer) for layer in layers if isinstance(layer, Labels)]

    def _add(self) -> None:
        viewer = self._panel.viewer
        with self._panel.showing_errors():
            grid = self._sources.grid()
            view = current_view(viewer, self._sources.axes())
            slider = self._sources.channel_slider()
            self.layers.value = add_blank_labels(viewer, self._new_name, grid, view, slider)
