"""How a source's values become brightness, judged from a sample of it."""

from dataclasses import dataclass, replace

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.survey import ranges
from napari_scfnet.fusion.survey.floors import Background, find_background
from napari_scfnet.fusion.survey.levels import Levels, above, at, ranked
from napari_scfnet.fusion.survey.ranges import TAIL, Range
from napari_scfnet.fusion.survey.sample import Sample

LUMA = np.array([0.299, 0.587, 0.114])
MOST_BACKGROUND = 0.5
OTHER_LAMP = 0.2  # of the range; how far the median of transmitted light may move
AIR = 0.25  # of the range; anatomy that is darker does not count for its median
NORMAL_UPTAKE = 0.1  # of the range; it stays grey


@dataclass(frozen=True)
class Tone:
    """`low` maps to a brightness of 0 and `high` to 1; for an inverted source, `low` is larger.

    All other numbers are in brightness. The last two serve a model that knows kinds, and are
    measured only for one.
    """

    low: float
    high: float
    kind: Kind | None = None
    background: float = 0  # up to here there is nothing to give a colour to
    mix: tuple[float, ...] = ()  # the weights of R, G and B in the brightness
    colorful: bool = False
    middle: float | None = None  # the median
    noise: tuple[float, float] | None = None  # the variance at black, and what brightness adds
    floor: tuple[float, ...] = ()  # empty if the background is even


class Reading:
    """A source's sample as one value a pixel, with signal upward. Only finite values count."""

    def __init__(
        self, sample: Sample, *, inverted: bool, mix: tuple[float, ...] | None = None
    ) -> None:
        values = sample.values
        self.mix: tuple[float, ...] = ()
        self.colorful = False
        if values.ndim == 4:
            self.mix = mix or _mix(values)
            self.colorful = _is_colorful(values)
            values = values @ np.array(self.mix, values.dtype)
        if np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        self.sign = -1 if inverted else 1
        self.places = sample.places
        self.levels = ranges.without_padding(Levels(-values if inverted else values))


def plain_tone(reading: Reading, kind: Kind, given: Range | None) -> Tone:
    """For a plain rule, and for a model that knows no kinds."""
    limits = _upward(given, reading) or ranges.plain_range(reading.levels)
    ground = at(reading.levels.pixels, 0.1) + 2.3 * reading.levels.noise
    return _tone(reading, kind, limits, None if given else ground)


def shaped_tone(reading: Reading, kind: Kind, given: Range | None, *, flatten: bool) -> Tone:
    """With a range that suits the kind, and all that floors, headroom and denoising need."""
    levels = reading.levels
    limits = _upward(given, reading)
    ground = None
    background = None
    if kind == Kind.STAIN:
        background = find_background(levels, reading.places)
        limits = limits or ranges.stain_range(levels, background, flatten=flatten)
        ground = background.level + 2 * background.roughness
    elif kind == Kind.UPTAKE:
        limits = limits or ranges.uptake_range(levels)
        ground = limits[0] + NORMAL_UPTAKE * (limits[1] - limits[0])
    elif kind == Kind.ANATOMY and ranges.is_hounsfield(levels):
        limits = limits or ranges.SOFT_TISSUE
    low, high = limits or ranges.plain_range(levels)
    return replace(
        _tone(reading, kind, (low, high), None if given else ground),
        noise=(0, 0) if kind.is_backdrop else levels.noise_model(low, high),
        floor=_floor(background if flatten else None, high - low),
    )


def with_own_floor(tone: Tone, reading: Reading) -> Tone:
    background = find_background(reading.levels, reading.places)
    return replace(tone, floor=_floor(background, abs(tone.high - tone.low)))


def with_own_lamp(tone: Tone, reading: Reading) -> Tone:
    """The range of transmitted light follows a lamp or an exposure that is clearly another."""
    if tone.middle is None:
        return tone
    span = tone.high - tone.low
    then = tone.low + tone.middle * span
    now = reading.sign * at(reading.levels.pixels, 0.5)
    if abs(now - then) <= OTHER_LAMP * abs(span) or min(now, then) <= 0:
        return tone
    return replace(tone, low=tone.low * now / then, high=tone.high * now / then)


def _tone(reading: Reading, kind: Kind, limits: Range, ground: float | None) -> Tone:
    low, high = limits
    pixels = reading.levels.pixels
    body = above(pixels, low + AIR * (high - low)) if kind == Kind.ANATOMY else pixels
    background = 0 if ground is None else (ground - low) / (high - low)
    return Tone(
        low=reading.sign * low + 0.0,
        high=reading.sign * high + 0.0,
        kind=kind,
        background=min(max(background, 0), MOST_BACKGROUND),
        mix=reading.mix,
        colorful=reading.colorful,
        middle=(at(body if len(body) else pixels, 0.5) - low) / (high - low),
    )


def _floor(background: Background | None, span: float) -> tuple[float, ...]:
    if background is None or background.floor is None:
        return ()
    return tuple((background.floor / span).round(6).tolist())


def _upward(given: Range | None, reading: Reading) -> Range | None:
    if given is None:
        return None
    low, high = sorted(reading.sign * limit for limit in given)
    return low, high


def _peaks(values: np.ndarray) -> np.ndarray:
    return np.array([at(ranked(values[..., channel]), 1 - TAIL / 10) for channel in range(3)])


def _mix(values: np.ndarray) -> tuple[float, ...]:
    """Luma's weights, raised so that a picture of one hue reaches full brightness."""
    peaks = _peaks(values)
    tint = peaks.clip(0) / peaks.max() if peaks.max() > 0 else np.ones(3)
    return tuple((LUMA / (LUMA @ tint)).tolist())


def _is_colorful(values: np.ndarray) -> bool:
    sparse = values[:, ::2, ::2]
    with np.errstate(invalid="ignore"):
        chroma = at(ranked(abs(sparse[..., :2] - sparse[..., 1:])), 1 - TAIL)
    return bool(chroma > 0.04 * _peaks(sparse).max())
