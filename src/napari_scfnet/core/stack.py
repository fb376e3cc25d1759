"""Stack: a lazy array with its axes, geometry and channel names."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_scfnet.core import tiling, units
from napari_scfnet.core.adapters import as_lazy
from napari_scfnet.core.axes import ORDER, SPACE, axes_by_position, check_axes, labelled_axes
from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.lazy import Box, Converted, Lazy, Selection, as_range, transposed
from napari_scfnet.core.names import printable
from napari_scfnet.core.padding import Padding
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.record import Record

if TYPE_CHECKING:
    import dask.array as da

Color = tuple[float, float, float]
SOME_SCANNER = "scanner"  # the frame of reference of a scan that does not say which one it is


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """An image of up to six axes that is read only where it is used.

    Parameters
    ----------
    array
        A NumPy, dask, zarr, h5py, xarray or torch array.
    axes
        One letter of ``TCZYXS`` per axis of `array`, in any order; ``S`` is RGB. The Stack
        transposes them to that order. By default an xarray's own, else the last of ``TZYX``.
    scale, units, origin
        By axis letter: the spacing, its unit, and the position of the first pixel's centre.
    orientation
        A 3×3 matrix whose columns are the directions of Z, Y and X in the world's Z, Y and X.
        For medical images the world is DICOM's: superior, posterior, left.
    world
        What the origin and orientation refer to, in NIfTI's words: "scanner", "mni" and so on.
    patient, frame_of_reference
        Tokens that are equal for scans of one patient, and for scans whose coordinates agree.
        They are empty if the file does not say, and are never written anywhere.
    channels, colors
        Each channel's name, and its colour as RGB in 0..1 or None.
    kinds, wavelengths
        What the file says that each channel is, and the light that it emits in nm, or None.
    levels
        Smaller copies of the image, largest first.
    palette, inverted
        How the values are meant to be shown: as rows of an (N, 3) table, or with low ones bright.
    padding
        The values that the file declares to lie outside the measured field, if any.
    full_scale
        Whether 0 is black and the type's largest value (1 for floats) white, as in a fused picture.
    uneven
        The heights of the planes, in mm, if they are unevenly spaced; Z then has no scale.
    tile
        The side of one dask chunk.
    record
        How a fused image was made; empty for any other. Any mapping is taken.
    images, notes, files
        From `read`: the names of all images in the file, what was assumed, and the paths that
        must not be overwritten.
    """

    array: Any
    axes: str = ""
    _: KW_ONLY
    scale: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    origin: dict[str, float] = field(default_factory=dict)
    orientation: np.ndarray = field(default_factory=lambda: np.eye(3))
    world: str = "scanner"
    patient: str = ""
    frame_of_reference: str = ""
    channels: list[str] = field(default_factory=list)
    colors: list[Color | None] = field(default_factory=list)
    kinds: list[Kind | None] = field(default_factory=list)
    wavelengths: list[float | None] = field(default_factory=list)
    levels: tuple[Stack, ...] = ()
    name: str = ""
    palette: np.ndarray | None = None
    inverted: bool = False
    padding: Padding | None = None
    full_scale: bool = False
    uneven: tuple[float, ...] = ()
    tile: int = tiling.TILE
    record: Record = field(default_factory=Record)
    images: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        array, axes = _in_order(self.array, self.axes)
        # A plane cut from a volume keeps its place in Z.
        placed = set(SPACE + axes) - set("CS")
        scale = {
            axis: float(step)
            for axis, step in self.scale.items()
            if axis in placed and 0 < step < math.inf
        }
        origin = {
            axis: float(start)
            for axis, start in self.origin.items()
            if axis in placed and math.isfinite(start)
        }
        symbols = {axis: units.symbol(self.units.get(axis)) for axis in scale}
        channels = [printable(name) for name in self.channels]
        tidy = {
            "array": array,
            "axes": axes,
            "scale": scale,
            "units": {axis: symbol for axis, symbol in symbols.items() if symbol},
            "origin": origin,
            "orientation": np.asarray(self.orientation, float),
            "name": printable(self.name),
            "channels": channels if any(self.channels) else [],
            "kinds": [kind and Kind(kind) for kind in self.kinds] if any(self.kinds) else [],
            "wavelengths": [nm and float(nm) for nm in self.wavelengths if any(self.wavelengths)],
            "record": self.record if isinstance(self.record, Record) else Record(**self.record),
            "files": self.files or array.files,
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<Stack {self.name!r}: {self.size_text}, {self.dtype}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.array.dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.axes, self.shape, strict=True))

    @property
    def size_text(self) -> str:
        return f"{self.axes} {'×'.join(map(str, self.shape))}"

    @cached_property
    def data(self) -> da.Array:
        """The pixels as a dask array, with one task per tile."""
        return tiling.as_dask(self.array, self.axes, self.tile)

    def describe(self) -> dict[str, Any]:
        """All that is known without reading pixels, as values that JSON can hold."""
        is_turned = not np.allclose(self.orientation, np.eye(3))
        return {
            "axes": self.axes,
            "shape": list(self.shape),
            "dtype": self.dtype.name,
            "channels": self.channels,
            "scale": self.scale,
            "units": self.units,
            "origin": self.origin,
            "orientation": self.orientation.round(6).tolist() if is_turned else None,
            "levels": [list(level.shape) for level in self.levels],
            "images": dict(enumerate(self.images)) if len(self.images) > 1 else {},
            "notes": list(self.notes),
            "record": dict(self.record),
        }

    def load(self, progress: Progress = quiet, phase: Phase | None = None) -> np.ndarray:
        """All the pixels, computed tile by tile on this machine's cores."""
        phase = phase or self.array.phase or Phase.READING
        return tiling.as_numpy(self.array, self.axes, self.tile, phase, progress)

    def affine(self, unit: str | None = None) -> np.ndarray:
        """The 4×4 matrix from ZYX indices to the world's ZYX, in `unit` or else that of X."""
        x_unit = self.units.get("X")
        ratios = np.array(
            [units.ratio(self.units.get(axis, x_unit), unit or x_unit) for axis in SPACE]
        )
        matrix = np.eye(4)
        matrix[:3, :3] = self.orientation * ratios * [self.scale.get(axis, 1) for axis in SPACE]
        matrix[:3, 3] = ratios * [self.origin.get(axis, 0) for axis in SPACE]
        return matrix

    def shown(self) -> Stack:
        """This Stack with its padding filled, or a palette's colours in place of its indices."""
        if self.padding is not None:
            return replace(self, array=self.padding.filled(self.array), padding=None, levels=())
        if self.palette is None:
            return self
        table = self.palette
        array = Converted(self.array, lambda values: table[values.astype(int)], table.dtype, [3])
        return replace(self, array=array, axes=self.axes + "S", palette=None, levels=())

    def select(self, **picks: int | slice) -> Stack:
        """Crop by axis letter, as in ``select(C=0, Y=slice(100, 200))``, keeping the geometry."""
        checked = {axis: _pick(self, axis, pick) for axis, pick in picks.items()}
        chosen = [checked.get(axis, range(size)) for axis, size in self.sizes.items()]
        kept = [index for index, pick in enumerate(chosen) if isinstance(pick, range)]
        ranges = {axis: as_range(pick) for axis, pick in checked.items()}

        placed = [axis for axis in ranges if axis in "TZYX"]
        steps = {axis: ranges[axis].step for axis in placed if ranges[axis].step > 1}
        starts = {axis: ranges[axis].start for axis in placed}
        channels = ranges.get("C", range(self.sizes.get("C", 1)))
        planes = ranges.get("Z", range(len(self.uneven)))
        # The same indices mean the same place only in a level that did not shrink along them.
        levels = [
            level
            for level in self.levels
            if all(level.sizes[axis] == self.sizes[axis] for axis in picks)
        ]
        return replace(
            self,
            array=Selection(self.array, chosen, kept),
            axes="".join(self.axes[index] for index in kept),
            scale=self._scale_times(steps),
            origin=self.position(starts) if any(starts.values()) else self.origin,
            channels=[self.channels[c] for c in channels if c < len(self.channels)],
            colors=[self.colors[c] for c in channels if c < len(self.colors)],
            kinds=[self.kinds[c] for c in channels if c < len(self.kinds)],
            wavelengths=[self.wavelengths[c] for c in channels if c < len(self.wavelengths)],
            uneven=tuple(self.uneven[z] for z in planes if self.uneven),
            levels=tuple(level.select(**picks) for level in levels),
        )

    def position(self, index: Mapping[str, float]) -> dict[str, float]:
        """Where a pixel lies, by axis letter and in each axis's unit."""
        world = self.affine()[:3] @ [*(index.get(axis, 0) for axis in SPACE), 1]
        ratios = [units.ratio(self.units.get("X"), self.units.get(axis)) for axis in SPACE]
        time = self.origin.get("T", 0) + index.get("T", 0) * self.scale.get("T", 1)
        return dict(zip(SPACE, world * ratios, strict=True)) | {"T": time}

    def level(self, array: Any, factors: Mapping[str, float]) -> Stack:
        """A Stack for `array`, whose pixels each cover `factors` of this one's along an axis."""
        first_centre = {axis: (factor - 1) / 2 for axis, factor in factors.items()}
        return replace(
            self,
            array=array,
            scale=self._scale_times(factors),
            origin=self.position(first_centre),
            levels=(),
        )

    def cut(self, axes: str, box: Box) -> np.ndarray:
        """Read a box along `axes`. An axis that this Stack lacks, or has one of, stays 1 long."""
        wanted = dict(zip(axes, box, strict=True))
        own_box = tuple(
            wanted[axis] if axis in wanted and size > 1 else slice(0, size, 1)
            for axis, size in self.sizes.items()
        )
        values = self.array.read(own_box)
        sizes = dict(zip(self.axes, values.shape, strict=True))
        kept = [axis for axis in ORDER if axis in axes or (axis == "S" and axis in sizes)]
        return np.reshape(values, [sizes.get(axis, 1) for axis in kept])

    def _scale_times(self, factors: Mapping[str, float]) -> dict[str, float]:
        changed = {axis: self.scale.get(axis, 1) * factor for axis, factor in factors.items()}
        return self.scale | changed


