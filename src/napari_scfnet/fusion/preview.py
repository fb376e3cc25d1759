"""A quick look at a region of any size, from a pyramid level or a subsample where it is large."""

import math
from dataclasses import replace

import numpy as np

from napari_scfnet.align.grids import volume
from napari_scfnet.core.lazy import extent
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Region, Scene, Source


def zoom_out(scene: Scene, region: Region, most_pixels: float) -> tuple[Scene, Region, int]:
    """The scene and the region at every `step`-th pixel, and that step: 1 for a small region."""
    box = scene.box(region)
    pixels = math.prod(extent(box)[2:])
    halvings = math.ceil(math.log2(pixels / most_pixels) / 2)
    step = 2 ** max(0, halvings)
    if step == 1:
        return scene, region, 1
    sparse = scene.grid.select(Y=slice(None, None, step), X=slice(None, None, step))
    grid = scene.grid.level(sparse.array, {"Y": step, "X": step})
    shrunk = {
        axis: slice(part.start // step, math.ceil(part.stop / step))
        for axis, part in zip("YX", box[2:], strict=True)
    }
    sources = tuple(_smaller(source, grid, step) for source in scene.sources)
    return Scene(sources, scene.base, grid), {**region, **shrunk}, step


def _smaller(source: Source, grid: Stack, step: int) -> Source:
    full = source.stack
    matrices = source.matrices @ _binning(np.array([1, step, step]))
    wanted = abs(np.linalg.det(matrices[0, 1:3, 1:3])) ** 0.5  # source pixels per pixel of the grid
    fitting = [
        level for level in full.levels if full.sizes["X"] / level.sizes["X"] <= 1.05 * wanted
    ]
    level = (full, *fitting)[-1]
    factors = np.round(volume(full) / volume(level), 1)
    stride = max(1, int(1.05 * wanted / factors[2]))
    # Every `stride`-th pixel stands in for the mean of its block.
    sparse = level.select(Y=slice(None, None, stride), X=slice(None, None, stride))
    matrices = np.linalg.inv(_binning(factors * [1, stride, stride])) @ matrices
    stack = replace(full, array=sparse.array, levels=())
    return replace(source, stack=stack, grid=grid, matrices=matrices)


def _binning(factors: np.ndarray) -> np.ndarray:
    """The matrix from the indices of binned pixels to those of the full image."""
    matrix = np.diag([*factors, 1.0])
    matrix[:3, 3] = (factors - 1) / 2
    return matrix
