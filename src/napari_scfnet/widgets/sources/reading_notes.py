"""What had to be assumed about the sources, and the choice among the images of a file."""

from magicgui.widgets import Container

from napari_scfnet.core.stack import letter_of
from napari_scfnet.formats.reading import read
from napari_scfnet.widgets import parts
from napari_scfnet.widgets.layers.conversion import KEY, LayerData, Origin, layer_data
from napari_scfnet.widgets.sources.row import Row


class ReadingNotes(Container):
    def __init__(self, panel: parts.Panel) -> None:
        self._file: Origin | None = None  # of a source whose file holds several images
        self.notes = parts.text()
        self.image = parts.choice("Image", self._names, "This file holds several images.")
        self._chooser = parts.group(self.image, labels=True)
        super().__init__(widgets=[self.notes, self._chooser], labels=False)
        self.margins = (0, 0, 0, 0)
        self._viewer, self._lane = panel.viewer, panel.lane(panel.status.complain)
        self.image.native.activated.connect(self.open_image)

    def tell(self, rows: list[Row]) -> None:
        origins = [o for row in rows if isinstance(o := row.layer.metadata.get(KEY), Origin)]
        notes = [note for origin in origins for note in origin.stack.notes]
        notes += [
            f"Axis {row.channel[0]} of {row.layer.name} is taken for channels. "
            "If it is time or Z, change Channel axis under Advanced."
            for row in rows
            if row.channel and not letter_of(row.layer.axis_labels[row.channel[0]])
        ]
        self.notes.value = "\n".join(dict.fromkeys(notes))
        self._file = next((o for o in origins if o.path and len(o.stack.images) > 1), None)
        self.image.reset_choices()
        if self._file:
            self.image.value = self._file.image
        self.notes.visible, self._chooser.visible = bool(notes), bool(self._file)

    def open_image(self, number: int) -> None:
        """Show another image of the file in place of this one."""
        shown = self._file
        if shown is None or shown.path is None or number == shown.image:
            return
        path, _ = place = shown.path, shown.image

        def swap(layers: list[LayerData]) -> None:
            for layer in list(self._viewer.layers):
                origin = layer.metadata.get(KEY)
                if isinstance(origin, Origin) and (origin.path, origin.image) == place:
                    self._viewer.layers.remove(layer)
            for data, keywords, _ in layers:
                self._viewer.add_image(data, **keywords)

        self._lane.start(lambda job: layer_data(read(path, image=number), path, number), swap)

    def _names(self, _: object) -> list[tuple[str, int]]:
        names = self._file.stack.images if self._file else ()
        return [(f"{number}: {name}", number) for number, name in enumerate(names)]
