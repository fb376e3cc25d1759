"""SCFNet: predicts a gain for each frequency band of each source."""

import math

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from napari_scfnet.network import bands, windows
from napari_scfnet.network.config import Config
from napari_scfnet.network.cues import Cues, count_cues
from napari_scfnet.network.finder import Finder
from napari_scfnet.network.fourier import FourierBlock
from napari_scfnet.network.layers import Conv
from napari_scfnet.network.style import StyleAlignment, StyleNormalisedFusion, measure_style

# How many pixels the filters reach, before the first Fourier block and after each.
REACH_BEFORE = 48
REACH_AFTER = 32

STRIP = 2**15  # pixels of the fine features
FEWEST_ROWS = 32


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
        inputs = sum(source.inputs for source in config.sources)
        is_cleaning = any(source.is_cleaned for source in config.sources)
        self.objects = Finder(inputs) if config.finds_objects else None
        self.debris = Finder(inputs) if is_cleaning else None
        self.float()  # whatever the caller made torch's default

    def forward(
        self, cues: tuple[Cues, Cues], origin: windows.Origin, style: Tensor | int
    ) -> tuple[Tensor, Tensor]:
        """The logits as (bands, sources, planes, Y, X), and the style that was used.

        `cues` are at the size of the gains and at half of that. `style` is frozen, as
        (stages, 2, sources, planes or 1, features), or the number of images to measure it on.
        """
        strips, features, used = self.encode(cues, origin, style)
        if self.saf:
            features = self.saf(features, used[-1])
        return self._logits(strips, features), used

    def encode(
        self, cues: tuple[Cues, Cues], origin: windows.Origin, style: Tensor | int
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """The fine features in strips, the coarse ones, and the style, which a survey needs."""
        used: list[Tensor] = []

        def style_of(features: Tensor) -> Tensor:
            if isinstance(style, int):
                used.append(measure_style(features, style))
            else:
                used.append(style[len(used)])
            return used[-1]

        strips: list[Tensor] = []
        features = self.coarse(_together(cues[1]).contiguous())
        if self.config.stem:
            strips, from_above = self._stem(cues[0])
            features = features.add_(from_above)
        features = features.relu_()
        for block in range(self.config.blocks):
            if self.fpe:
                features = self.fpe[block](features, origin)
            if self.snf:
                features = self.snf[block](features, style_of(features))
        style_of(features)
        return strips, features, torch.stack(used)

    def needs(self, pixels: range) -> range:
        """The pixels along an axis on which the gains of these depend."""
        for _ in range(self.config.blocks):
            pixels = windows.covering(_widened(pixels, REACH_AFTER))
        return _widened(pixels, REACH_BEFORE if self.config.blocks else REACH_BEFORE + REACH_AFTER)

    def _stem(self, cues: Cues) -> tuple[list[Tensor], Tensor]:
        """The fine features in strips of rows, and what they give to the coarse ones."""
        strips = []
        from_above = []
        for rows in _strips(cues[0]):
            top = min(rows.start, 2)  # the reach of the two filters, and an even number
            around = slice(rows.start - top, rows.stop + 2)
            fine = self.stem(_together(cues, around)).relu_()
            strips.append(fine[:, :, top : top + len(rows)])
            from_above.append(self.down(fine)[:, :, top // 2 : (top + len(rows)) // 2])
        return strips, torch.cat(from_above, 2)

    def _logits(self, strips: list[Tensor], features: Tensor) -> Tensor:
        features = self._in_context(features).relu_()
        logits = bands.double(_planes(self.gains, features))
        if strips:
            below = features.split([strip.shape[2] // 2 for strip in strips], 2)
            logits[:-2] += torch.cat(list(map(self._fine_logits, strips, below)), -2)
        return logits

    def _fine_logits(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """Each pixel of the coarse features informs the four above it."""
        from_below = F.linear(coarse.contiguous(), self.up.weight.repeat(2, 1))
        from_below = from_below.add_(self.up.bias.repeat(2)).flatten(-2)
        row_pairs = fine.reshape(*coarse.shape[:3], 2, -1)
        hidden = (row_pairs + from_below[:, :, :, None]).relu_()
        return _planes(self.fine_gains, hidden.view(fine.shape))

    def _in_context(self, features: Tensor) -> Tensor:
        """Each source's features beside the base's and the strongest, which may be its own."""
        of_base, of_strongest = self.context.weight.chunk(2, 1)
        if len(features) == 1:
            return F.linear(features, self.own.weight + of_base + of_strongest, self.own.bias)
        context = F.linear(features[0], of_base).add_(F.linear(features.amax(0), of_strongest))
        return self.own(features).add_(context)


def _strips(cue: Tensor) -> list[range]:
    """On a CPU, features are several times faster while they fit in the caches."""
    height = cue.shape[2]
    count = round(cue.numel() / STRIP) if cue.device.type == "cpu" else 1
    step = max(FEWEST_ROWS, 2 * math.ceil(height / max(count, 1) / 2))
    return [range(top, min(top + step, height)) for top in range(0, height, step)]


def _together(cues: Cues, rows: slice = slice(None)) -> Tensor:
    """As features. Stacking along the last axis is slow, so they only seem to lie along it."""
    return torch.stack([cue[:, :, rows] for cue in cues], 2).movedim(2, -1)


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
