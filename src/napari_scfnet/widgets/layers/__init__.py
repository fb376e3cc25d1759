"""Between napari's layers and Stacks. Code from Copy as Python imports `stack_of` from here."""

from napari_scfnet.widgets.layers.conversion import stack_of

__all__ = ["stack_of"]
