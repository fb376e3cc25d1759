"""The fused image as a lazy array: any region of it is computed on demand."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.lazy import Box, Lazy, at_end, blocks, extent, fitting_block
from napari_scfnet.core.parallel import stop_if_called_off
from napari_scfnet.core.progress import Phase
from napari_scfnet.fusion import devices, windows
from napari_scfnet.fusion.brightness import brightness, to_tensor
from napari_scfnet.fusion.color import colorize
from napari_scfnet.fusion.methods import POINTWISE, RULES, Method
from napari_scfnet.fusion.plan import Plan

POINTWISE_PIXELS = 2**18  # at once; they stay in the cache

Pixels = tuple[np.ndarray, np.ndarray | None]  # a source's values and their coverage


class Fused(Lazy):
    """The image that a plan describes, as TZYX or, in colour, as TZYXS."""

    phase = Phase.FUSING

    def __init__(self, plan: Plan) -> None:
        super().__init__((*plan.scene.shape, *([3] if plan.hues else [])), plan.dtype)
        order = plan.scene.order
        self.sources = [plan.scene.sources[index] for index in order]
        self.survey = plan.survey.only(order, 0)
        self.weights = [plan.weights[index] for index in order]
        self.hues = [plan.hues[index] for index in order] if plan.hues else []
        self.method = plan.settings.method
        self.model = plan.model
        self.device = plan.settings.device
        devices.keep_freed_memory()

    def read(self, box: Box) -> np.ndarray:
        if self.method in POINTWISE and not self.hues:
            return self._pointwise(box)
        wanted = [windows.covering(part) for part in box[2:4]]
        (along_y, rows), (along_x, columns) = map(windows.mirrored, wanted, self.shape[2:4])
        planes = extent(box)[:2]
        pixels = [source.read((*box[:2], along_y, along_x)) for source in self.sources]
        crop = [
            slice(p.start - w.start, p.stop - w.start, p.step)
            for p, w in zip(box[2:], wanted, strict=False)
        ]
        device = devices.resolve(self.device)  # here, because a cluster's workers have their own
        with devices.using(device):
            while True:
                try:
                    fused = self._fuse(pixels, planes, rows, columns, device)
                    return self._finish(fused[at_end(*crop)])[at_end(*box[4:])]
                except RuntimeError as error:  # MPS has no class of its own for this
                    is_full = isinstance(error, torch.OutOfMemoryError)
                    if not (is_full or "out of memory" in str(error)):
                        raise
                devices.shrink_batch(device)  # outside the handler, which holds the tensors

    def _pointwise(self, box: Box) -> np.ndarray:
        """A rule on single pixels needs no windows, and is not worth the way to a GPU."""
        pixels, cpu = [source.read(box) for source in self.sources], devices.CPU
        result = np.empty(extent(box), self.dtype)
        with devices.using(cpu):
            for part in blocks(result.shape, fitting_block(result.shape, POINTWISE_PIXELS)):
                stop_if_called_off()
                indices = (np.arange(along.start, along.stop) for along in part[2:])
                layers = self._layers(pixels, (*part[:2], *indices), cpu)
                fused = RULES[self.method](torch.stack(torch.broadcast_tensors(*layers)))
                result[part] = self._finish(fused[None])
        return result

    def _fuse(
        self,
        pixels: list[Pixels],
        planes: tuple[int, ...],
        rows: np.ndarray,
        columns: np.ndarray,
        device: torch.device,
    ) -> Tensor:
        """All windows over these rows and columns, in batches, as (1 or RGB, T, Z, Y, X)."""
        method, count = self._method(device), len(self.sources)
        fused = torch.zeros(3 if self.hues else 1, *planes, len(rows), len(columns), device=device)
        lattice = (*planes, windows.count(len(rows)), windows.count(len(columns)))
        size = max(1, devices.batch_size(device) // count)
        for batch in blocks(lattice, fitting_block(lattice, size)):
            stop_if_called_off()
            devices.share_cores()
            part, shape = (*batch[:2], *map(windows.pixels_of, batch[2:])), extent(batch)
            layers = self._layers(pixels, (*part[:2], rows[part[2]], columns[part[3]]), device)
            stacked = torch.stack([windows.cut(layer).expand(*shape, -1, -1) for layer in layers])
            stacked = stacked.flatten(1, -3)
            result = method(stacked[:count]).clamp_(0, 1)
            if self.hues:
                result = colorize(result, stacked[:count], stacked[count:], self.hues)
            windows.blend(result.view(-1, *shape, *result.shape[-2:]), fused[(slice(None), *part)])
        return fused

    def _layers(self, pixels: list[Pixels], part: tuple, device: torch.device) -> list[Tensor]:
        """Each source's brightness, then the R, G and B of those that bring their own hue."""
        layers: list[Tensor] = []
        pictures: list[Tensor] = []
        for index, (values, coverage) in enumerate(pixels):
            tone, values = self.survey.tones[index], _take(values, *part)
            coverage = None if coverage is None else _take(coverage, *part)
            layers.append(brightness(values, tone, device, self.weights[index], coverage))
            if self.hues and self.hues[index].table is None:
                rgb = to_tensor(values, device) / max(abs(tone.low), abs(tone.high))
                pictures += rgb.nan_to_num_(0).clamp_(0, 4).unbind(-1)
        return layers + pictures

    def _method(self, device: torch.device) -> Method:
        if self.model is None:
            return RULES[self.method]
        style = torch.tensor(self.survey.style, device=device)
        return partial(self.model.on(device), style=style, half=device.type == "cuda")

    def _finish(self, fused: Tensor) -> np.ndarray:
        fused.clamp_(0, 1)
        if self.dtype.kind == "u":
            fused.mul_(np.iinfo(self.dtype.name).max).round_()
        if fused.device.type == "mps":  # it has uint16 only since torch 2.9
            fused = fused.cpu()
        values = [channel.to(getattr(torch, self.dtype.name)).cpu().numpy() for channel in fused]
        return np.stack(values, -1) if self.hues else values[0]


def _take(
    values: np.ndarray, times: slice, depths: slice, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Index TZYX values, of which a T or Z of length 1 serves all."""
    planes = [
        part if n > 1 else slice(None)
        for part, n in zip((times, depths), values.shape, strict=False)
    ]
    values = values[(*planes, *(slice(i.min(), i.max() + 1) for i in (rows, columns)))]
    for axis, indices in ((2, rows), (3, columns)):
        if indices[-1] - indices[0] != len(indices) - 1:  # mirrored at the image's border
            values = values.take(indices - indices.min(), axis)
    return values
