"""SCFNet: predicts a gain for each frequency band of each source."""

import torch
from torch import Tensor, nn

from napari_scfnet.network import bands, windows
from napari_scfnet.network.config import Config
from napari_scfnet.network.cues import count_cues
from napari_scfnet.network.fourier import FourierBlock
from napari_scfnet.network.layers import Conv
from napari_scfnet.network.style import StyleAlignment, StyleNormalisedFusion, measure_style

# How many pixels the filters reach, before the first Fourier block and after each.
REACH_BEFORE = 48
REACH_AFTER = 32


class SCFNet(nn.Module):
    """From cues to the logits of the gains: the finest band's first, and the low band's last.

    Features are (sources, planes, Y, X, features). The sources inform each other, and the first
    is their base.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width = config.width
        cues = count_cues(config.halvings)
        blocks = range(config.blocks)
        scale = 2 ** (config.halvings + 1)
        self.coarse = nn.Linear(cues, width)
        self.fpe = nn.ModuleList(FourierBlock(width, scale) for _ in blocks if config.fpe)
        self.snf = nn.ModuleList(StyleNormalisedFusion(width) for _ in blocks if config.snf)
        self.saf = StyleAlignment(width) if config.saf else None
        self.own = nn.Linear(width, width)
        self.context = nn.Linear(2 * width, width, bias=False)
        self.gains = _head(width, config.halvings + 3)
        if config.kinds:  # a source's overall gain is exactly 1 until a lab teaches otherwise
            nn.init.zeros_(self.gains.weight[-1])
        if config.stem:
            self.stem = Conv(cues, config.stem)
            self.down = Conv(config.stem, width, stride=2)
            self.up = nn.Linear(width, config.stem)
            self.fine_gains = _head(config.stem, config.halvings + 1)
        self.float()  # whatever the caller made torch's default

    def forward(
        self, cues: tuple[Tensor, Tensor], origin: windows.Origin, style: Tensor | int
    ) -> tuple[Tensor, Tensor]:
        """The logits as (bands, sources, planes, Y, X), and the style that was used.

        `cues` are at the size of the gains and at half of that. `style` is frozen, as
        (stages, 2, sources, planes or 1, features), or the number of images to measure it on.
        """
        used: list[Tensor] = []

        def style_of(features: Tensor) -> Tensor:
            if isinstance(style, int):
                used.append(measure_style(features, style))
            else:
                used.append(style[len(used)])
            return used[-1]

        stem = None
        features = self.coarse(cues[1])
        if self.config.stem:
            stem = self.stem(cues[0]).relu_()
            features = self.down(stem) + features
        features = features.relu_()
        for block in range(self.config.blocks):
            if self.fpe:
                features = self.fpe[block](features, origin)
            if self.snf:
                features = self.snf[block](features, style_of(features))
        last = style_of(features)
        if self.saf:
            features = self.saf(features, last)
        return self._logits(stem, features), torch.stack(used)

    def needs(self, pixels: range) -> range:
        """The pixels along an axis on which the gains of these depend."""
        for _ in range(self.config.blocks):
            pixels = windows.covering(_widened(pixels, REACH_AFTER))
        return _widened(pixels, REACH_BEFORE if self.config.blocks else REACH_BEFORE + REACH_AFTER)

    def _logits(self, stem: Tensor | None, features: Tensor) -> Tensor:
        context = self.context(torch.cat([features[0], features.amax(0)], -1))
        features = self.own(features).add_(context).relu_()
        logits = bands.double(_planes(self.gains, features).float())
        if stem is not None:
            # Each pixel of the features informs the four above it.
            weight = self.up.weight.repeat(2, 1)
            from_below = nn.functional.linear(features, weight, self.up.bias.repeat(2))
            row_pairs = stem.reshape(*features.shape[:3], 2, -1)
            hidden = (row_pairs + from_below.flatten(-2)[:, :, :, None]).relu_()
            logits[:-2] += _planes(self.fine_gains, hidden.reshape_as(stem))
        return logits


def _widened(pixels: range, margin: int) -> range:
    return range(pixels.start - margin, pixels.stop + margin)


def _head(inputs: int, outputs: int) -> nn.Linear:
    """A layer whose logits all start near 0."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


def _planes(layer: nn.Linear, features: Tensor) -> Tensor:
    """Apply `layer` and put its outputs first, each a contiguous plane."""
    planes = torch.addmm(layer.bias[:, None], layer.weight, features.flatten(0, -2).T)
    return planes.view(-1, *features.shape[:-1])
