"""How a source's values become brightness in 0..1, judged from a sample of it."""

import math
from dataclasses import dataclass

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114])
TAIL = 0.001  # share of the pixels that may clip at each end
NOISE_SPAN = 16  # a range is at least this many deviations of the noise wide

Range = tuple[float, float]


@dataclass(frozen=True)
class Tone:
    """`low` maps to 0 and `high` to 1; for an inverted source, `low` is the larger."""

    low: float
    high: float
    floor: float = 0  # the brightness up to which there is only background
    mix: tuple[float, ...] = ()  # the weights of R, G and B in the brightness
    colorful: bool = False


def measure_tone(sample: np.ndarray, limits: Range | None, *, inverted: bool) -> Tone:
    """Judge (windows, Y, X) or (windows, Y, X, RGB) values, of which only the finite count."""
    mix, colorful = _mix(sample) if sample.ndim == 4 else ((), False)
    values = sample @ np.array(mix, sample.dtype) if mix else sample
    if limits is not None:
        limits = checked_range(limits)
        inverted ^= limits[0] > limits[1]
    sign = -1 if inverted else 1
    values = -values if inverted else values
    noise, ranked = _noise(values), _ranked(values)
    if limits is None:
        low, high = _find_range(values, ranked, noise)
    else:
        low, high = sorted(sign * limit for limit in limits)
    floor = (_at(ranked, 0.1) + 2.3 * noise - low) / (high - low)
    return Tone(sign * low + 0.0, sign * high + 0.0, min(max(floor, 0), 0.5), mix, colorful)


def checked_range(limits: Range) -> Range:
    values = np.asarray(limits, float)
    if values.shape != (2,) or not np.isfinite(values).all() or values[0] == values[1]:
        raise ValueError(f"A range is two different finite numbers, low and high, not {limits!r}.")
    return float(values[0]), float(values[1])


def _find_range(values: np.ndarray, ranked: np.ndarray, noise: float) -> Range:
    if _is_padded(ranked):
        values = np.where(values > ranked[0], values, np.nan)
        noise, ranked = _noise(values), _ranked(values)
    # The median filter removes hot and dead pixels, and leaves real spots.
    smooth = _ranked(_median_of_three(_median_of_three(values).swapaxes(1, 2)))
    clear = smooth.dtype.type(_at(smooth, 0.5) + 5 * noise)
    signal = smooth[np.searchsorted(smooth, clear, "right") :]
    spots = _at(signal, 0.95) if len(signal) else -math.inf
    bottom, top = _at(smooth, TAIL), max(_at(smooth, 1 - TAIL), spots)
    slack = (top - bottom) / 4 + 2 * noise if top > bottom else math.inf
    low = max(_at(ranked, TAIL), bottom - slack)
    high = max(min(_at(ranked, 1 - TAIL), top + slack), spots)
    if _at(smooth, 0.5) - bottom < 3 * noise:  # nothing lies below the background but its noise
        high = max(high, low + NOISE_SPAN * noise)
    if high <= low:
        high = _at(ranked, 1) if _at(ranked, 1) > low else low + max(abs(low), 1)
    return low, high


def _is_padded(ranked: np.ndarray) -> bool:
    """Whether the lowest value fills what was never measured, as around a CT or a mosaic."""
    rest = ranked[np.searchsorted(ranked, ranked[0], "right") :]
    if not 0.5 < len(rest) / len(ranked) < 1 - TAIL:
        return False
    low, high = _at(rest, TAIL), _at(rest, 1 - TAIL)
    return low - float(ranked[0]) > (high - low) / 3 and len(np.unique(rest[::64])) > 16


def _noise(values: np.ndarray) -> float:
    """The deviation of the noise, from the finest diagonal detail."""
    even = values[:, : values.shape[1] // 2 * 2, : values.shape[2] // 2 * 2]
    with np.errstate(invalid="ignore", over="ignore"):
        rows = even[:, ::2] - even[:, 1::2]
        detail = _ranked(abs(rows[..., ::2] - rows[..., 1::2]) / 2)
    cap = 3 * _at(detail, 0.8) or _at(detail, 0.9)  # edges and hot pixels are no noise
    return float(np.sqrt(np.mean(np.minimum(detail, cap).astype(float) ** 2)))


def _median_of_three(values: np.ndarray) -> np.ndarray:
    if values.shape[1] < 3:
        return values
    before, here, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    return np.maximum(np.minimum(before, here), np.minimum(np.maximum(before, here), after))


def _ranked(values: np.ndarray) -> np.ndarray:
    """The finite values in order, or a single zero."""
    ranked = np.sort(values, None)
    infinity = ranked.dtype.type(np.inf)
    finite = ranked[np.searchsorted(ranked, -infinity, "right") : np.searchsorted(ranked, infinity)]
    return finite if len(finite) else np.zeros(1)


def _at(ranked: np.ndarray, share: float) -> float:
    return float(ranked[round(share * (len(ranked) - 1))])


def _mix(sample: np.ndarray) -> tuple[tuple[float, ...], bool]:
    """Luma's weights, raised so that a picture of one hue reaches full brightness."""
    peaks = np.array([_at(_ranked(sample[..., channel]), 1 - TAIL / 10) for channel in range(3)])
    tint = peaks.clip(0) / peaks.max() if peaks.max() > 0 else np.ones(3)
    with np.errstate(invalid="ignore"):
        chroma = _at(_ranked(abs(sample[:, ::2, ::2, :2] - sample[:, ::2, ::2, 1:])), 1 - TAIL)
    return tuple((LUMA / (LUMA @ tint)).tolist()), bool(chroma > 0.04 * peaks.max())
