"""Uncompressed values in a file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from napari_scfnet.core.lazy import Box, Lazy, extent

BAND_BYTES = 2**24  # of the file, mapped at once


class Raw(Lazy):
    """Values in C order at an offset of a file. Each read maps it anew, so no pages pile up."""

    def __init__(
        self, file: Path | IO[bytes], offset: int, shape: Sequence[int], dtype: DTypeLike
    ) -> None:
        super().__init__(shape, dtype)
        self.file = file
        self.offset = offset
        self.stored_dtype = np.dtype(dtype)

    def read(self, box: Box) -> np.ndarray:
        values = np.empty(extent(box), self.dtype)
        # The system maps whole neighbourhoods of each row, so let go of them band by band.
        ends_in_samples = self.shape[-1] <= 4
        row_axis = max(0, self.ndim - (3 if ends_in_samples else 2))
        planes = math.prod(values.shape[:row_axis])
        row_bytes = math.prod(self.shape[row_axis + 1 :]) * self.dtype.itemsize
        rows = max(1, BAND_BYTES // (row_bytes * box[row_axis].step * planes))
        for start in range(0, values.shape[row_axis], rows):
            band = (*[slice(None)] * row_axis, slice(start, start + rows))
            values[band] = self._map()[box][band]
        return values

    def _map(self) -> np.ndarray:
        return np.memmap(self.file, self.stored_dtype, "r", self.offset, self.shape)
