"""The usual scores of the fusion literature, as CDDFuse defines them. Images are on 0..255."""

import numpy as np
from scipy import ndimage

SMALLEST = 41  # pixels a side that VIF's four scales need


def scores(fused: np.ndarray, sources: np.ndarray) -> dict[str, float]:
    """Score a (Y, X) result of (sources, Y, X). VIF and SSIM are sums over the sources."""
    fused = np.round(fused.astype(float))
    sources = np.round(sources.astype(float))
    shares = np.unique(fused, return_counts=True)[1] / fused.size
    return {
        "EN": float(-shares @ np.log2(shares)),
        "SD": float(fused.std()),
        "SF": float(np.sqrt(sum(np.mean(np.diff(fused, axis=axis) ** 2) for axis in (0, 1)))),
        "AG": float(np.mean(np.hypot(*np.gradient(fused))) / np.sqrt(2)),
        "Qabf": edge_transfer(fused, sources),
        "VIF": sum(fidelity(source, fused) for source in sources),
        "SSIM": sum(similarity(source, fused) for source in sources),
    }


def edge_transfer(fused: np.ndarray, sources: np.ndarray) -> float:
    """Xydeas and Petrović's Qabf: how much of the edges' strength and direction arrives."""
    strength, angle = _edges(fused)
    arrived = 0.0
    present = 0.0
    for own_strength, own_angle in map(_edges, sources):
        weaker = np.minimum(own_strength, strength)
        stronger = np.maximum(own_strength, strength)
        # The reference code takes the strength itself, not 1, where the two are equal.
        ratio = np.divide(weaker, stronger, out=strength.copy(), where=weaker != stronger)
        agreement = 1 - abs(own_angle - angle) / (np.pi / 2)
        strength_kept = 0.9994 / (1 + np.exp(7.5 - 15 * ratio))
        direction_kept = 0.9879 / (1 + np.exp(17.6 - 22 * agreement))
        arrived += np.vdot(strength_kept * direction_kept, own_strength)
        present += own_strength.sum()
    return float(arrived / present) if present else np.nan


def fidelity(source: np.ndarray, fused: np.ndarray) -> float:
    """Sheikh and Bovik's visual information fidelity, in the pixel domain."""
    arrived = 0.0
    present = 0.0
    for size in (17, 9, 5, 3):
        window = np.exp(-0.5 * ((np.arange(size) - size // 2) / (size / 5)) ** 2)
        if size < 17:
            source = _average(source, window)[::2, ::2]
            fused = _average(fused, window)[::2, ::2]
        _, _, own, other, shared = _moments(source, fused, window)
        own = own.clip(0)
        other = other.clip(0)
        gain = np.where((own < 1e-10) | (other < 1e-10), 0, shared.clip(0) / (own + 1e-10))
        distortion = (other - gain * shared).clip(1e-10)
        arrived += np.log1p(gain**2 * own / (distortion + 2)).sum()
        present += np.log1p(own / 2).sum()
    return float(arrived / present) if present else np.nan


def similarity(source: np.ndarray, fused: np.ndarray) -> float:
    """SSIM over 7×7 pixels, with the constants for a range of 2 that the papers leave in place."""
    first, second, *spreads = _moments(source, fused, np.ones(7))
    own, other, shared = (spread * 49 / 48 for spread in spreads)
    brightness = (2 * first * second + 0.02**2) / (first**2 + second**2 + 0.02**2)
    return float(np.mean(brightness * (2 * shared + 0.06**2) / (own + other + 0.06**2)))


def _edges(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    down = ndimage.sobel(image, 0, mode="constant")
    across = ndimage.sobel(image, 1, mode="constant")
    slope = np.divide(down, -across, out=np.full_like(image, np.inf), where=across != 0)
    return np.sqrt(down**2 + across**2), np.arctan(slope)


def _average(image: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The weighted mean around each pixel that the window fits around."""
    for axis in (0, 1):
        image = ndimage.correlate1d(image, window / window.sum(), axis)
    margin = len(window) // 2
    return image[margin:-margin, margin:-margin]


def _moments(first: np.ndarray, second: np.ndarray, window: np.ndarray) -> list[np.ndarray]:
    """Both local means, both variances, and the covariance."""
    first_mean = _average(first, window)
    second_mean = _average(second, window)
    first_variance = _average(first**2, window) - first_mean**2
    second_variance = _average(second**2, window) - second_mean**2
    covariance = _average(first * second, window) - first_mean * second_mean
    return [first_mean, second_mean, first_variance, second_variance, covariance]
