"""Speed against kept, for smaller networks and for the published ones.

    python benchmarks/frontier.py PAIRS MODEL... --lut-fuse module:function [--plot FILE]

Train the models with scripts/build_model.py. Speeds are relative to LUT-Fuse, which is timed in
this run as in speed.py. The peers' figures are those of docs/benchmarks.md, and not measured here.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from common import add_pairs_argument, as_pairs, cases, field, sets, table
from matplotlib.figure import Figure
from speed import peer_rate, rate
from torch.utils.flop_counter import FlopCounterMode

from napari_scfnet import load_model
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.quality import probes
from napari_scfnet.quality.comparison import fusion_of

PEERS = {  # speed relative to LUT-Fuse, and kept
    "ReFusion": (0.038, 0.46),
    "SeAFusion": (0.14, 0.36),
    "SFDFusion": (0.2, 0.25),
    "SAGE": (0.31, 0.14),
    "LUT-Fuse": (1, 0.33),
    "MMDRFuse": (16, 0.22),
}


def multiply_adds(network: SCFNet) -> int:
    """Per pixel of a window, for two sources, with the band filters as dense products."""
    windows = torch.rand(2, 1, 128, 128)
    style = network.style(windows)
    with FlopCounterMode(display=False) as counter:
        network(windows, style)
    return round(counter.get_total_flops() / 2 / 128**2)


def mean_kept(model: Model, folder: Path) -> float:
    fusion = fusion_of(model=model)
    means = []
    for name in sets(folder):
        pairs = as_pairs(cases(folder, name, most=5))
        means.append(np.mean([probes.kept(fusion, pair, fusion(pair), 1) for pair in pairs]))
    return np.mean(means)


def plot(ours: dict[str, tuple[float, float]], path: str) -> None:
    figure = Figure(figsize=(7, 4), layout="tight")
    axes = figure.subplots()
    for label, points, color in (("Published", PEERS, "#777777"), ("SCFNet", ours, "#0072b2")):
        axes.scatter(*zip(*points.values(), strict=True), color=color, label=label)
        for index, (name, point) in enumerate(points.items()):
            below = label == "SCFNet" and index % 2
            axes.annotate(
                name, point, (0, -14 if below else 7), textcoords="offset points", ha="center"
            )
    axes.set(
        xscale="log", xlim=(0.02, 40), ylim=(0, 1.08), ylabel="Faint spots kept, mean of 13 sets"
    )
    axes.set_xlabel("Speed on two CPU cores, relative to LUT-Fuse")
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--lut-fuse", required=True)
    parser.add_argument("--plot", default="frontier.png")
    args = parser.parse_args()
    unit = peer_rate(args.lut_fuse, "cpu")
    sources = field(2, 4096)
    rows = []
    for model in map(load_model, args.models):
        size = sum(weights.numel() for weights in model.network.parameters())
        rows.append(
            [
                model.name,
                size,
                multiply_adds(model.network),
                rate(sources, model=model) / unit,
                mean_kept(model, args.pairs),
            ]
        )
    table(["Model", "Parameters", "Multiply-adds a pixel", "Speed", "kept"], rows)
    plot({row[0]: tuple(row[-2:]) for row in rows}, args.plot)


if __name__ == "__main__":
    main()
