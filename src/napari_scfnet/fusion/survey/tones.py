"""How a source's values become brightness, judged from a sample of it."""

from dataclasses import dataclass, replace

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.survey import ranges
from napari_scfnet.fusion.survey.floors import Background, find_background
from napari_scfnet.fusion.survey.levels import Levels, above, at, ranked
from napari_scfnet.fusion.survey.padding import is_padded_with_zeros, without_padding
from napari_scfnet.fusion.survey.ranges import TAIL, Range
from napari_scfnet.fusion.survey.sample import Sample

LUMA = np.array([0.299, 0.587, 0.114])
MOST_BACKGROUND = 0.5
SAME_LAMP = 0.04  # of the range; how far the specimen may move the median of transmitted light
OTHER_LAMP = 0.2  # and from where the range follows the median fully
MOST_RELIT = 4  # times brighter or darker; a frame without light stays dark
AIR = 0.25  # of the range; anatomy that is darker does not count for its median
NORMAL_UPTAKE = 0.1  # of the range; it stays grey


@dataclass(frozen=True)
class Tone:
    """`low` maps to a brightness of 0 and `high` to 1; for an inverted source, `low` is larger.

    All other numbers are in brightness. `noise` and `floor` serve a model that knows kinds, and
    are measured only for one.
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
    given: bool = False  # the user chose the range
    hides_zeros: bool = False  # they are padding, which would be bright in an inverted source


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
        levels = Levels(values)
        is_padded = is_padded_with_zeros(levels)
        if is_padded:
            levels = Levels(np.where(values == 0, np.nan, values))
        self.hides_zeros = inverted and is_padded
        self.levels = without_padding(Levels(-levels.values) if inverted else levels)


def plain_tone(reading: Reading, kind: Kind, given: Range | None) -> Tone:
    """For a plain rule, and for a model that knows no kinds."""
    limits = _upward(given, reading) or ranges.plain_range(reading.levels)
    ground = at(reading.levels.pixels, 0.1) + 2.3 * reading.levels.noise
    tone = _tone(reading, kind, limits, None if given else ground)
    return replace(tone, given=given is not None)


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
        given=given is not None,
    )


def with_own_floor(tone: Tone, reading: Reading) -> Tone:
    background = find_background(reading.levels, reading.places)
    return replace(tone, floor=_floor(background, abs(tone.high - tone.low)))


def with_own_lamp(tone: Tone, reading: Reading) -> Tone:
    """A measured range of transmitted light follows another lamp or exposure, without a jump."""
    if tone.middle is None or tone.given:
        return tone
    span = tone.high - tone.low
    then = tone.low + tone.middle * span
    if then <= 0:
        return tone
    now = reading.sign * at(reading.levels.pixels, 0.5)
    moved = abs((now - then) / span)
    if moved <= SAME_LAMP:
        return tone
    ignored = float(np.interp(moved, (SAME_LAMP, OTHER_LAMP), (SAME_LAMP, 0)))
    followed = (now - then) * (1 - ignored / moved)
    factor = min(max(1 + followed / then, 1 / MOST_RELIT), MOST_RELIT)
    return replace(tone, low=tone.low * factor, high=tone.high * factor)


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
        hides_zeros=reading.hides_zeros,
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
