"""What is done for speed alone must leave the picture as it is."""

import numpy as np
import pytest
from conftest import grey_levels, specimen
from hypothesis import given
from hypothesis import strategies as st

from napari_scfnet import Stack, fuse, read, survey, write
from napari_scfnet.core import tiling
from napari_scfnet.core.lazy import blocks, extent
from napari_scfnet.formats.output.staging import task_shape
from napari_scfnet.fusion import network_method
from napari_scfnet.fusion.tiles import Tile
from napari_scfnet.network import scfnet


@pytest.mark.parametrize("kinds", [None, ["anatomy"] * 3])
def test_strips_do_not_show(kinds, monkeypatch):
    sources = specimen((2, 430, 170), count=3)
    whole = fuse(sources, kinds=kinds, dtype="float32")
    monkeypatch.setattr(scfnet, "STRIP", 64)
    assert abs(fuse(sources, kinds=kinds, dtype="float32") - whole).max() < 1e-5


@pytest.mark.parametrize("color", [False, True])
def test_what_was_not_scanned_skips_the_network(color, monkeypatch):
    sources = [np.pad(source, [(0, 0), (0, 900)]) for source in specimen(count=3)]
    sources[2][:, 60:] = 0
    options = {"survey": survey(sources), "color": color, "tile": 128}
    weigh = network_method.weigh_stains
    weighed = []

    def counting(network, shrunk, *arguments):
        weighed.append(shrunk.shape[2])
        return weigh(network, shrunk, *arguments)

    monkeypatch.setattr(network_method, "weigh_stains", counting)
    skipping = fuse(sources, **options)
    fewer = sum(weighed)
    weighed.clear()
    monkeypatch.setattr(Tile, "is_black", lambda tile, index: False)
    assert grey_levels(skipping, fuse(sources, **options)).max() < 0.1
    assert fewer < sum(weighed) / 2


def test_zeros_that_are_not_black_are_fused():
    zeros = np.zeros((64, 64), np.int16)
    assert fuse([zeros, zeros], ranges=(-100, 100), method="max", dtype="float32").min() == 0.5


@given(st.integers(1500, 9000), st.integers(1500, 9000), st.sampled_from([2, 3, 4, 8]))
def test_all_workers_finish_together(height, width, workers):
    tile = tiling._even_tile({"Y": height, "X": width}, tiling.TILE, workers)
    loads = np.zeros(workers)
    for box in blocks((height, width), tile):
        loads[loads.argmin()] += np.prod(extent(box))
    assert np.prod(tile) <= tiling.TILE**2
    assert loads.mean() > 0.84 * loads.max()


def test_a_file_just_past_one_tile_is_written_in_even_parts(tmp_path):
    values = np.random.default_rng(0).integers(0, 255, (2111, 600), np.uint8)
    assert task_shape(Stack(values)) == (1536, 1536)
    write(Stack(values), tmp_path / "image.zarr")
    np.testing.assert_array_equal(read(tmp_path / "image.zarr").load(), values)


@pytest.mark.parametrize(
    "region", [{"Z": 1}, {"Y": slice(3, 90, 4)}, {"X": slice(7, 8), "Z": slice(1, 3)}]
)
def test_loading_in_place_equals_reading(region):
    fused = fuse([Stack(source) for source in specimen((3, 100, 90))], color=True, region=region)
    np.testing.assert_array_equal(fused.load(), fused.array[:])