def geometry(affine: np.ndarray, unit: str | None) -> dict[str, Any]:
    """The keywords of Stack that give it this `affine`."""
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    return {
        "scale": dict(zip(SPACE, spacing, strict=True)),
        "units": dict.fromkeys(SPACE, unit),
        "origin": dict(zip(SPACE, affine[:3, 3], strict=True)),
        "orientation": np.divide(affine[:3, :3], spacing, out=np.eye(3), where=spacing > 0),
    }


def _in_order(array: Any, axes: str) -> tuple[Lazy, str]:
    """The array with its axes in our order, and their letters."""
    lazy = as_lazy(array)
    given = axes.upper() or labelled_axes(getattr(array, "dims", ())) or axes_by_position(lazy.ndim)
    check_axes(given, lazy.shape)
    if lazy.dtype.kind not in "biuf":
        raise ValueError(f"Pixels must be integers or real numbers, not {lazy.dtype}.")
    ordered = "".join(sorted(given, key=ORDER.index))
    if ordered != given:
        lazy = transposed(lazy, [given.index(axis) for axis in ordered])
    return lazy, ordered


def _pick(stack: Stack, axis: str, pick: int | slice) -> range | int:
    if axis not in stack.sizes:
        raise ValueError(f"There is no {axis} axis in {stack.size_text}.")
    if axis in "YXS" and not isinstance(pick, slice):
        raise ValueError(f"An image keeps its {axis} axis, so give a range of it, not one index.")
    indices = range(stack.sizes[axis])
    if isinstance(pick, slice) and indices[pick].step < 0:
        raise ValueError(f"A region runs forward, so its step along {axis} cannot be negative.")
    if isinstance(pick, slice) and indices[pick]:
        return indices[pick]
    if not isinstance(pick, slice) and -len(indices) <= pick < len(indices):
        return indices[pick]
    raise ValueError(f"The region holds nothing: {axis} runs from 0 to {len(indices) - 1}.")
