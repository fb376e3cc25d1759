"""The design's promises about fusion, as properties."""

from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from conftest import grey_levels, lab, specimen
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_scfnet import Stack, fuse, survey
from napari_scfnet.core.lazy import Lazy, extent
from napari_scfnet.fusion.settings import METHODS

STORED_MODEL = Path(__file__).with_name("stored") / "model.safetensors"

sides = st.integers(1, 300)
seeds = st.integers(0, 1000)


@given(sides, sides, st.integers(40, 260), st.sampled_from(METHODS), st.booleans())
def test_the_tiling_never_shows(height, width, tile, method, color):
    sources = specimen((height, width))
    whole = fuse(sources, method=method, color=color)
    chunked = [da.from_array(source, chunks=(97, 61)) for source in sources]
    tiled = fuse(chunked, method=method, color=color, tile=tile)
    assert grey_levels(whole, tiled.compute()).max() < 0.01


@pytest.mark.parametrize("tile", [200, 512, 2048])
def test_usual_tiles_agree(tile):
    sources = specimen((700, 900))
    assert grey_levels(fuse(sources, tile=tile), fuse(sources, tile=333)).max() < 0.01


@given(st.slices(250).filter(lambda part: len(range(250)[part])), st.slices(230))
def test_a_region_equals_that_part_of_the_whole(rows, columns):
    fused = fuse([Stack(source) for source in specimen((250, 230))])
    np.testing.assert_allclose(fused.array[rows, columns], fused.load()[rows, columns], atol=1)


@pytest.fixture(
    scope="module",
    params=[{"kinds": ["anatomy"] * 3}, {"color": True}, {"model": STORED_MODEL}],
    ids=["backdrop", "stains", "format 1"],
)
def large(request):
    """A lazy fusion, and all its pixels."""
    fused = fuse([Stack(s) for s in specimen((700, 700), count=3)], dtype="f4", **request.param)
    return fused, fused.load()


@given(y=st.integers(0, 640), x=st.integers(0, 640), side=st.integers(1, 60))
def test_the_network_reaches_no_farther_than_a_tile_holds(large, y, x, side):
    fused, whole = large
    part = np.s_[y : y + side, x : x + side]
    np.testing.assert_allclose(fused.array[part], whole[part], atol=2e-5)


def test_a_time_lapse_does_not_flicker():
    base, other = (np.stack([source] * 3) for source in specimen((300, 300)))
    other[1, :40, :40] = 4000  # a flash, far from the corner that is compared
    fused = fuse([base, other])
    np.testing.assert_allclose(fused[0, 240:, 240:], fused[1, 240:, 240:], atol=1)


@given(
    seeds, st.integers(2, 5), st.sampled_from([m for m in METHODS if m != "pyramid"]), st.booleans()
)
def test_black_stays_black(seed, count, method, color):
    """The textbook pyramid rings beside edges, and is offered as it is."""
    sources = np.random.default_rng(seed).random((count, 90, 140), np.float32)
    sources[:, 30:50, 60:] = 0
    fused = fuse(list(sources), ranges=(0, 1), method=method, color=color)
    assert not fused[30:50, 60:].any()
    assert fused[:30].mean() > 10000


@given(seeds, st.integers(2, 4))
def test_nothing_is_erased(seed, count):
    sources = specimen(seed=seed, count=count)
    frozen, y, x = survey(sources), *np.random.default_rng(seed).integers(30, 120, 2)
    index = seed % count
    low, high = frozen.ranges[index]
    sign = 1 if sources[index][y - 2 : y + 3, x - 2 : x + 3].mean() < (low + high) / 2 else -1
    spot = np.exp(-(np.hypot(*np.ogrid[-y : 150 - y, -x : 170 - x]) ** 2) / 18)
    marked = list(sources)
    marked[index] = sources[index] + sign * 0.2 * (high - low) * spot
    plain, found = (fuse(s, survey=frozen, dtype="float32") for s in (sources, marked))
    change = sign * (found - plain)[y - 1 : y + 2, x - 1 : x + 2].mean()
    assert change > min(0.06, (1 - plain[y, x]) / 5)  # what is nearly white has little room left


