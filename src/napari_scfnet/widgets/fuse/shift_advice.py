"""The offer to correct a source that lies off the base."""

from collections.abc import Callable

from magicgui.widgets import Container

from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.settings import Stage
from napari_scfnet.widgets.controls import TextLine, button
from napari_scfnet.widgets.fuse.form import FuseForm
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layout import NO_MARGINS
from napari_scfnet.widgets.panel import Panel

FindShifts = Callable[[FuseRequest, Progress], dict[str, float]]
"""Called in a worker. By name, how many pixels each clearly shifted source lies off the base."""


class ShiftAdvice(Container):
    """Hidden unless a source is clearly shifted."""

    def __init__(self, panel: Panel, form: FuseForm, find_shifts: FindShifts) -> None:
        self.text = TextLine()
        self.correct = button("Correct the shift", "Register the sources to the base.", self._align)
        super().__init__(widgets=[self.text, self.correct], labels=False)
        self.margins = NO_MARGINS
        self.native.layout().setSpacing(4)
        self.visible = False
        self._form = form
        self._find_shifts = find_shifts
        self._runner = panel.new_runner(on_error=lambda message: None)  # it is only advice
        self._checked: object = None

    def check(self, request: FuseRequest) -> None:
        """Look for shifts, unless these sources were looked at in this arrangement."""
        arrangement = (request.version, request.settings.up_to(Stage.SCENE))
        if arrangement == self._checked:
            return
        self.withdraw()
        self._checked = arrangement
        if request.settings.align or request.settings.drift:
            return
        self._runner.start(lambda task: self._find_shifts(request, task.progress), self._show)

    def withdraw(self) -> None:
        self._runner.drop()
        self._checked = None
        self._show({})

    def _show(self, shifts: dict[str, float]) -> None:
        sentences = [f"{name} lies {shift:.1f} px off the base." for name, shift in shifts.items()]
        self.text.value = " ".join(sentences)
        self.visible = bool(shifts)

    def _align(self) -> None:
        self._form["align"].value = "shift"
