"""Between napari's layers and Stacks. Code from Copy as Python imports from here."""

from napari_scfnet.widgets.layers.conversion import stack_of
from napari_scfnet.widgets.layers.sources import source_of

__all__ = ["source_of", "stack_of"]
