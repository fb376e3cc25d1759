"""Other libraries' arrays as lazy ones."""

import sys
from typing import Any

import numpy as np

from napari_scfnet.core.lazy import Box, Lazy, Wrapped


def as_lazy(array: Any) -> Lazy:
    if isinstance(array, Lazy):
        return array
    if hasattr(array, "dims") and array.chunks:  # xarray around dask
        array = array.data
    if hasattr(array, "detach"):  # a torch tensor
        array = array.detach().cpu().numpy()
    if hasattr(array, "dask"):
        return Computed(array)
    return Wrapped(array if hasattr(array, "shape") else np.asarray(array))


class Computed(Wrapped):
    """A dask array, of which a part costs no more for the whole being large."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        distributed = sys.modules.get("distributed")
        self.is_persisted = bool(distributed and distributed.futures_of(array))

    def read(self, box: Box) -> np.ndarray:
        from dask.core import flatten

        part = self.array[box]
        if self.is_persisted:  # only the cluster has its chunks
            return np.asarray(part, self.dtype)
        # To cull, dask lists every key of the graph: let it reuse the list that the whole keeps.
        part.dask.get_all_external_keys = self.array.dask.get_all_external_keys
        graph = part.dask.cull(set(flatten(part.__dask_keys__())))
        small = type(part)(dict(graph), part.name, part.chunks, meta=part)
        # The caller is a task already, and dask's global callbacks, which napari's cache is one
        # of, are not safe to share between threads.
        return np.asarray(small.compute(scheduler="synchronous", callbacks=()), self.dtype)
