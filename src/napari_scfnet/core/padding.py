"""Values that mark what was never measured, as around the round field of a CT."""

from typing import NamedTuple

import numpy as np

from napari_scfnet.core.lazy import Converted, Lazy


class Padding(NamedTuple):
    """The values from `low` to `high` are no part of the image, and are to look like `fill`."""

    low: float
    high: float
    fill: float

    def filled(self, array: Lazy) -> Lazy:
        converted = Converted(array, self._replace_values, array.dtype)
        converted.identity = array.identity and f"{array.identity} {self}"
        return converted

    def _replace_values(self, values: np.ndarray) -> np.ndarray:
        is_padding = (self.low <= values) & (values <= self.high)
        return np.where(is_padding, values.dtype.type(self.fill), values)
