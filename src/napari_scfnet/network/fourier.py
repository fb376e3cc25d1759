"""The Fourier Prior Embedded block (FPE)."""

import torch
from torch import Tensor, nn

from napari_scfnet.network.layers import Conv
from napari_scfnet.network.windows import WINDOW, Lattice, Origin


def fourier_matrices(side: int, kept: int) -> tuple[Tensor, Tensor]:
    """Real matrices of an orthonormal 2-D DFT, cut to frequencies below `kept`.

    The first acts along Y and gives (frequency, real or imaginary) rows for the frequencies
    from 0. The second acts along X on (real or imaginary, position) and gives (frequency, real
    or imaginary) rows for the frequencies from `-kept`.
    """
    waves = torch.fft.fft(torch.eye(side), norm="ortho")
    along_y, along_x = waves[:kept], waves[torch.arange(-kept, kept)]
    real, imaginary = along_x.real, along_x.imag
    rotation = [torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)]
    return (
        torch.stack([along_y.real, along_y.imag], 1).flatten(0, 1),
        torch.stack(rotation, 1).flatten(0, 1),
    )


class FourierBlock(nn.Module):
    """Spatial, then channel interaction on the real and imaginary parts of the spectrum.

    The merge between the two is linear, so it is done on the spectrum and both share one
    transform.
    """

    along_y: Tensor
    along_x: Tensor

    def __init__(self, width: int, scale: int) -> None:
        """Each pixel of the features covers `scale` of the image's along a side."""
        super().__init__()
        side = WINDOW // scale
        self.scale = scale
        self.kept = side // 4
        along_y, along_x = fourier_matrices(side, self.kept)
        self.register_buffer("along_y", along_y, persistent=False)
        self.register_buffer("along_x", along_x, persistent=False)
        self.spatial = Conv(2 * width, 2 * width, groups=2 * width)
        self.spatial_merge = nn.Linear(width, width, bias=False)
        self.channel = nn.Linear(width, width, bias=False)
        self.channel_merge = nn.Linear(width, width, bias=False)
        for merge in (self.spatial_merge, self.channel_merge):
            nn.init.zeros_(merge.weight)

    def forward(self, features: Tensor, origin: Origin) -> Tensor:
        planes = features.flatten(0, 1)
        lattice = Lattice(planes, origin, self.scale)
        windows = lattice.cut(planes)
        spectrum = self.transform(windows)
        spatial = self.spatial(spectrum.flatten(-2)).relu_().view_as(spectrum)
        change = self.spatial_merge(spatial)
        change = change + self.channel_merge(self.channel(spectrum + change).relu_())
        changes = self.inverse(change).view_as(windows)
        return features + lattice.blend(changes).view_as(features)

    def transform(self, features: Tensor) -> Tensor:
        """(..., Y, X, features) to (..., Y frequency, X frequency, real or imaginary, features)."""
        side, width = features.shape[-2:]
        rows = _multiply(self.along_y, features.reshape(-1, side, side * width))
        spectrum = _multiply(self.along_x, rows.view(-1, 2 * side, width))
        return spectrum.view(-1, self.kept, 2 * self.kept, 2, width)

    def inverse(self, spectrum: Tensor) -> Tensor:
        side = self.along_y.shape[1]
        width = spectrum.shape[-1]
        rows = _multiply(self.along_x.T, spectrum.view(-1, 4 * self.kept, width))
        windows = _multiply(self.along_y.T, rows.view(-1, 2 * self.kept, side * width))
        return windows.view(-1, side, side, width)


def _multiply(matrix: Tensor, batch: Tensor) -> Tensor:
    # Unlike `@`, this never transposes and copies the batch.
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch)
