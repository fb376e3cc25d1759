"""How much real noise goes: PSNR against a long exposure of the same field, beside the best blur.

    python benchmarks/denoising.py FOLDER [--model general] [--split test] [--noise 1]

FOLDER has a sets.json. A set with the key "clean" holds SET/SPLIT/CHANNEL/CASE.tif, and the same
case under CHANNEL_clean. Each channel is fused in grey as a stain, beside an empty one.

The two exposures have scales of their own, so each picture first gets the gain and the offset that
fit it best. The peak is the clean exposure's range, less 0.1% at each end. The blur is the Gaussian
that does best on the whole set, chosen with the clean exposures in hand.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from common import add_split_argument, raw_plane, sets, table
from scipy import ndimage

from napari_scfnet import fuse

BLURS = (0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4)  # pixels

Exposures = tuple[np.ndarray, np.ndarray]  # the noisy and the clean one


def exposures(folder: Path, name: str, split: str) -> Iterator[Exposures]:
    root = folder / name / split
    for clean in sets(folder)[name].get("clean", []):
        for path in sorted((root / clean).glob("*")):
            yield raw_plane(root / clean.removesuffix("_clean") / path.name), raw_plane(path)


def psnr(picture: np.ndarray, clean: np.ndarray) -> float:
    values = picture.ravel().astype(float)
    truth = clean.ravel().astype(float)
    gain, offset = np.polyfit(values, truth, 1)
    error = np.std(gain * values + offset - truth)
    peak = np.ptp(np.percentile(truth, (0.1, 99.9)))
    return float(20 * np.log10(peak / error))


def mean_psnr(pairs: Iterable[Exposures]) -> float:
    return float(np.mean([psnr(picture, clean) for picture, clean in pairs]))


def denoised(noisy: np.ndarray, **options: object) -> np.ndarray:
    return fuse([noisy, np.zeros_like(noisy)], kinds=["stain"] * 2, dtype="float32", **options)


def blurred_psnr(pairs: list[Exposures], blur: float) -> float:
    return mean_psnr((ndimage.gaussian_filter(1.0 * noisy, blur), clean) for noisy, clean in pairs)


def blur_figures(pairs: list[Exposures]) -> list[object]:
    best, blur = max((blurred_psnr(pairs, blur), blur) for blur in BLURS)
    return [best, f"{blur}"]


def fused_psnr(pairs: list[Exposures], **options: object) -> float:
    return mean_psnr((denoised(noisy, **options), clean) for noisy, clean in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the image sets, with their sets.json")
    add_split_argument(parser)
    parser.add_argument("--model", default="general")
    parser.add_argument("--noise", type=float, default=1)
    args = parser.parse_args()
    options = {"model": args.model, "noise": args.noise}
    rows = []
    for name in sets(args.folder):
        if pairs := list(exposures(args.folder, name, args.split)):
            ours = [fused_psnr(pairs, flatten=flatten, **options) for flatten in (True, False)]
            rows.append([name, len(pairs), mean_psnr(pairs), *blur_figures(pairs), *ours])
    header = ["Set", "Images", "Noisy, dB", "Best blur", "Its σ, px", "SCFNet", "Without floors"]
    table(header, rows)


if __name__ == "__main__":
    main()
