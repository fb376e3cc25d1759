"""Correlation of edges: a measure of alignment that holds across modalities."""

import numpy as np
from scipy import fft, ndimage

PEAK_RADIUS = 10


def edge_field(image: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Two complex maps: the direction of edges, whichever side is bright, and their strength."""
    finite = np.isfinite(image)
    filler = np.median(image[finite]) if finite.any() else 0
    image = np.where(finite, image, filler)
    image = ((image - image.mean()) / (image.std() or 1)).astype(np.float32)
    along_y, along_x = np.gradient(ndimage.gaussian_filter(image, sigma, mode="nearest"))
    power = along_y**2 + along_x**2
    around = 2 * round(6 * sigma) + 1
    # Edges that stand out from their neighbourhood all count alike.
    level = power + ndimage.uniform_filter(power, around) + 0.02 * power.mean() + 1e-12
    field = np.stack([(along_x + 1j * along_y) ** 2, power]) / level
    # Without their local means, the maps say nothing of where the specimen as a whole lies.
    field -= ndimage.uniform_filter(field, (1, around, around))
    return np.asarray(field * weights * finite, np.complex64)


def correlate(fixed: np.ndarray, moving: np.ndarray, reach: int) -> np.ndarray:
    """Agreement of (2, ..., Y, X) fields for each offset of `moving` from `-reach` to `reach`."""
    shape = [fft.next_fast_len(n + reach) for n in fixed.shape[-2:]]
    spectrum = (fft.fft2(fixed, shape).conj() * fft.fft2(moving, shape)).sum(0)
    offsets = np.arange(-reach, reach + 1)
    return np.asarray(fft.ifft2(spectrum).real[..., offsets[:, None], offsets])


def peak(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """The best offset, to a fraction of a pixel, and its score over that of the best other peak."""
    inner = scores[(slice(1, -1),) * scores.ndim]
    best = np.array(np.unravel_index(inner.argmax(), inner.shape)) + 1
    offset = best - np.array(scores.shape) // 2.0
    top = scores[tuple(best)]
    for axis, step in enumerate(np.eye(scores.ndim, dtype=int)):
        before = scores[tuple(best - step)]
        after = scores[tuple(best + step)]
        if top >= max(before, after) and 2 * top > before + after:  # the top of a parabola
            offset[axis] += (after - before) / (2 * (2 * top - before - after))
    distance = np.linalg.norm(np.indices(scores.shape).T - best, axis=-1).T
    rival = scores[distance > min(PEAK_RADIUS, len(scores) // 4)].max(initial=0)
    return offset, float(inner.max() / rival) if rival > 0 else 0.0
