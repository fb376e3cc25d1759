"""`find_objects`: what a model makes stand out, as labels and a table."""

import csv
import io
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import regionprops_table
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import relabel_sequential, watershed

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.lazy import Box, extent
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.output.safety import check_apart
from napari_scfnet.fusion.plan import make_plan, make_scene
from napari_scfnet.fusion.result import fused_stack
from napari_scfnet.fusion.scene import Region, Source
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, settings_for
from napari_scfnet.fusion.sources import Sources
from napari_scfnet.network.finder import LEVEL
from napari_scfnet.network.model import ModelLike, load_model

MOST_PIXELS = 25_000_000
NECK = 0.8  # of the thinner part's width; an object is cut where it is narrower than that
THINNEST = 0.3  # of the typical radius; a thinner part is a limb, and no object of its own
SPECK = 0.3  # of the typical radius; an object smaller than a square of that side is left out
PINHOLE = 0.15  # likewise, for a hole that would make a false neck on either side
SMOOTHING = 0.1  # of the typical radius
RGB = ("red", "green", "blue")

Table = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class FoundObjects:
    """What `find_objects` gives. Its length is the number of objects.

    Parameters
    ----------
    labels
        0 outside the objects, which are numbered from 1.
    stack
        The labels with their geometry and their record, for `write`.
    table
        Columns by name, with a row for each object. ``pandas.DataFrame(table)`` takes it.
    """

    labels: np.ndarray
    stack: Stack
    table: Table

    def __len__(self) -> int:
        return len(self.table["label"])

    def __repr__(self) -> str:
        return f"<FoundObjects: {len(self)} in {self.stack.size_text}>"

    def save_csv(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the table. No cell begins with a source's name, so none can be a formula."""
        path = Path(path).expanduser()
        check_apart(path.resolve(), self.stack.files)
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(self.table)
        writer.writerows(zip(*(column.tolist() for column in self.table.values()), strict=True))
        # Without the byte order mark, Excel misreads µm.
        write_whole(path, text.getvalue().encode("utf-8-sig"), overwrite=overwrite)


def find_objects(
    sources: Sources,
    *,
    model: ModelLike,
    region: Region | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> FoundObjects:
    """Label the objects that a model was taught, and measure them on the sources' own values.

    Objects reach across Z, but not across time. At most 25 million pixels are taken at once.

    Parameters
    ----------
    sources, region, progress
        As for `fuse`.
    model
        A name, a file, or what `train` returned for the goal "objects".
    keywords
        Those of `fuse` that choose, align and scale the sources, and `device`. A source with a
        weight of 0 is measured, but not shown to the model.
    """
    settings = settings_for("find_objects", keywords, SOURCE_SETTINGS)
    model = load_model(model)
    if not model.network.config.finds_objects:
        raise ValueError(
            f"The model {model.name} was not taught to find objects. "
            "Train one on a few labelled objects first."
        )
    settings = settings.changed(model=model, dtype="float32")
    scene = make_scene(sources, settings, progress=progress)
    box = scene.box(region or {})
    _check_size(box)
    fused = fused_stack(make_plan(scene, settings, progress=progress), region)
    is_object = fused.load(progress, Phase.FUSING).reshape(extent(box)) > LEVEL

    labels = _label_times(is_object, _spacing(fused), progress)
    table = _places(labels, box, scene.grid) | _sizes(labels, fused)
    for done, source in enumerate(scene.sources):
        progress(Phase.READING, done, len(scene.sources))
        table |= _means(labels, source, box)
    progress(Phase.READING, 1, 1)

    labels = labels.reshape(fused.shape)
    stack = replace(
        fused,
        array=labels,
        name="Objects",
        channels=["Objects"],
        full_scale=False,
        record=fused.record.with_settings(dtype=labels.dtype.name, level=LEVEL),
    )
    stack.array.derives_from(fused.array)
    return FoundObjects(labels, stack, table)


def label_objects(is_object: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Number the objects of a plane or a volume from 1: cut at their necks, and without specks.

    `spacing` is that of each axis, in pixels along X.
    """
    if not is_object.any() or is_object.all():
        return is_object.astype(np.int32)
    radius = _typical_radius(is_object, spacing)
    solid = ~_without_small(~is_object, PINHOLE * radius / spacing)
    clumps, _ = ndimage.label(_without_small(solid, SPECK * radius / spacing))
    labels = np.zeros(is_object.shape, np.int32)
    count = 0
    for number, bounds in enumerate(ndimage.find_objects(clumps), 1):
        around = tuple(slice(max(0, part.start - 1), part.stop + 1) for part in bounds)
        parts = _split(clumps[around] == number, radius, spacing) * is_object[around]
        labels[around][parts > 0] = parts[parts > 0] + count
        count += parts.max()
    return relabel_sequential(labels)[0]


def _check_size(box: Box) -> None:
    pixels = math.prod(extent(box))
    if pixels > MOST_PIXELS:
        raise ValueError(
            f"Objects are found in at most {MOST_PIXELS:,} pixels at once, and these are "
            f"{pixels:,}. Choose one plane, or a smaller region."
        )


def _spacing(fused: Stack) -> np.ndarray:
    """Along Z, Y and X, in pixels along X. Planes at an unknown distance count as one apart."""
    steps = np.linalg.norm(fused.affine()[:3, :3], axis=0)
    spacing = steps / steps[2]
    if "Z" not in fused.scale:
        spacing[0] = 1
    return spacing


def _label_times(is_object: np.ndarray, spacing: np.ndarray, progress: Progress) -> np.ndarray:
    """TZYX labels, of which each belongs to one time point."""
    labels = np.zeros(is_object.shape, np.uint32)
    count = 0
    for time, volume in enumerate(is_object):
        progress(Phase.SCORING, time, len(is_object))
        image = volume if len(volume) > 1 else volume[0]
        found = label_objects(image, spacing[-image.ndim :])
        labels[time] = np.where(found > 0, found + count, 0)
        count += found.max()
    progress(Phase.SCORING, 1, 1)
    return labels.astype(np.uint16) if count < 2**16 else labels


def _typical_radius(is_object: np.ndarray, spacing: np.ndarray) -> float:
    """The median half-width of the clumps, of which each counts by its own, so specks do not."""
    clumps, count = ndimage.label(is_object)
    depth = ndimage.distance_transform_edt(is_object, spacing)
    radii = np.zeros(count)
    np.maximum.at(radii, clumps[is_object] - 1, depth[is_object])
    return float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))


def _without_small(mask: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Without the pieces that have fewer pixels than a box of these sides."""
    pieces, _ = ndimage.label(mask)
    is_large = np.bincount(pieces.ravel()) >= np.maximum(1, sides).prod()
    return mask & is_large[pieces]


def _split(clump: np.ndarray, radius: float, spacing: np.ndarray) -> np.ndarray:
    """Labels from 1 for the parts of one clump."""
    depth = ndimage.distance_transform_edt(clump, spacing).astype(np.float32)
    depth = ndimage.gaussian_filter(depth, SMOOTHING * radius / spacing) * clump
    # Peaks that no neck parts become one plateau, so a long cell stays whole.
    lowered = np.minimum(NECK * depth, depth - 0.5).clip(0)
    plateaus = local_maxima(reconstruction(lowered, depth))
    cores, _ = ndimage.label(plateaus & clump, np.ones((3,) * clump.ndim))
    thick = np.unique(cores[(cores > 0) & (depth >= THINNEST * radius)])
    if len(thick) < 2:
        return clump.astype(np.int32)
    markers = np.where(np.isin(cores, thick), np.searchsorted(thick, cores) + 1, 0)
    return watershed(-depth, markers, mask=clump)


def _places(labels: np.ndarray, box: Box, grid: Stack) -> Table:
    """Each object's number, and its centre in the pixels of the whole image."""
    indices = np.nonzero(labels)
    numbers = labels[indices]
    pixels = np.bincount(numbers)[1:]
    table = {"label": np.arange(1, len(pixels) + 1)}
    for axis, part, along in zip("TZYX", box, indices, strict=True):
        if axis in grid.axes:
            centres = np.bincount(numbers, along)[1:] / pixels
            table[axis.lower()] = (part.start + part.step * centres).round(2)
    return table


def _sizes(labels: np.ndarray, fused: Stack) -> Table:
    pixels = np.bincount(labels[labels > 0])[1:]
    is_volume = labels.shape[1] > 1
    axes = "ZYX" if is_volume else "YX"
    if not all(axis in fused.units for axis in axes):
        return {"pixels": pixels}
    steps = fused.affine()[:3, 3 - len(axes) : 3]
    pixel_size = math.sqrt(np.linalg.det(steps.T @ steps))
    unit = fused.units["X"]
    title = f"volume ({unit}³)" if is_volume else f"area ({unit}²)"
    return {"pixels": pixels, title: pixels * pixel_size}


def _means(labels: np.ndarray, source: Source, box: Box) -> Table:
    """One column, or three for RGB. It is NaN for an object that the source does not cover."""
    values, coverage = source.read(box)
    name = source.stack.name
    if values.ndim == 4:
        channels = {f"mean {name}": values}
    else:
        channels = {f"mean {name} {color}": values[..., i] for i, color in enumerate(RGB)}
    planes = labels.reshape(-1, *labels.shape[2:])
    table = {}
    for title, channel in channels.items():
        if coverage is not None:
            channel = np.where(coverage > 0, channel, np.nan)
        intensities = np.broadcast_to(channel, labels.shape).reshape(planes.shape)
        measured = regionprops_table(planes, intensities, ["intensity_mean"])
        table[title] = measured["intensity_mean"]
    return table
