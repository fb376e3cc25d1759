"""`fuse` and `survey`: from the caller's sources and keywords to a plan, and to its result."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.plan import make_plan
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import Settings, Stage, settings_for
from napari_scfnet.fusion.sources import Sources
from napari_scfnet.fusion.survey.survey import Survey

SURVEY_SETTINGS = (*Settings.names(Stage.SURVEY), "model", "device")


def fuse(
    sources: Sources,
    *,
    survey: Survey | None = None,
    region: Region | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> Any:
    """Fuse 2 to 16 sources into one image, plane by plane.

    The keywords other than `survey`, `region` and `progress` are the fields of `Settings`.

    Parameters
    ----------
    sources
        A list of arrays or Stacks, or one Stack with a C axis. A bare array ends in Y and X.
    base
        The source, by name or index, whose look and grid the result takes. By default, the first
        that its metadata or its name says is transmitted light or anatomy, or else the first.
    kinds
        For each source "light", "stain", "anatomy" or "uptake", or None to go by its metadata,
        its name or its pixels.
    noise
        How strongly stains are denoised: 0 is not at all, and 1 as their measured noise needs.
    flatten
        Whether the uneven background under each stain is taken away.
    method
        "scfnet", "max", "mean", "add" or "pyramid".
    model
        A name, a file, or what `train` returned.
    ranges
        For each source, the (low, high) that map to black and bright, or None to measure them.
        A single (low, high) serves all sources.
    survey
        Kinds, ranges, noise and style from `survey`, instead of measuring them on these sources.
    weights
        For each source: 1 is neutral, more stresses it, and 0 removes it.
    color, colors
        Give RGB, on a last axis. Each of `colors` is a colour, a colormap or None; giving
        them implies `color`.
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
    settings = settings_for("fuse", keywords)
    plan = make_plan(sources, settings, survey=survey, progress=progress)
    fused = fused_stack(plan, region)
    if isinstance(sources, Stack) or any(isinstance(source, Stack) for source in sources):
        return fused
    are_numpy = all(isinstance(source, np.ndarray) for source in sources)
    array = fused.load(progress, Phase.FUSING) if are_numpy else fused.data
    return array if region else _with_leading_axes(array, sources)


def survey(sources: Sources, *, progress: Progress = quiet, **keywords: Any) -> Survey:
    """Measure kinds, ranges, floors, noise and style, to treat other images exactly alike.

    The keywords are those of `fuse` that choose, align and scale the sources, `model` and `device`.
    """
    settings = settings_for("survey", keywords, SURVEY_SETTINGS)
    return make_plan(sources, settings, progress=progress).survey


def _with_leading_axes(fused: Any, sources: Sequence[Any]) -> Any:
    """Give back the axes that were folded into T, where a bare array had more than four."""
    longest = max((source.shape for source in sources), key=len)
    if len(longest) <= 4 or hasattr(sources[0], "dims"):
        return fused
    return fused.reshape(*longest[:-3], *fused.shape[1:])


def _list_settings(function: Any, names: Sequence[str]) -> None:
    """Let `help` and a notebook's completion show the settings in place of ``**keywords``."""
    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    for name in names:
        default = Settings.model_fields[name].default
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    function.__signature__ = signature.replace(parameters=parameters)


_list_settings(fuse, Settings.names())
_list_settings(survey, SURVEY_SETTINGS)
