"""Stack: a lazy array with its axes, geometry and channel names."""

from __future__ import annotations

import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_scfnet.core import units
from napari_scfnet.core.adapters import as_lazy
from napari_scfnet.core.lazy import Box, Converted, View, blocks, count_blocks, fitting_block
from napari_scfnet.core.parallel import WORKERS, gather
from napari_scfnet.core.progress import Phase, Progress, quiet

if TYPE_CHECKING:
    import dask.array as da

ORDER = "TCZYXS"
SPACE = "ZYX"
AXIS_NAMES = {"time": "T", "ch": "C", "channel": "C"} | {a.lower(): a for a in "TCZYX"}
TILE = 2048
MAX_SIDE = 2**22
MAX_PLANES = 10**7
MAX_PIXELS = 10**14

Color = tuple[float, float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """An image of up to six axes that is read only where it is used.

    Parameters
    ----------
    array
        A NumPy, dask, zarr, xarray or torch array.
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
    channels, colors
        Each channel's name, and its colour as RGB in 0..1 or None.
    levels
        Smaller copies of the image, largest first.
    palette, inverted
        How the values are meant to be shown: as rows of an (N, 3) table, or with low ones bright.
    uneven
        The heights of the planes, in mm, if they are unevenly spaced; Z then has no scale.
    tile
        The side of one dask chunk.
    record
        How a fused image was made.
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
    channels: list[str] = field(default_factory=list)
    colors: list[Color | None] = field(default_factory=list)
    levels: tuple[Stack, ...] = ()
    name: str = ""
    palette: np.ndarray | None = None
    inverted: bool = False
    uneven: tuple[float, ...] = ()
    tile: int = TILE
    record: dict[str, Any] = field(default_factory=dict)
    images: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        lazy = as_lazy(self.array)
        by_place = "TCZYX" if lazy.ndim == 5 else "TZYX"[-lazy.ndim :]
        given = self.axes.upper() or labelled_axes(getattr(self.array, "dims", ())) or by_place
        _check_axes(given, lazy.shape)
        if lazy.dtype.kind not in "biuf":
            raise ValueError(f"Pixels must be integers or real numbers, not {lazy.dtype}.")
        axes = "".join(sorted(given, key=ORDER.index))
        if axes != given:
            lazy = View(lazy, [range(n) for n in lazy.shape], [given.index(a) for a in axes])
        # A plane cut from a volume keeps its place in Z.
        spaced = {*SPACE, *axes} - {*"CS"}
        scale = {a: float(s) for a, s in self.scale.items() if a in spaced and 0 < s < math.inf}
        tidy = {
            "array": lazy,
            "axes": axes,
            "scale": scale,
            "units": {a: u for a in scale if (u := units.symbol(self.units.get(a)))},
            "origin": {
                a: float(o) for a, o in self.origin.items() if a in spaced and math.isfinite(o)
            },
            "orientation": np.asarray(self.orientation, float),
            "channels": [str(name) for name in self.channels] if any(self.channels) else [],
            "files": self.files or lazy.files,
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
        import dask.array as da

        meta = np.empty((0,) * len(self.shape), self.dtype)
        name = f"scfnet-{uuid.uuid4().hex}"  # napari caches by name
        return da.from_array(self.array, self.chunks(), name=name, fancy=False, meta=meta)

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
            "record": self.record,
        }

    def load(self, progress: Progress = quiet, phase: Phase = Phase.READING) -> np.ndarray:
        """All the pixels, computed tile by tile on this machine's cores."""
        values, block = np.empty(self.shape, self.dtype), list(self.chunks())
        rows = self.axes.index("Y")
        while count_blocks(self.shape, block) < WORKERS and block[rows] > 256:
            block[rows] = -(-block[rows] // 2)

        def fill(box: Box) -> None:
            values[box] = self.array.read(box)

        gather(fill, list(blocks(self.shape, block)), phase, progress)
        return values

    def chunks(self, tile: int | None = None) -> tuple[int, ...]:
        """The shape of a tile. Small planes share one, up to a quarter of its area."""
        tile = tile or self.tile
        chunk = {a: min(n, tile) if a in "YX" else n for a, n in self.sizes.items()}
        planes = tile**2 // (4 * chunk["Y"] * chunk["X"])
        block = fitting_block([chunk.get("T", 1), chunk.get("Z", 1)], planes)
        chunk |= {"C": 1, "T": block[0], "Z": block[1]}
        return tuple(chunk[a] for a in self.axes)

    def affine(self, unit: str | None = None) -> np.ndarray:
        """The 4×4 matrix from ZYX indices to the world's ZYX, in `unit` or else that of X."""
        own = self.units.get("X")
        ratios = np.array([units.ratio(self.units.get(a, own), unit or own) for a in SPACE])
        matrix = np.eye(4)
        matrix[:3, :3] = self.orientation * ratios * [self.scale.get(a, 1) for a in SPACE]
        matrix[:3, 3] = ratios * [self.origin.get(a, 0) for a in SPACE]
        return matrix

    def shown(self) -> Stack:
        """This Stack with a palette's colours in place of its indices."""
        if self.palette is None:
            return self
        table = self.palette
        array = Converted(self.array, lambda values: table[values.astype(int)], table.dtype, [3])
        return replace(self, array=array, axes=self.axes + "S", palette=None, levels=())

    def glimpse(self) -> np.ndarray:
        """The finite values from the middle of the smallest level."""
        small = (self, *self.levels)[-1]
        half = {"Y": 512, "X": 512, "C": 8, "S": 2}
        box = [
            slice(max(0, n // 2 - half.get(a, 0)), n // 2 + half.get(a, 1))
            for a, n in small.sizes.items()
        ]
        values = small.array[tuple(box)]
        return np.asarray(values[np.isfinite(values)], float)

    def display_range(self) -> tuple[float, float]:
        """Contrast limits: a fused image's full scale, or else the extremes of a central sample."""
        if self.record:
            return 0, 1 if self.dtype.kind == "f" else int(np.iinfo(self.dtype).max)
        values = self.glimpse()
        low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
        return low, high if high > low else low + max(abs(low), 1)

    def select(self, **picks: int | slice) -> Stack:
        """Crop by axis letter, as in ``select(C=0, Y=slice(100, 200))``, keeping the geometry."""
        ranges = {a: _pick(self, a, pick) for a, pick in picks.items()}
        chosen = [ranges.get(a, range(n)) for a, n in self.sizes.items()]
        kept = [i for i, pick in enumerate(chosen) if isinstance(pick, range)]
        spans = {a: r if isinstance(r, range) else range(r, r + 1) for a, r in ranges.items()}
        channels = spans.get("C", range(self.sizes.get("C", 1)))
        depths = spans.get("Z", range(len(self.uneven)))
        steps = {a: r.step for a, r in spans.items() if r.step > 1 and a in "TZYX"}
        starts = {a: r.start for a, r in spans.items() if a in "TZYX"}
        same_planes = [lv for lv in self.levels if all(lv.sizes[a] == self.sizes[a] for a in picks)]
        return replace(
            self,
            array=View(self.array, chosen, kept),
            axes="".join(self.axes[i] for i in kept),
            scale=self.scale | {a: self.scale.get(a, 1) * step for a, step in steps.items()},
            origin=self.position(starts) if any(starts.values()) else self.origin,
            channels=[self.channels[c] for c in channels if c < len(self.channels)],
            colors=[self.colors[c] for c in channels if c < len(self.colors)],
            uneven=tuple(self.uneven[z] for z in depths if self.uneven),
            levels=tuple(level.select(**picks) for level in same_planes),
        )

    def position(self, index: Mapping[str, float]) -> dict[str, float]:
        """Where a pixel lies, by axis letter and in each axis's unit."""
        world = self.affine()[:3] @ [*(index.get(a, 0) for a in SPACE), 1]
        ratios = [units.ratio(self.units.get("X"), self.units.get(a)) for a in SPACE]
        time = self.origin.get("T", 0) + index.get("T", 0) * self.scale.get("T", 1)
        return dict(zip(SPACE, world * ratios, strict=True)) | {"T": time}

    def level(self, array: Any, factors: Mapping[str, float]) -> Stack:
        """A Stack for `array`, whose pixels each cover `factors` of this one's along an axis."""
        return replace(
            self,
            array=array,
            scale=self.scale | {a: self.scale.get(a, 1) * f for a, f in factors.items()},
            origin=self.position({a: (f - 1) / 2 for a, f in factors.items()}),
            levels=(),
        )

    def cut(self, axes: str, box: Box) -> np.ndarray:
        """Read a box along `axes`. An axis that this Stack lacks, or has one of, stays 1 long."""
        wanted = {a: p for a, p in zip(axes, box, strict=True) if self.sizes.get(a, 1) > 1}
        box = tuple(wanted.get(a, slice(0, n, 1)) for a, n in self.sizes.items())
        values = self.array.read(box)
        sizes = dict(zip(self.axes, values.shape, strict=True))
        kept = [a for a in ORDER if a in axes or (a == "S" and a in sizes)]
        return np.reshape(values, [sizes.get(a, 1) for a in kept])


def letter_of(name: object) -> str:
    """The letter of an axis with a name such as "z" or "channel"; empty if it says nothing."""
    return AXIS_NAMES.get(str(name).lower(), "")


def labelled_axes(names: Sequence[object]) -> str:
    """The axes with these names; empty unless each is known, with Y and X among them."""
    axes = "".join(map(letter_of, names))
    return axes if len(set(axes)) == len(names) and {*"YX"} <= {*axes} else ""


def geometry(affine: np.ndarray, unit: str | None) -> dict[str, Any]:
    """The keywords of Stack that give it this `affine`."""
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    return {
        "scale": dict(zip(SPACE, spacing, strict=True)),
        "units": dict.fromkeys(SPACE, unit),
        "origin": dict(zip(SPACE, affine[:3, 3], strict=True)),
        "orientation": np.divide(affine[:3, :3], spacing, out=np.eye(3), where=spacing > 0),
    }


def _pick(stack: Stack, axis: str, pick: int | slice) -> range | int:
    if axis not in stack.sizes:
        raise ValueError(f"There is no {axis} axis in {stack.size_text}.")
    if axis in "YXS" and not isinstance(pick, slice):
        raise ValueError(f"An image keeps its {axis} axis, so give a range of it, not one index.")
    indices = range(stack.sizes[axis])
    if isinstance(pick, slice) and indices[pick] and indices[pick].step > 0:
        return indices[pick]
    if not isinstance(pick, slice) and -len(indices) <= pick < len(indices):
        return indices[pick]
    raise ValueError(f"The region holds nothing: {axis} runs from 0 to {len(indices) - 1}.")


def _check_axes(axes: str, shape: tuple[int, ...]) -> None:
    if len(set(axes)) != len(axes) or len(axes) != len(shape) or not {*"YX"} <= {*axes} <= {*ORDER}:
        raise ValueError(
            f"The axes {axes!r} do not fit the shape {shape}. "
            f"Give one letter of {ORDER} per axis, with Y and X among them."
        )
    sizes = dict(zip(axes, shape, strict=True))
    if 0 in shape:
        raise ValueError(f"The image is empty: its shape is {shape}.")
    if sizes.get("S", 3) not in (3, 4):
        raise ValueError(f"S is RGB or RGBA and cannot be {sizes['S']} long. Channels are C.")
    planes = math.prod(sizes.get(a, 1) for a in "TCZ")
    side = max(sizes["Y"], sizes["X"])
    if side > MAX_SIDE or planes > MAX_PLANES or math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"The shape {shape} is past the limit of {MAX_SIDE:,} pixels a side, {MAX_PLANES:,} "
            f"planes or {MAX_PIXELS:.0e} pixels. "
            "If it comes from a file, the header may be damaged."
        )
