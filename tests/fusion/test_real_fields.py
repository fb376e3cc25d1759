"""Fields as microscopes give them: padded, vignetted, subtracted, relit, or with tiny spots."""

import numpy as np
import pytest
from scipy import ndimage

from napari_scfnet import fuse, survey

SHAPE = (256, 256)
EMPTY = np.zeros(SHAPE, np.uint16)
STAINS = ["stain", "stain"]
Y, X = np.mgrid[-1:1:256j, -1:1:256j]
VIGNETTE = 1 - 0.3 * (Y**2 + X**2)


def blobs(sigma=5.0, count=15):
    """Each has a peak of 1."""
    points = np.zeros(SHAPE)
    points[tuple(np.random.default_rng(0).integers(10, 246, (2, count)))] = 1
    return ndimage.gaussian_filter(points, sigma) * 2 * np.pi * sigma**2


BLOBS = blobs()
GROUND = BLOBS < 0.001


def photons(mean, offset=100):
    return (np.random.default_rng(1).poisson(mean) + offset).astype(np.uint16)


def noise(deviation):
    return np.random.default_rng(2).normal(0, deviation, SHAPE)


def light():
    return 2000 + ndimage.gaussian_filter(noise(900), 2)


def vignetted():
    return photons((500 * BLOBS + 300) * VIGNETTE)


def shown(stain, **options):
    return np.asarray(fuse([stain, EMPTY], kinds=STAINS, dtype="float32", **options))


def range_of(source, kind="stain"):
    return survey([source, EMPTY], kinds=[kind, "stain"]).ranges[0]


@pytest.mark.parametrize("deviation", [25, 55])
@pytest.mark.parametrize("height", [800, 20000])
def test_a_stain_less_its_blur_is_no_ct(deviation, height):
    stain = height * BLOBS + noise(deviation)
    subtracted = stain - ndimage.gaussian_filter(stain, 30)
    assert range_of(subtracted, "anatomy") != (-160, 240)


@pytest.mark.parametrize(("outside", "rim"), [(-1000, -100), (-1000, 0), (-780, 0), (-100, -100)])
def test_a_ct_is_known_by_its_air_or_its_fat(outside, rim):
    radius = np.hypot(Y, X)
    ct = np.select([radius < 0.1, radius < 0.6, radius < 0.8], [700, 45, rim], outside)
    assert range_of(ct + noise(15), "anatomy") == (-160, 240)


@pytest.mark.parametrize("columns", [100, 128, 131])
def test_zero_padding_does_not_fog_a_stain_without_an_offset(columns):
    stain = photons(500 * blobs(count=60) + 12, offset=0)
    padded = np.pad(stain, [(0, 0), (columns, 0)])
    low = survey([padded, padded], kinds=STAINS).ranges[0][0]
    assert low == pytest.approx(range_of(stain)[0], abs=2)


@pytest.mark.parametrize("kind", ["anatomy", "uptake"])
def test_the_black_around_a_masked_body_stays_its_ground(kind):
    body = photons(500 * blobs(count=60) + 12, offset=0) * (np.hypot(Y, X) < 0.8)
    assert range_of(body, kind)[0] == 0


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("is_surveyed", [False, True])
def test_the_padding_of_an_inverted_stain_is_black(dtype, is_surveyed):
    stain = (4000 - photons(500 * BLOBS + 20)).astype(dtype)
    earlier = survey([stain, EMPTY], kinds=STAINS, invert=[0]) if is_surveyed else None
    stain[:, :60] = 0
    result = shown(stain, invert=[0], survey=earlier)
    assert result[:, :50].max() < 0.01
    assert result[:, 70:][BLOBS[:, 70:] > 0.9].mean() > 0.5


def test_saturated_objects_of_an_inverted_stain_are_no_padding():
    objects = blobs(12, 4)
    stain = (1000 - photons(3000 * objects + 20).clip(0, 1000)).astype(np.uint16)
    assert shown(stain, invert=[0])[objects > 0.9].min() > 0.5


@pytest.mark.parametrize("shift", [0, 0.5])
def test_small_spots_are_graded(shift):
    spots = np.zeros(SHAPE)
    rows, columns = np.indices(SHAPE)
    for row in (20, 81, 142):
        for column, peak in zip(range(20, 256, 30), np.linspace(400, 2000, 8), strict=True):
            distance = np.hypot(rows - row - shift, columns - column - shift)
            spots += peak * np.exp(-(distance**2) / (2 * 0.7**2))
    peaks = shown(photons(spots + 20))[20, 20::30]
    assert peaks[-1] - peaks[0] > 0.45
    assert peaks[0] > 0.1


def test_clumps_of_counts_are_no_spots():
    counts = photons(np.full(SHAPE, 0.02), offset=0)
    for row in range(20, 240, 20):
        counts[row : row + 2, 50:52] = [[6, 3], [3, 2]]
    assert range_of(counts)[1] < 3


def test_hot_pixels_and_specks_do_not_set_the_range_of_a_stain():
    stain = photons(500 * BLOBS + 20)
    dirty = stain.copy()
    dirty[5::25, 5::25] = 60000
    dirty[100:102, 100:102] = 60000
    assert range_of(dirty)[1] < 1.2 * range_of(stain)[1]


def test_a_few_spots_do_not_set_the_range_of_a_dense_stain():
    stain = photons(500 * blobs(count=80) + 20)
    spotted = stain + (4000 * blobs(0.7, 10)[::-1]).astype(np.uint16)
    assert range_of(spotted)[1] < 1.1 * range_of(stain)[1]


@pytest.mark.parametrize("filling", [0, np.nan])
def test_a_partly_filled_field_gets_its_floor(filling):
    stain = vignetted().astype(np.float32)
    stain[:, :100] = filling
    result = shown(stain)
    assert result[:, 105:][GROUND[:, 105:]].mean() < 0.02
    assert result[:, :90].max() < 0.01


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_the_floor_lifts_all_values_alike_but_zero(dtype):
    measured = survey([vignetted(), EMPTY], kinds=STAINS, ranges=[(300, 900), None])
    measured = measured.changed(field=SHAPE)
    corners = [shown(np.full(SHAPE, v, dtype), survey=measured)[10, 10] for v in (299, 300, 301)]
    assert np.ptp(corners) < 0.01
    assert min(corners) > 0.1


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("low", [0, 30])
def test_the_floor_does_not_lift_padding(dtype, low):
    stain = vignetted().astype(dtype)
    stain[:, :40] = 0
    assert shown(stain, ranges=[(low, 1000), None])[:, :25].max() == 0


def grounds(lamps, **options):
    measured = survey([light(), EMPTY], kinds=["light", "stain"], **options)
    pictures = [fuse([lamp * light(), EMPTY], survey=measured, dtype="float32") for lamp in lamps]
    return np.median(pictures, (1, 2))


def test_a_drifting_lamp_does_not_flicker():
    medians = grounds(np.arange(0.88, 1.13, 0.02))
    assert abs(medians - medians[6]).max() < 0.05


def test_a_frame_without_light_stays_dark():
    assert grounds([0.05])[0] < 0.02


def test_a_given_range_does_not_follow_the_lamp():
    usual, dimmed = grounds([1, 0.5], ranges=[(0, 4000), None])
    assert dimmed < 0.6 * usual


def test_a_flattened_survey_says_that_it_cannot_keep_the_background():
    measured = survey([vignetted(), EMPTY], kinds=STAINS)
    with pytest.warns(UserWarning, match="survey with flatten off"):
        shown(vignetted(), survey=measured, flatten=False)