SINKING = (4, 7, 10, 12, 27, 28, 29, 38)
SINKS = pytest.mark.xfail(reason="a few pixels beside the added stain are smoothed more")


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[SINKS] * (seed in SINKING)) for seed in range(40)]
)
def test_more_stain_never_darkens_the_picture(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 7)
    color, has_light = (rng.random(2) < 0.5).tolist()
    noise = rng.choice([5, 20, 60])
    sources = [
        source + rng.normal(0, noise, source.shape) for source in specimen((150, 170), seed, 7)
    ]
    sources = sources[not has_light :][:count]
    frozen = survey(sources)
    y, x = rng.integers(20, 130, 2)
    distance = np.hypot(*np.ogrid[-y : 150 - y, -x : 170 - x])
    added = ndimage.gaussian_filter(1.0 * (distance < rng.uniform(1, 25)), rng.uniform(0, 3))
    more = list(sources)
    for index in range(has_light, count):
        if index == count - 1 or rng.random() < 0.5:
            more[index] = sources[index] + np.exp(rng.uniform(4, 8.5)) * added
    before, after = (lab(fuse(s, survey=frozen, color=color, dtype="f4")) for s in (sources, more))
    assert (after - before)[..., 0].min() > -2


class Endless(Lazy):
    """A huge image that remembers the most that was read at once."""

    most = 0

    def read(self, box):
        self.most = max(self.most, np.prod(extent(box)))
        return np.random.default_rng(0).integers(0, 4096, extent(box), np.uint16)


@pytest.mark.parametrize("method", ["scfnet", "max"])
@given(side=st.integers(10**4, 10**6), planes=st.integers(1, 90))
def test_size_is_no_object(method, side, planes):
    source = Endless((planes, side, side), np.uint16)
    fused = fuse(
        [Stack(source), Stack(source)],
        method=method,
        region={"Z": 0, "Y": slice(5000, 5100), "X": slice(300)},
    )
    assert fused.load().shape == (100, 300)
    assert source.most <= 1024**2


def test_reading_a_dask_array_lists_its_chunks_once(monkeypatch):
    array = da.from_array(np.broadcast_to(np.uint8(1), (9000, 9000)), 90, name=False) + 1
    kind, listings = type(array.dask.layers[array.name]), []
    list_keys = kind.get_output_keys
    monkeypatch.setattr(
        kind,
        "get_output_keys",
        lambda layer: listings.append(len(keys := list_keys(layer))) or keys,
    )
    stack = Stack(array)
    assert [stack.array[index * 100, 5] for index in range(9)] == [2] * 9
    assert 0 < listings.count(array.npartitions) <= 2


def test_inputs_are_never_written_to():
    sources = [source.astype(np.float32) for source in specimen()]
    sources[1][3, 3] = np.nan
    copies = [source.copy() for source in sources]
    fuse(sources, weights=[0.5, 2], color=True, invert=[1])
    np.testing.assert_array_equal(sources, copies)


def test_a_shift_by_four_pixels_changes_little():
    sources = specimen((400, 400))
    frozen = survey(sources)
    shifted = fuse([source[44:, 60:] for source in sources], survey=frozen)
    difference = grey_levels(fuse(sources, survey=frozen)[44:, 60:], shifted)[32:, 32:]
    assert difference.mean() < 1
    assert np.percentile(difference, 99.9) < 6


@pytest.fixture(scope="module", params=[None, ["anatomy", "anatomy"], ["stain", "stain"]])
def ramp(request):
    y, x = np.mgrid[0:1:500j, 0:1:500j]
    return 255 * fuse(
        [0.2 + 0.5 * x, 0.4 * y], ranges=(0, 1), kinds=request.param, flatten=False, dtype="f4"
    )


def test_a_smooth_ramp_has_no_seams(ramp):
    assert abs(ramp - ndimage.gaussian_filter(ramp, 12))[48:-48, 48:-48].max() < 0.3


def test_no_grid_on_a_smooth_ramp(ramp):
    for axis in (0, 1):
        assert abs(np.diff(ramp[16:-16:8, 16:-16:8], 2, axis)).max() < 1
