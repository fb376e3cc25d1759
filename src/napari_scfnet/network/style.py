"""Style, and the two modules that use it: SNF and SAF."""

import torch
from torch import Tensor, nn

from napari_scfnet.network.layers import Conv, per_feature, strongest

MIN_VARIANCE = 0.01  # keeps a blank source's features from being blown up


def measure_style(features: Tensor, images: int) -> Tensor:
    """Mean and deviation per source and feature, as (2, sources, planes, features).

    The planes come from `images` images in turn, equally many of each, and those of one
    image are pooled.
    """
    sources, planes, *_, width = features.shape
    pooled = features.reshape(sources, images, -1, width)
    mean = pooled.mean(2)
    deviation = ((pooled - mean[:, :, None]).square().mean(2) + MIN_VARIANCE).sqrt()
    return torch.stack([mean, deviation]).repeat_interleave(planes // images, 2)


class StyleNormalisedFusion(nn.Module):
    """SNF: features lose their style to a learned degree, are gated, and meet the others'."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.degree = nn.Parameter(torch.full((width,), -2.0))
        self.gate = nn.Linear(4 * width, width)
        self.own = Conv(width, width)
        self.shared = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        mean, deviation = style
        degree = self.degree.sigmoid()
        statistics = torch.cat([mean, deviation], -1)
        both = torch.cat([statistics, statistics[:1].expand_as(statistics)], -1)
        gate = 2 * self.gate(both).sigmoid()
        share = degree / deviation
        features = per_feature(features, gate * (1 - degree + share), -gate * share * mean)
        return features + self.own(features).add_(self.shared(strongest(features))).relu_()


class StyleAlignment(nn.Module):
    """SAF: every source takes the base's mean and deviation, to a learned degree."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.degree = nn.Parameter(torch.full((width,), -1.0))

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        mean, deviation = style
        degree, ratio = self.degree.sigmoid(), deviation[:1] / deviation
        return per_feature(features, 1 + degree * (ratio - 1), degree * (mean[:1] - ratio * mean))
