"""What to do with one of the user's models: fuse with it, or find the objects that it knows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui.widgets import Container
from psygnal import Signal

from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.widgets.controls import DropDown, button
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.layers.conversion import RECORD, RESULT
from napari_scfnet.widgets.layers.labels import add_labels
from napari_scfnet.widgets.layers.results import ChannelSlider
from napari_scfnet.widgets.layers.view import current_view, rectangle
from napari_scfnet.widgets.layout import NO_MARGINS, labelled, side_by_side
from napari_scfnet.widgets.model_choice import OwnModelChoice
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.grid import grid_of
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.train.object_table import ObjectTable

if TYPE_CHECKING:
    from napari_scfnet.fusion.objects import FoundObjects

SCOPES = ("Current plane", "Current view", "Rectangle", "Everything")
BUTTON_WIDTH = 120


class ModelUses(Container):
    """`shared` gives the keywords of `fuse` that the sources' rows do not."""

    handed_over = Signal()  # to the Fuse widget

    def __init__(
        self, panel: Panel, sources: SourceModel, shared: Callable[[], dict[str, Any]]
    ) -> None:
        self.models = OwnModelChoice(panel, label="Model", tooltip="One of your trained models.")
        self.fuse_button = button(
            "Use in Fuse", "Open the Fuse widget with this model and these sources.", self.use
        )
        self.scope = DropDown(
            label="Look in",
            choices=SCOPES,
            tooltip="Up to 25 million pixels. A rectangle is the one in a Shapes layer, "
            "through all planes.",
        )
        self.find_button = button(
            "Find objects", "Label the objects in the ticked sources, and measure them.", self.find
        )
        self.finding = side_by_side(labelled(self.scope), self.find_button)
        fusing = side_by_side(labelled(self.models), self.fuse_button)
        super().__init__(widgets=[fusing, self.finding], labels=False)
        self.margins = NO_MARGINS
        self.native.layout().setSpacing(4)
        self.fuse_button.native.setFixedWidth(BUTTON_WIDTH)
        self.find_button.native.setFixedWidth(BUTTON_WIDTH)
        self.table: ObjectTable | None = None
        self._panel = panel
        self._sources = sources
        self._shared = shared
        self._is_running = False
        self._inspector = panel.new_runner(on_error=lambda _: None)  # My models tells of it
        self._finder = panel.new_runner(on_error=panel.fail)
        self.models.changed.connect(self._on_model)
        self._on_model()

    @property
    def is_settled(self) -> bool:
        return not (self._inspector.is_busy or self._finder.is_busy)

    def set_running(self, is_running: bool) -> None:
        """A run has the room to itself."""
        self._is_running = is_running
        self.visible = bool(self.models.value) and not is_running

    def cancel(self) -> None:
        self._finder.cancel()

    def use(self) -> None:
        window = self._panel.viewer.window
        dock, fusing = window.add_plugin_dock_widget("napari-scfnet", "Fuse", tabify=True)
        fusing.take_over(self._sources, self.models.value, self._shared())
        dock.show()
        dock.raise_()
        self.handed_over.emit()

    def find(self) -> None:
        panel = self._panel
        with panel.showing_errors():
            request = self._request()
            panel.set_running(True)
            self._finder.start(
                lambda task: _find(request, task.progress),
                partial(self._show_objects, self._sources.channel_slider()),
                on_progress=panel.status.show_progress,
                on_cancelled=partial(panel.finish, "Cancelled."),
            )

    def _request(self) -> FuseRequest:
        viewer = self._panel.viewer
        keywords = self._sources.keywords() | self._shared()
        rows = self._sources.ticked
        base = [row is self._sources.base for row in rows].index(True)
        settings = Settings(**keywords).changed(model=self.models.value, base=base, weights=None)
        # The table calls a source without a channel's name what the list of sources does.
        sources = zip(self._sources.stacks(), rows, strict=True)
        stacks = [replace(stack, name=row.title) for stack, row in sources]
        view = current_view(viewer, self._sources.axes())
        scope = self.scope.value
        plane = view if scope in ("Current plane", "Current view") else None
        area = view if scope == "Current view" else None
        if scope == "Rectangle":
            area = rectangle(viewer)
        return FuseRequest(stacks, settings, self._sources.version, plane, area)

    def _show_objects(
        self, slider: ChannelSlider | None, outcome: tuple["FoundObjects", list[str]]
    ) -> None:
        found, notes = outcome
        viewer = self._panel.viewer
        if len(found):
            layer = add_labels(
                viewer,
                found.labels,
                found.stack,
                slider,
                name="Objects",
                opacity=0.5,
                features={"index": found.table["label"]} | found.table,
                metadata={RESULT: "final", RECORD: dict(found.stack.record)},
            )
            self.table = ObjectTable(viewer, layer, found)
            self.table.dock()
        self._panel.finish(" ".join([f"Found {len(found)} object(s).", *notes]))

    def _on_model(self) -> None:
        name = self.models.value
        self._show_finding(False)
        self.set_running(self._is_running)
        if name:
            self._inspector.start(lambda _: _finds_objects(name), self._show_finding)

    def _show_finding(self, finds_objects: bool) -> None:
        self.finding.visible = finds_objects


def _finds_objects(name: str) -> bool:
    """Called in a worker, like `_find`, so that loading torch does not hold up the window."""
    from napari_scfnet.network.model import load_model

    return load_model(name).network.config.finds_objects


def _find(request: FuseRequest, progress: Progress) -> tuple["FoundObjects", list[str]]:
    from napari_scfnet.fusion.objects import find_objects

    settings = request.settings
    region = request.region(grid_of(request.stacks, settings.base))
    with collecting_notes() as notes:
        found = find_objects(
            request.stacks, region=region, progress=progress, **settings.keywords()
        )
    return found, notes
