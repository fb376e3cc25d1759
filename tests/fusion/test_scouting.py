"""Signal is never clipped, wherever it lies."""

import numpy as np
import pytest
from conftest import specimen
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_scfnet import Notice, Stack, fuse, fuse_batch, read, survey, write
from napari_scfnet.core.lazy import Lazy, extent

LIGHT, STAIN = specimen((256, 256))
GLASS = np.random.default_rng(0).normal(0, 5, (256, 256))
methods = st.sampled_from(["scfnet", "max"])


def clipped(fused, index, values):
    low, high = fused.record["sources"][index]["range"]
    is_dark = (values < low) & (index == 0)  # a stain's background is meant to be black
    return np.mean((values > high) | is_dark)


@settings(max_examples=8)
@given(st.integers(0, 2304), st.integers(0, 2304), st.booleans(), methods)
def test_tissue_on_a_hundredth_of_a_slide(y, x, is_padded, method):
    glass = np.tile([2000 + GLASS, 100 + GLASS], (1, 10, 10))
    slide = (glass * (not is_padded)).astype("u2")
    slide[:, y : y + 256, x : x + 256] = LIGHT, STAIN
    fused = fuse(Stack(slide, "CYX", channels=["Phase", "GFP"]), method=method)
    assert clipped(fused, 0, LIGHT) < 0.05
    assert clipped(fused, 1, STAIN) < 0.02


@settings(max_examples=6)
@given(st.integers(0, 199), st.sampled_from([0, 0.2]), methods)
def test_one_bright_frame_of_many(frame, usual, method):
    series = np.tile((100 + GLASS + usual * (STAIN - 100.0)).astype("u2"), (200, 1, 1))
    series[frame] = STAIN
    fused = fuse([Stack(LIGHT), Stack(series, "TYX")], method=method)
    assert clipped(fused, 1, STAIN) < 0.02


def test_one_positive_well_in_a_plate(tmp_path):
    for well in range(40):
        stain = STAIN if well == 37 else (100 + GLASS).astype("u2")
        pixels = Stack(np.stack([LIGHT, stain])[:, :128, :128], "CYX", channels=["Phase", "GFP"])
        write(pixels, tmp_path / "in" / f"A{well + 1:02}.imagej.tif")
    (path,) = fuse_batch(tmp_path / "in", tmp_path / "out", part=(1, 40)).written.values()
    assert clipped(read(path), 1, STAIN[:128, :128]) < 0.02


class Slide(Lazy):
    """Padding with one piece of tissue, at any size and level."""

    def __init__(self, side, step=1):
        super().__init__((side // step, side // step), np.uint16)
        self.step = step
        self.pixels_read = 0

    def read(self, box):
        self.pixels_read += np.prod(extent(box))
        rows, columns = (self.step * np.arange(p.start, p.stop, p.step) for p in box)
        values = np.zeros(extent(box), self.dtype)
        inside = [(along >= 70_000) & (along < 71_000) for along in (rows, columns)]
        values[np.ix_(*inside)] = STAIN[np.ix_(rows[inside[0]] % 256, columns[inside[1]] % 256)]
        return values


def test_a_slide_too_large_to_read_is_searched_through_its_pyramid():
    full = Stack(Slide(2**17))
    levels = (full.level(Slide(2**17, 64), {"Y": 64, "X": 64}),)
    fused = fuse([Stack(full.array, levels=levels)] * 2, kinds=["stain"] * 2)
    assert clipped(fused, 1, STAIN) < 0.02
    assert full.array.pixels_read < 2**27


def test_a_speck_of_dirt_does_not_dim_a_slide():
    slide = np.tile(STAIN, (10, 10))
    usual = survey([slide, slide]).ranges[0]
    slide[1400:1410, 900:910] = 65535
    assert survey([slide, slide]).ranges[0] == pytest.approx(usual, rel=0.1)


def test_overflow_is_said_unless_the_range_was_given(recwarn):
    frozen = survey([LIGHT, STAIN])
    fuse([LIGHT, 20 * STAIN], ranges=frozen.ranges)
    assert not recwarn
    with pytest.warns(Notice, match="source 1 lies far beyond its range"):
        fuse([LIGHT, 20 * STAIN], survey=frozen)
