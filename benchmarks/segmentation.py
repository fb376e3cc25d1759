"""Does fusion help the next step? Dice of a small pixel classifier that sees one channel.

    python benchmarks/segmentation.py PAIRS [--model general] [--split test]

The classifier is a two-layer perceptron over Gaussian features at five scales. It learns from the
train split and is scored on all pixels of the test split; each figure is the mean of three seeds.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from common import add_pairs_argument, add_split_argument, load_case, paths_of, stretched, table
from scipy import ndimage

from napari_scfnet import fuse, read

PIXELS = 40_000

Case = tuple[np.ndarray, np.ndarray]  # planes and their classes
Channel = Callable[[np.ndarray], np.ndarray]  # from all sources to what the classifier sees
Pixels = tuple[torch.Tensor, ...]  # each pixel's features, and its class


def real(folder: Path, name: str, split: str) -> Iterator[Case]:
    """(planes, sources, Y, X) with (planes, Y, X) classes, for each case."""
    for paths in paths_of(folder, name, split):
        (mask,) = (folder / name / split / "mask").glob(paths[0].name.split(".")[0] + ".*")
        planes = load_case(paths)
        yield planes[::3], (read(mask).load() > 0).reshape(planes[:, 0].shape)[::3].astype(int)


def simulated(seeds: Iterable[int]) -> Iterator[Case]:
    import specimens

    for seed in seeds:
        sources, masks = specimens.cells(np.random.default_rng(seed), 384, photons=30)
        planes = np.stack([stretched(sources[name]) for name in ("Phase", "DAPI")])
        yield planes[None], np.where(masks["nuclei"], 2, masks["cells"] > 0)[None]


def features(planes: np.ndarray) -> np.ndarray:
    found = []
    for sigma in (0.7, 1.5, 3, 6, 12):
        smooth = ndimage.gaussian_filter(planes, (0, sigma, sigma))
        spread = ndimage.gaussian_filter((planes - smooth) ** 2, (0, sigma, sigma))
        found += [smooth, np.sqrt(spread), sigma * np.hypot(*np.gradient(smooth, axis=(1, 2)))]
    return np.stack(found, -1).reshape(-1, len(found))


def pixels(data: list[Case], channel: Channel) -> Pixels:
    values = np.concatenate([features(channel(planes)) for planes, _ in data])
    labels = np.concatenate([classes.ravel() for _, classes in data])
    return torch.from_numpy(values), torch.from_numpy(labels)


def dice(learn: Pixels, test: Pixels, seed: int) -> list[float]:
    """For each class but the background."""
    torch.manual_seed(seed)
    chosen = torch.randint(len(learn[0]), (PIXELS,))
    values, classes = (part[chosen] for part in learn)
    mean = values.mean(0)
    spread = values.std(0) + 1e-6
    net = torch.nn.Sequential(
        torch.nn.Linear(len(mean), 32), torch.nn.ReLU(), torch.nn.Linear(32, int(classes.max()) + 1)
    )
    optimiser = torch.optim.AdamW(net.parameters(), 0.01)
    for batch in torch.randint(PIXELS, (500, 1024)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            net((values[batch] - mean) / spread), classes[batch]
        ).backward()
        optimiser.step()
    with torch.no_grad():
        guess = net((test[0] - mean) / spread).argmax(1)
    both = [(guess == kind, test[1] == kind) for kind in range(1, int(classes.max()) + 1)]
    return [float(2 * (a & b).sum() / (a.sum() + b.sum())) for a, b in both]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pairs_argument(parser)
    parser.add_argument("--model", default="general")
    add_split_argument(parser)
    args = parser.parse_args()
    folder = args.pairs

    def fused(method: str) -> Channel:
        options = {"model": args.model} if method == "scfnet" else {"method": method}
        return lambda planes: fuse(
            list(planes.swapaxes(0, 1)), ranges=(0, 1), dtype="float32", **options
        )

    channels = {"Base": lambda p: p[:, 0], "Other": lambda p: p[:, 1]} | {
        m: fused(m) for m in ("max", "add", "scfnet")
    }
    tasks = {
        ("sts_petct tumours",): [
            list(real(folder, "sts_petct", split)) for split in ("train", args.split)
        ],
        ("yeast cells",): [list(real(folder, "yeast", split)) for split in ("train", args.split)],
        ("simulated cytoplasm", "simulated nuclei"): [
            list(simulated(range(k, k + 3))) for k in (1000, 2000)
        ],
    }
    rows = []
    for names, splits in tasks.items():
        prepared = ([pixels(data, channel) for data in splits] for channel in channels.values())
        found = np.array(
            [np.mean([dice(*pair, seed) for seed in range(3)], 0) for pair in prepared]
        )
        rows += [[name, *column] for name, column in zip(names, found.T, strict=True)]
    table(["Task", *channels], rows)


if __name__ == "__main__":
    main()
