"""The fused image as a lazy array: any region of it is computed on demand."""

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
from napari_scfnet.fusion.taught import Taught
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
        self.taught = [order.index(index) for index in plan.taught]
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
        rows, wanted_rows = self._needed(span(box[2]), self.shape[2])
        columns, wanted_columns = self._needed(span(box[3]), self.shape[3])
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
        objects = None
        if taught := self._taught(device):
            objects = taught.objects(tile)
            taught.clean(tile)
        method = self._method(device)
        sharing = method.study(tile)
        for block in tile.blocks(wanted, method.margin):
            planes = [tile.brightness(index, block) for index in range(len(pixels))]
            own = {index: tile.picture(index, block) for index in self.with_own_colors}
            found = None if objects is None else objects[:, *block.place]
            picture = self.picture.compose(sharing(planes, block), planes, own, found, block.inner)
            self._store(picture, result[:, :, *block.within(wanted)])

    def _needed(self, pixels: range, size: int) -> tuple[range, slice]:
        """Along an axis: the pixels that a tile must hold, and which of those are wanted."""
        method = self._method(devices.CPU)
        if not method.margin:
            return pixels, slice(0, len(pixels), 1)
        needed = method.needs(range(pixels.start, pixels[-1] + 1))
        if taught := self._taught(devices.CPU):
            needed = taught.needs(needed)
        start = max(0, needed.start) // LATTICE * LATTICE
        stop = -(-min(size, needed.stop) // LATTICE) * LATTICE
        return range(start, stop), slice(pixels.start - start, pixels[-1] + 1 - start, pixels.step)

    def _taught(self, device: torch.device) -> Taught | None:
        return Taught(self.model.on(device), self.taught) if self.model and self.taught else None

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
    tile = plane_tile(plan, box)
    return np.concatenate([tile.unweighted(index, tile.whole()) for index in plan.scene.order])


def plane_tile(plan: Plan, box: Box) -> Tile:
    """The one plane in a TZYX box, with the sources in the scene's order."""
    scene = plan.scene
    pixels = [_planes_of(*source.read(box), whole((1, 1))) for source in scene.sources]
    shadings = [plan.shading(index) for index in range(len(pixels))]
    return Tile(pixels, shadings, (span(box[2]), span(box[3])), scene.shape[2:], devices.CPU)


def _planes_of(values: np.ndarray, coverage: np.ndarray | None, batch: Box) -> Pixels:
    """Some planes of TZYX values, of which a T or Z of length 1 serves all."""

    def take(array: np.ndarray) -> np.ndarray:
        parts = zip(batch, array.shape, strict=False)
        planes = array[tuple(part if size > 1 else slice(None) for part, size in parts)]
        if planes.shape[:2] != extent(batch):
            planes = np.broadcast_to(planes, (*extent(batch), *array.shape[2:]))
        return planes.reshape(-1, *array.shape[2:])

    return take(values), None if coverage is None else take(coverage)
