"""What had to be assumed about the sources, and the choice among the images of a file."""

from functools import partial

from magicgui.widgets import Container

from napari_scfnet.core.axes import letter_of
from napari_scfnet.formats.reading import read
from napari_scfnet.widgets.controls import DropDown, TextLine
from napari_scfnet.widgets.layers.conversion import KEY, LayerData, Origin, layer_data
from napari_scfnet.widgets.layout import NO_MARGINS, labelled
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.sources.model import SourceModel
from napari_scfnet.widgets.sources.row import Row


class ReadingNotes(Container):
    def __init__(self, panel: Panel, model: SourceModel) -> None:
        self._shown: Origin | None = None  # of a source whose file holds several images
        self.notes = TextLine()
        self.image = DropDown(
            label="Image", choices=self._image_choices, tooltip="This file holds several images."
        )
        self._chooser = labelled(self.image)
        super().__init__(widgets=[self.notes, self._chooser], labels=False)
        self.margins = NO_MARGINS
        self._viewer = panel.viewer
        self._model = model
        self._runner = panel.new_runner(on_error=panel.status.show_error)
        self.image.native.activated.connect(self.open_image)
        model.ticks_changed.connect(self._on_ticks)
        self._on_ticks()

    def open_image(self, number: int) -> None:
        """Show another image of the file in place of this one."""
        shown = self._shown
        if shown is None or shown.path is None or number == shown.image:
            return
        path = shown.path
        self._runner.start(
            lambda task: layer_data(read(path, image=number), path, number),
            partial(self._replace_layers, shown),
        )

    def _replace_layers(self, shown: Origin, new_layers: list[LayerData]) -> None:
        for layer in list(self._viewer.layers):
            origin = layer.metadata.get(KEY)
            if not isinstance(origin, Origin):
                continue
            if origin.path == shown.path and origin.image == shown.image:
                self._viewer.layers.remove(layer)
        for data, keywords, _ in new_layers:
            self._viewer.add_image(data, **keywords)

    def _on_ticks(self) -> None:
        rows = self._model.ticked
        entries = [row.layer.metadata.get(KEY) for row in rows]
        origins = [entry for entry in entries if isinstance(entry, Origin)]
        self._show_notes(origins, rows)
        self._show_images(origins)

    def _show_notes(self, origins: list[Origin], rows: list[Row]) -> None:
        notes = [note for origin in origins for note in origin.stack.notes]
        for row in rows:
            if row.channel and not letter_of(row.layer.axis_labels[row.channel.axis]):
                notes.append(
                    f"Axis {row.channel.axis} of {row.layer.name} is taken for channels. "
                    "If it is time or Z, change Channel axis under Advanced."
                )
        self.notes.value = "\n".join(dict.fromkeys(notes))
        self.notes.visible = bool(notes)

    def _show_images(self, origins: list[Origin]) -> None:
        with_others = (origin for origin in origins if origin.path and len(origin.stack.images) > 1)
        self._shown = next(with_others, None)
        self.image.reset_choices()
        if self._shown:
            self.image.value = self._shown.image
        self._chooser.visible = self._shown is not None

    def _image_choices(self, _: object) -> list[tuple[str, int]]:
        names = self._shown.stack.images if self._shown else ()
        return [(f"{number}: {name}", number) for number, name in enumerate(names)]
