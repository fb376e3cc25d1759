"""Default ranges must be right with no tuning."""

import numpy as np
import pytest
from conftest import grey_levels, specimen
from hypothesis import given
from hypothesis import strategies as st

from napari_scfnet import fuse, survey


def shown(source):
    """A source as its default range maps it."""
    return fuse([np.zeros(source.shape), source], method="max", dtype="float32")


@pytest.mark.parametrize(
    ("dtype", "factor", "offset"),
    [
        (">u2", 1, 0),
        ("i2", 1, -3000),
        ("u4", 1, 2**31),
        ("i8", 1, 10**12),
        ("u8", 1000, 0),
        ("f2", 0.25, 0),
        (">f4", 1e-20, 0),
        ("f4", 1e20, 0),
        ("f8", 1e-3, 1e6),
        ("f8", 1e100, 0),
    ],
)
def test_type_and_unit_do_not_matter(dtype, factor, offset):
    sources = specimen()
    converted = [(source.astype(float) * factor + offset).astype(dtype) for source in sources]
    assert grey_levels(fuse(converted), fuse(sources)).max() < 1


@given(st.integers(0, 1000), st.integers(1, 150))
def test_hot_pixels_do_not_dim_an_image(seed, count):
    source = specimen((200, 200))[1]
    hot = source.copy()
    hot.flat[np.random.default_rng(seed).integers(source.size, size=count)] = 65535
    assert shown(hot)[source > 400].mean() > 0.75 * shown(source)[source > 400].mean()


@pytest.mark.parametrize("side", [300, 1000, 3000])
@pytest.mark.parametrize("height", [60, 3000])
def test_a_few_spots_stay_and_their_background_stays_dark(side, height):
    rng = np.random.default_rng(0)
    source = rng.normal(100, 5, (side, side))
    places = rng.integers(20, side - 20, (3, 2))
    for y, x in places:
        source[y - 6 : y + 7, x - 6 : x + 7] += height * np.exp(
            -(np.hypot(*np.ogrid[-6:7, -6:7]) ** 2) / 8
        )
    result = shown(source)
    assert result[tuple(places.T)].min() > 0.7
    assert result.std() < 0.08
    assert np.median(result) < 0.25


@pytest.mark.parametrize("rate", [0.05, 1, 100])
def test_pure_noise_is_not_stretched(rate):
    assert np.percentile(shown(np.random.default_rng(0).poisson(rate, (300, 300))), 99) < 0.5


def test_padding_is_left_out_of_the_range():
    source = specimen((200, 200))[0].astype(np.int16)
    padded = source.copy()
    padded[:, :50] = -3024
    assert survey([padded, source]).ranges[0] == pytest.approx(
        survey([source, source]).ranges[0], rel=0.05
    )


def test_a_mask_is_black_and_white():
    mask = specimen()[1] > 300
    np.testing.assert_array_equal(shown(mask), mask)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("index", [0, 1])
def test_values_that_are_not_finite_stay_local(bad, index):
    sources = [source.astype(np.float32) for source in specimen()]
    clean = fuse(sources, dtype="float32")
    sources[index][70, 80] = bad
    difference = grey_levels(fuse(sources, dtype="float32"), clean)
    assert np.isfinite(difference).all()
    difference[50:90, 60:100] = 0
    assert difference.max() < 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (200, 200)])
@pytest.mark.parametrize("value", [0, 7, -1e30, np.nan])
def test_blank_constant_and_tiny_sources_add_nothing(shape, value):
    base = specimen(shape)[0]
    np.testing.assert_array_equal(
        fuse([base, np.full(shape, value)]), fuse([base, np.zeros(shape)])
    )
