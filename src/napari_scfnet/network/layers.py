"""Small layers over features laid out as (sources, planes, Y, X, features)."""

import torch
from torch import Tensor, nn


class Conv(nn.Conv2d):
    """A 3×3 convolution of channels-last features with any leading axes."""

    def __init__(self, inputs: int, outputs: int, *, stride: int = 1, groups: int = 1) -> None:
        # Zeros around each window would draw a grid on smooth images.
        super().__init__(inputs, outputs, 3, stride, 1, groups=groups, padding_mode="replicate")
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, input: Tensor) -> Tensor:
        planes = super().forward(input.flatten(0, -4).permute(0, 3, 1, 2))
        return planes.permute(0, 2, 3, 1).unflatten(0, input.shape[:-3])


def strongest(features: Tensor) -> Tensor:
    """Each feature's maximum over the sources."""
    return features[0] if len(features) == 1 else features.amax(0)


def per_feature(features: Tensor, factor: Tensor, offset: Tensor) -> Tensor:
    """`features * factor + offset`, given both as (sources, planes or 1, features)."""
    # Repeating them along X gives the CPU long rows to vectorise.
    side = features.shape[-2]
    factor, offset = (values[:, :, None].repeat(1, 1, 1, side) for values in (factor, offset))
    return torch.addcmul(offset, features.flatten(-2), factor).view_as(features)
