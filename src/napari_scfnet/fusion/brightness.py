"""Raw values to the 0..1 tensors that the methods, and the trainer, take."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from napari_scfnet.core.lazy import Box
from napari_scfnet.fusion.devices import CPU
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.tones import Tone


def to_tensor(values: np.ndarray, device: torch.device) -> Tensor:
    """Move values in their own small type where the device has it, and make them float32."""
    if values.itemsize > 4 or device.type == "mps":
        values = values.astype(np.float32)
    return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(device).float()


def brightness(
    values: np.ndarray,
    tone: Tone,
    device: torch.device,
    weight: float = 1,
    coverage: np.ndarray | None = None,
) -> Tensor:
    """Map values to 0..1, and NaN to 0. A `weight` above 1 brightens without clipping."""
    low, span = tone.low, tone.high - tone.low
    if values.itemsize > 2 and values.dtype != np.float32 and not tone.mix:
        values = ((values - np.float64(low)) / span).clip(-1, 2)  # before digits are lost
        low, span = 0, 1
    tensor = to_tensor(values, device)
    if tone.mix:
        tensor = tensor @ tensor.new_tensor(tone.mix)
    tensor = (tensor - low).div_(span).clamp_(0, 1)
    if values.dtype.kind == "f":
        tensor.nan_to_num_(0)
    if weight > 1:
        tensor = weight * tensor / (1 + (weight - 1) * tensor)
    elif weight < 1:
        tensor *= weight
    return tensor if coverage is None else tensor * to_tensor(coverage, device)


def read_plane(scene: Scene, tones: Sequence[Tone], box: Box) -> np.ndarray:
    """The one plane in a TZYX box as (sources, Y, X) in 0..1, the base first."""
    planes = []
    for index in scene.order:
        values, coverage = scene.sources[index].read(box)
        planes.append(brightness(values, tones[index], CPU, coverage=coverage)[0, 0].numpy())
    return np.stack(planes)
