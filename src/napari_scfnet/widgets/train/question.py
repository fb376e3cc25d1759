"""The question that the Train widget opens with, and its answers."""

from typing import NamedTuple

from magicgui.widgets import Container
from psygnal import Signal
from qtpy.QtWidgets import QButtonGroup, QRadioButton

from napari_scfnet.widgets.controls import TextLine
from napari_scfnet.widgets.layout import NO_MARGINS, from_qt

QUESTION_STYLE = "font-weight: bold"
QUIET_STYLE = "color: #8c939b"


class Answer(NamedTuple):
    title: str
    advice: str


ANSWERS = {  # by the `goal` of `train`
    "noise": Answer("Less noise", "Press Train. It learns from the noisy images alone."),
    "objects": Answer(
        "Make these stand out",
        "Fill in a few whole objects in a Labels layer, with all their close neighbours.",
    ),
    "remove": Answer(
        "Remove these", "Paint over a few specks, stripes or other things that should go."
    ),
    None: Answer(
        "None of these: a new kind of image",
        "Press Train. It adapts to a new modality, with the paper's loss and no labels.",
    ),
}


class GoalQuestion(Container):
    answered = Signal()

    def __init__(self) -> None:
        question = TextLine("What should get better?")
        question.native.setStyleSheet(QUESTION_STYLE)
        self.buttons = {goal: QRadioButton(answer.title) for goal, answer in ANSWERS.items()}
        self.buttons[None].setStyleSheet(QUIET_STYLE)
        self.advice = TextLine()
        rows = map(from_qt, self.buttons.values())
        super().__init__(widgets=[question, *rows, self.advice], labels=False)
        self.margins = NO_MARGINS
        self.native.layout().setSpacing(3)
        self._group = QButtonGroup(self.native)
        for goal, choice in self.buttons.items():
            choice.setToolTip(ANSWERS[goal].advice)
            choice.toggled.connect(self._on_toggled)
            self._group.addButton(choice)
        self.choose("noise")

    @property
    def goal(self) -> str | None:
        return next(goal for goal, choice in self.buttons.items() if choice.isChecked())

    def choose(self, goal: str | None) -> None:
        self.buttons[goal].setChecked(True)

    def _on_toggled(self, is_checked: bool) -> None:
        if is_checked:
            self.advice.show_text(ANSWERS[self.goal].advice)
            self.answered.emit()
