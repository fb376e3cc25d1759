"""The drop-down of trained models, which follows the user's library in every open widget."""

from typing import Any

from psygnal import SignalInstance

from napari_scfnet.network.catalog import all_models, own_models
from napari_scfnet.widgets.controls import DropDown
from napari_scfnet.widgets.panel import Panel

library_changed = SignalInstance()
model_renamed = SignalInstance((str, str))


class ModelChoice(DropDown):
    """The `extra` names come after the models."""

    def __init__(self, panel: Panel, *, extra: tuple[str, ...] = (), **keywords: Any) -> None:
        self._extra = list(extra)
        super().__init__(choices=self._names, **keywords)
        panel.listen(library_changed, self.reset_choices)
        panel.listen(model_renamed, self._on_renamed)

    def make_room(self, value: Any) -> None:
        """Offer a model's file, also after the library has changed."""
        if value not in self.choices:
            self._extra.append(value)
            self.reset_choices()

    def _names(self, _: object) -> list[str]:
        return [*all_models(), *self._extra]

    def _on_renamed(self, old: str, new: str) -> None:
        if self.value == old:
            self.reset_choices()
            self.value = new


class OwnModelChoice(DropDown):
    """The models of the user's library. It turns to one that has just arrived."""

    def __init__(self, panel: Panel, **keywords: Any) -> None:
        super().__init__(choices=lambda _: list(own_models()), **keywords)
        panel.listen(library_changed, self._on_library)

    def _on_library(self) -> None:
        before = self.choices
        self.reset_choices()
        for name in self.choices:
            if name not in before:
                self.value = name
