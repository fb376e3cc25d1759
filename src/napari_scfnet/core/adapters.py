"""Other libraries' arrays as lazy ones."""

import sys
from typing import Any

import dask
import numpy as np

from napari_scfnet.core.dask_array import DaskArray
from napari_scfnet.core.lazy import Lazy, Wrapped


def as_lazy(array: Any) -> Lazy:
    if isinstance(array, Lazy):
        return array
    if _is_xarray(array) and dask.is_dask_collection(array):
        return DaskArray(array.data)
    if dask.is_dask_collection(array):
        return DaskArray(array)
    if hasattr(array, "detach"):  # a torch tensor
        return Wrapped(array.detach().cpu().numpy())
    return Wrapped(array if hasattr(array, "shape") else np.asarray(array))


def _is_xarray(array: Any) -> bool:
    """An h5py dataset has `dims` and `chunks` too, so only the class tells."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(array, xarray.DataArray | xarray.Variable)
