"""Check a GPU against the CPU, time it, and train on it briefly. It needs no data.

    python benchmarks/gpu.py [--device cuda] [--side 8192]

Rates are megapixels of result a second, from NumPy to NumPy, with the survey and the transfers.
"""

import argparse
import sys
import time

import numpy as np
import torch
from common import field, seconds, table

from napari_scfnet import Painting, fuse, train
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.settings import METHODS

CASES = {
    "Two sources": (2, {}),
    "Two sources in colour": (2, {"color": True}),
    "Six sources in colour": (6, {"color": True}),
    "Two scans": (2, {"kinds": ["anatomy", "anatomy"]}),
}


def agreement(device):
    """The largest difference from the CPU in each case, in grey levels of 255."""
    rules = {name: (3, {"method": name, "color": True}) for name in METHODS if name != "scfnet"}
    differences = {}
    for name, (count, options) in (CASES | rules).items():
        sources = list(field(count, 1000))
        results = [fuse(sources, device=d, dtype="float32", **options) for d in ("cpu", device)]
        differences[name] = 255 * abs(results[0] - results[1]).max()
    table(["Case", "Largest difference from the CPU"], differences.items())
    return max(differences.values())


def rates(device, side):
    def rate(sources, **options):
        fuse(sources, **options)
        return sources[0].size / 1e6 / seconds(lambda: fuse(sources, **options))

    def rows():
        for length in (512, 2048, side):
            sources = list(field(6, length))
            for name, (count, options) in CASES.items():
                both = [rate(sources[:count], device=d, **options) for d in ("cpu", device)]
                yield [name, f"{length}²", *both]

    table(["Case", "Size", "CPU, Mpx/s", f"{device}, Mpx/s"], rows())


def training(device):
    sources = list(field(2, 512))
    labels = sources[1] > np.percentile(sources[1], 98)
    goals = {
        "a new modality": {"start": "scratch"},
        "noise": {"goal": "noise"},
        "objects": {"masks": [labels]},
        "remove": {"painting": Painting(1, 2 * labels)},
    }

    def row(goal, name):
        start = time.perf_counter()
        about = train([sources], steps=100, device=name, **goals[goal]).about
        return [goal, name, time.perf_counter() - start, *about["loss"].values()]

    header = ["Goal", "Device", "100 steps, s", "Loss before", "Loss after"]
    table(header, (row(goal, name) for goal in goals for name in ("cpu", device)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--side", type=int, default=8192, help="of the large image")
    args = parser.parse_args()
    device = devices.resolve(args.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"{name}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads\n")
    worst = agreement(args.device)
    rates(args.device, args.side)
    training(args.device)
    if worst >= 1:
        sys.exit(f"The results differ from the CPU's by {worst:.1f} grey levels.")


if __name__ == "__main__":
    main()
