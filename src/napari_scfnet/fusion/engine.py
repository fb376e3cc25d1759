"""The fused image as a lazy array: any region of it is computed on demand."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.lazy import Box, Lazy, blocks, extent, fitting_block, span, whole
from napari_scfnet.core.progress import Phase
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.methods import RULES, Method
from napari_scfnet.fusion.network_method import NetworkMethod
from napari_scfnet.fusion.overflow import OverflowWatch
from napari_scfnet.fusion.picture import Picture
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.fusion.tiles import Area, Pixels, Tile
from napari_scfnet.network.bands import LATTICE


class Fused(Lazy):
    """The image that a plan describes, as TZYX or, in colour, as TZYXS."""

    phase = Phase.FUSING

    def __init__(self, plan: Plan) -> None:
        super().__init__((*plan.scene.shape, *([3] if plan.hues else [])), plan.dtype)
        order = plan.scene.order
        self.sources = [plan.scene.sources[index] for index in order]
        self.shadings = [plan.shading(index) for index in order]
        self.style = plan.survey.only(order, 0).style
        hues = [plan.hues[index] for index in order] if plan.hues else []
        self.picture = Picture(self.shadings, hues, is_soft=plan.model is not None)
        self.with_own_colors = [index for index, hue in enumerate(hues) if hue.table is None]
        self.watches = [OverflowWatch(plan, index) for index in order]
        self.settings = plan.settings
        self.model = plan.model
        devices.keep_freed_memory()

    def read(self, box: Box) -> np.ndarray:
        result = np.empty(extent(box), self.dtype)
        self.read_into(box, result)
        return result

    def read_into(self, box: Box, target: np.ndarray) -> None:
        # The device is found here, because a cluster's workers have their own.
        device = devices.resolve(self.settings.device)
        method = self._method(devices.CPU)
        rows, wanted_rows = _needed(method, span(box[2]), self.shape[2])
        columns, wanted_columns = _needed(method, span(box[3]), self.shape[3])
        there = [
            slice(needed.start, min(needed.stop, size), needed.step)
            for needed, size in zip((rows, columns), self.shape[2:], strict=False)
        ]
        read = [source.read((*box[:2], *there)) for source in self.sources]
        for watch, (values, _) in zip(self.watches, read, strict=True):
            watch.count(values)

        wanted = (wanted_rows, wanted_columns)
        planes = extent(box)[:2]
        dense = (*planes, *(part.stop - part.start for part in wanted), *self.shape[4:])
        result = target if target.shape == dense else np.empty(dense, self.dtype)
        at_once = max(1, devices.block_side(device) ** 2 // (len(rows) * len(columns)))
        for batch in blocks(planes, fitting_block(planes, at_once)):
            pixels = [_planes_of(values, coverage, batch) for values, coverage in read]
            devices.run(device, self._fuse, pixels, (rows, columns), wanted, result[batch])
        if result is not target:
            target[...] = result[:, :, :: wanted_rows.step, :: wanted_columns.step, *box[4:]]

    def _fuse(
        self,
        device: torch.device,
        pixels: list[Pixels],
        area: Area,
        wanted: tuple[slice, slice],
        result: np.ndarray,
    ) -> None:
        """Fill `result`, which is TZYX or TZYXS, with the `wanted` part of an area."""
        tile = Tile(pixels, self.shadings, area, self.shape[2:4], device)
        if all(map(tile.is_black, range(len(pixels)))):
            result[...] = 0
            return
        method = self._method(device)
        sharing = method.study(tile)
        for block in tile.blocks(wanted, method.margin):
            planes = [tile.brightness(index, block) for index in range(len(pixels))]
            own = {index: tile.picture(index, block) for index in self.with_own_colors}
            picture = self.picture.compose(sharing(planes, block), planes, own)
            self._store(picture[:, :, *block.inner], result[:, :, *block.within(wanted)])

    def _method(self, device: torch.device) -> Method:
        if self.model is None:
            return RULES[self.settings.method]
        style = torch.tensor(self.style, dtype=torch.float32, device=device)
        return NetworkMethod(self.model.on(device), self.shadings, style, self.settings.noise)

    def _store(self, picture: Tensor, target: np.ndarray) -> None:
        if self.dtype.kind == "u":
            picture = picture.mul(np.iinfo(self.dtype.name).max).round_()
        if picture.device.type == "mps":  # it has uint16 only since torch 2.9
            picture = picture.cpu()
        values = picture.to(getattr(torch, self.dtype.name))
        if len(values) == 1 or values.device.type != "cpu":
            torch.from_numpy(target).copy_(values.movedim(0, -1).reshape(target.shape))
            return
        for channel, plane in enumerate(values.numpy()):  # faster than interleaving in torch
            target[..., channel] = plane.reshape(target.shape[:-1])


def read_plane(plan: Plan, box: Box) -> np.ndarray:
    """The brightness of the one plane in a TZYX box, as (sources, Y, X) with the base first."""
    scene = plan.scene
    first = whole((1, 1))
    pixels = [_planes_of(*scene.sources[index].read(box), first) for index in scene.order]
    shadings = [replace(plan.shading(index), weight=1) for index in scene.order]
    tile = Tile(pixels, shadings, (span(box[2]), span(box[3])), scene.shape[2:], devices.CPU)
    return np.concatenate([tile.brightness(index, tile.whole()) for index in range(len(pixels))])


def _needed(method: Method, pixels: range, size: int) -> tuple[range, slice]:
    """Along an axis: the pixels that a tile must hold, and which of those are wanted."""
    if not method.margin:
        return pixels, slice(0, len(pixels), 1)
    needed = method.needs(range(pixels.start, pixels[-1] + 1))
    start = max(0, needed.start) // LATTICE * LATTICE
    stop = -(-min(size, needed.stop) // LATTICE) * LATTICE
    return range(start, stop), slice(pixels.start - start, pixels[-1] + 1 - start, pixels.step)


def _planes_of(values: np.ndarray, coverage: np.ndarray | None, batch: Box) -> Pixels:
    """Some planes of TZYX values, of which a T or Z of length 1 serves all."""

    def take(array: np.ndarray) -> np.ndarray:
        parts = zip(batch, array.shape, strict=False)
        planes = array[tuple(part if size > 1 else slice(None) for part, size in parts)]
        if planes.shape[:2] != extent(batch):
            planes = np.broadcast_to(planes, (*extent(batch), *array.shape[2:]))
        return planes.reshape(-1, *array.shape[2:])

    return take(values), None if coverage is None else take(coverage)
