"""The fusion methods: each maps (sources, windows, Y, X), the base first, to (windows, Y, X)."""

from collections.abc import Callable

from torch import Tensor

from napari_scfnet.network import bands

PYRAMID_TOP = 16  # pixels a side; the cross-fade could not hide coarser levels

Method = Callable[[Tensor], Tensor]


def pyramid(windows: Tensor) -> Tensor:
    """The Laplacian pyramid: the strongest source at each level, and the mean at the top."""
    if windows.shape[-1] <= PYRAMID_TOP:
        return windows.mean(0)
    half = bands.halve(windows)
    detail = windows - bands.double(half)
    highest, lowest = detail.amax(0), detail.amin(0)
    return highest.where(highest >= -lowest, lowest) + bands.double(pyramid(half))


POINTWISE: dict[str, Method] = {
    "max": lambda windows: windows.amax(0),
    "mean": lambda windows: windows.mean(0),
    "add": lambda windows: windows.sum(0),
}
RULES: dict[str, Method] = POINTWISE | {"pyramid": pyramid}
