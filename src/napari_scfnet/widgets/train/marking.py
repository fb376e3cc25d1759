"""The controls of the answers that need labels."""

from typing import Any

from napari_scfnet.core.stack import Stack
from napari_scfnet.widgets.controls import DropDown
from napari_scfnet.widgets.layout import column, labelled
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.source_list import SourceList
from napari_scfnet.widgets.train.labels_choice import LabelsChoice
from napari_scfnet.widgets.train.request import Strokes

UNCHOSEN = "choose a layer"
KEEP_NAME = "Keep"
NO_LAYER = "Choose a Labels layer, or press New layer and paint in it."


class MarkingControls:
    """`usual` and `advanced` are for the form to place."""

    def __init__(self, panel: Panel, source_list: SourceList) -> None:
        self._sources = source_list.model
        self.objects = LabelsChoice(
            panel,
            self._sources,
            label="Objects",
            none=UNCHOSEN,
            new_name="Stand out",
            tooltip="Whatever has a label should stand out. Not every object needs one.",
        )
        self.unwanted = LabelsChoice(
            panel,
            self._sources,
            label="Remove",
            none=UNCHOSEN,
            new_name="Remove",
            tooltip="Whatever has a label should go, and so should things like it.",
        )
        self.kept = LabelsChoice(
            panel,
            self._sources,
            label="Keep",
            none="all the rest",
            new_name=KEEP_NAME,
            tooltip="<p>Things that resemble the unwanted ones, but must stay. "
            "If this is the layer of things to remove, label 1 keeps and label 2 removes.</p>",
        )
        self.source = DropDown(
            label="Remove from",
            none="wherever they show",
            choices=source_list.ticked_choices,
            tooltip="The source to take the painted things from.",
        )
        self.usual = column(self.objects, self.unwanted)
        self.advanced = column(self.kept, labelled(self.source))
        self._needed: LabelsChoice | None = None
        panel.listen(self._sources.edited, self.source.reset_choices)
        panel.listen(panel.viewer.layers.events.inserted, self._on_inserted)

    def show_for(self, goal: str | None) -> None:
        self._needed = {"objects": self.objects, "remove": self.unwanted}.get(goal or "")
        self.usual.visible = self._needed is not None
        self.objects.visible = goal == "objects"
        self.unwanted.visible = goal == "remove"
        self.advanced.visible = goal == "remove"

    def masks(self) -> Stack | None:
        return _required(self.objects) if self._needed is self.objects else None

    def strokes(self) -> Strokes | None:
        if self._needed is not self.unwanted:
            return None
        row = self.source.value
        source = None if row is None else self._sources.ticked.index(row)
        unwanted = _required(self.unwanted)
        is_one_layer = self.kept.layers.value is self.unwanted.layers.value
        return Strokes(source, unwanted, unwanted if is_one_layer else self.kept.stack())

    def outline(self) -> None:
        if self._needed is not None:
            self._needed.outline()

    def titles(self) -> dict[str, str | None]:
        """Those of the layers and of the source that the answer uses."""
        if self._needed is self.objects:
            return {"objects": self.objects.title}
        if self._needed is None:
            return {}
        source = self.source.value and self.source.value.title
        return {"remove": self.unwanted.title, "keep": self.kept.title, "source": source}

    def restore(self, titles: dict[str, str | None]) -> None:
        choices = {"objects": self.objects, "remove": self.unwanted, "keep": self.kept}
        for key, choice in choices.items():
            if key in titles:
                choice.restore(titles[key])
        if "source" in titles:
            rows = {row.title: row for row in self._sources.ticked}
            self.source.value = rows.get(titles["source"] or "")

    def _on_inserted(self, event: Any) -> None:
        if self._needed is not None and not event.value.name.startswith(KEEP_NAME):
            self._needed.offer(event.value)


def _required(choice: LabelsChoice) -> Stack:
    labels = choice.stack()
    if labels is None:
        raise ValueError(NO_LAYER)
    return labels
