"""Containers that arrange controls."""

from magicgui.widgets import Container, Widget
from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QFrame, QScrollArea, QWidget
from superqt import QCollapsible

NO_MARGINS = (0, 0, 0, 0)


def column(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets, labels=False))


def labelled(*widgets: Widget) -> Container:
    """A column that shows each control's label on its left."""
    return _tight(Container(widgets=widgets, labels=True))


def side_by_side(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets, labels=False, layout="horizontal"))


def from_qt(widget: QWidget) -> Container:
    """A plain Qt widget among magicgui's."""
    container = column()
    container.native.layout().addWidget(widget)
    return container


def collapsible(title: str, tooltip: str, content: Container) -> Container:
    """The caller must keep `content`; Qt holds only its native half."""
    section = QCollapsible(f"▸ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())

    def turn_arrow(is_open: bool) -> None:
        arrow = "▾" if is_open else "▸"
        section.setText(f"{arrow} {title}")

    section.toggled.connect(turn_arrow)
    section.setToolTip(tooltip)
    section.layout().setContentsMargins(*NO_MARGINS)  # type: ignore[union-attr]
    section.addWidget(content.native)
    return from_qt(section)


def scrolling(content: Container) -> Container:
    """The caller must keep `content`; Qt holds only its native half."""
    area = QScrollArea()
    area.setWidget(content.native)
    area.setWidgetResizable(True)
    area.setMinimumHeight(170)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return from_qt(area)


def _tight(container: Container) -> Container:
    container.margins = NO_MARGINS
    container.native.layout().setSpacing(4)
    return container
