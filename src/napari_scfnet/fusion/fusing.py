"""`fuse`: from the caller's sources and settings to a fused image of the same kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_scfnet.core.lazy import Selection
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.record import Record
from napari_scfnet.core.stack import Stack
from napari_scfnet.core.tiling import TILE
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.color import choose_hues, default_colors, stated_colors
from napari_scfnet.fusion.engine import Fused
from napari_scfnet.fusion.record import identity_of, record_of
from napari_scfnet.fusion.scene import Scene, arrange
from napari_scfnet.fusion.settings import DTYPES, METHODS
from napari_scfnet.fusion.sources import Choice, Sources, each, weighted
from napari_scfnet.fusion.survey.surveying import (
    Ranges,
    Survey,
    check_one_of,
    each_range,
    measure,
    take_sample,
)
from napari_scfnet.network.model import Model, ModelLike, load_model

TILES = range(16, 8193)


def fuse(
    sources: Sources,
    *,
    base: Choice = 0,
    method: str = "scfnet",
    model: ModelLike = "general",
    ranges: Ranges = None,
    survey: Survey | None = None,
    weights: Sequence[float] | None = None,
    color: bool = False,
    colors: Sequence[Any] | None = None,
    dtype: DTypeLike | None = None,
    align: str | None = None,
    tile: int | None = None,
    device: str = "auto",
    channels: Sequence[Choice] | None = None,
    invert: Sequence[Choice] = (),
    project: bool = False,
    drift: bool = False,
    region: Mapping[str, int | slice] | None = None,
    progress: Progress = quiet,
) -> Any:
    """Fuse 2 to 16 sources into one image, plane by plane.

    Parameters
    ----------
    sources
        A list of arrays or Stacks, or one Stack with a C axis. A bare array ends in Y and X.
    base
        The source, by name or index, whose look and grid the result takes.
    method
        "scfnet", "max", "mean", "add" or "pyramid".
    model
        A name, a file, or what `train` returned.
    ranges
        For each source, the (low, high) that map to 0 and 1, or None to have them measured.
        A single (low, high) serves all sources.
    survey
        Ranges and style from `survey`, instead of measuring them on these sources.
    weights
        For each source: 1 is neutral, more stresses it, and 0 removes it.
    color, colors
        Give RGB, on a last axis. Each of `colors` is a colour, a colormap or None.
    dtype
        "uint8", "uint16" or "float32" (0..1). By default uint8 if all sources are, else uint16.
    align, drift
        Register the sources to the base by "shift", "rigid" or "affine"; with `drift`, at each
        time point.
    tile, device
        The side of the block that one task fuses, and "auto", "cpu", "cuda", "cuda:N" or "mps".
    channels
        The sources to use, in this order. All other settings then count these alone.
    invert
        The sources whose signal is dark on bright.
    project
        Take each source's maximum along Z first.
    region
        The part of the result to return, as in ``{"Z": 5, "Y": slice(0, 500)}``.
    progress
        Called with the phase, the work done and its total. Whatever it raises stops the job.

    Returns
    -------
    A lazy Stack if any source is a Stack, NumPy if all are NumPy, and else a lazy dask array.
    """
    check_one_of(ranges, survey)
    if tile is not None and tile not in TILES:
        raise ValueError(f"A tile is {TILES[0]} to {TILES[-1]} pixels a side, not {tile}.")
    loaded = model_for(method, model)
    scene = arrange(
        sources,
        base=base,
        channels=channels,
        invert=invert,
        project=project,
        align=align,
        drift=drift,
        progress=progress,
    )
    limits = each_range(ranges, len(scene.sources))

    def surveyed(kept: list[int]) -> Survey:
        part = scene.only(kept)
        if survey is not None:
            survey.check(scene, loaded)
            return survey.only(kept, part.base)
        sample = take_sample(part, progress)
        return measure(sample, part, [limits[i] for i in kept], loaded, device, progress)

    fused = fuse_scene(
        scene,
        surveyed,
        method=method,
        model=loaded,
        weights=weights,
        color=color,
        colors=colors,
        dtype=dtype,
        device=device,
    )
    record = fused.record.with_settings(align=align, drift=drift, project=project)
    fused = replace(fused, record=record, tile=tile or TILE)
    if region:
        fused = fused.select(**region)
        parts = {axis: repr(part) for axis, part in region.items()}
        fused = replace(fused, record=record.with_settings(region=parts))
    if isinstance(sources, Stack) or any(isinstance(source, Stack) for source in sources):
        return fused
    eager = all(isinstance(source, np.ndarray) for source in sources)
    result = fused.load(progress, Phase.FUSING) if eager else fused.data
    longest = max((source.shape for source in sources), key=len)
    was_flattened = len(longest) > 4 and not region and not hasattr(sources[0], "dims")
    return result.reshape(*longest[:-3], *result.shape[1:]) if was_flattened else result


def model_for(method: str, model: ModelLike) -> Model | None:
    """The model that this method needs, if any."""
    if method not in METHODS:
        raise ValueError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
    return load_model(model) if method == "scfnet" else None


def fuse_scene(
    scene: Scene,
    surveyed: Callable[[list[int]], Survey],
    *,
    method: str,
    model: Model | None,
    weights: Sequence[float] | None = None,
    color: bool = False,
    colors: Sequence[Any] | None = None,
    dtype: DTypeLike | None = None,
    device: str = "auto",
) -> Stack:
    """`fuse` for a scene. `surveyed` surveys the sources that have weight, given their indices."""
    devices.resolve(device)
    devices.note_cores()
    count, everything = len(scene.sources), scene
    dtype, shares = _dtype(dtype, scene), weighted(weights, count)
    kept, weights = list(shares), list(shares.values())
    scene, survey = scene.only(kept), surveyed(kept)
    colors = stated_colors(everything, each(colors, count, "colors"))
    defaults = default_colors(everything, colors)
    colors, defaults = ([values[index] for index in kept] for values in (colors, defaults))
    hues = choose_hues(survey.tones, colors, defaults, scene.base) if color else None
    fused = Fused(
        scene,
        survey,
        method=method,
        model=model,
        weights=weights,
        hues=hues,
        dtype=dtype,
        device=device,
    )

    record = record_of(scene, survey, model, weights)
    shown = [np.asarray(given).tolist() for given in colors] if color else None
    record["settings"] = {
        "method": method,
        "base": scene.names[scene.base],
        "color": color,
        "colors": shown,
        "dtype": dtype.name,
    }
    fused.identity = identity_of(scene, survey, record)
    axes = scene.grid.axes + "S" * color
    picks = [range(n) if a in axes else 0 for a, n in zip("TZYXS", fused.shape, strict=False)]
    fused.derives_from(*(source.stack.array for source in everything.sources))
    fused.files = tuple(dict.fromkeys(p for s in everything.sources for p in s.stack.files))
    return replace(
        scene.grid,
        array=Selection(fused, picks, ["TZYXS".index(axis) for axis in axes]),
        axes=axes,
        name="Fused",
        channels=["Fused"],
        colors=[],
        images=(),
        notes=(),
        full_scale=True,
        record=Record(**record),
        files=fused.files,
    )


def _dtype(dtype: DTypeLike | None, scene: Scene) -> np.dtype:
    if dtype is None:
        dtype = "uint8" if all(s.stack.dtype == np.uint8 for s in scene.sources) else "uint16"
    for name in DTYPES:
        if dtype in (name, np.dtype(name), np.dtype(name).type):
            return np.dtype(name)
    raise ValueError(f"The result cannot be {dtype}. Choose one of {', '.join(DTYPES)}.")
