import subprocess
import sys

import dask.array as da
import dask.callbacks
import numpy as np
import pytest
import torch
import xarray
import zarr
from conftest import grey_levels, specimen

from napari_scfnet import Stack, fuse, load_model, survey
from napari_scfnet.fusion import engine
from napari_scfnet.fusion.settings import METHODS


def test_the_result_is_of_the_sources_kind():
    base, other = specimen()
    eager = fuse([base, other])
    assert isinstance(eager, np.ndarray)
    for lazy in (da.from_array(other), zarr.array(other)):
        result = fuse([base, lazy])
        assert isinstance(result, da.Array)
        np.testing.assert_allclose(result, eager, atol=1)
    stack = fuse(Stack(np.stack([other, base]), "CYX", channels=["GFP", "Phase"]), base="phase")
    assert stack.axes == "YX"
    np.testing.assert_allclose(stack.data, eager, atol=1)


def test_one_task_per_tile():
    fused = fuse([da.from_array(source) for source in specimen((300, 300))], tile=100)
    assert fused.numblocks == (3, 3)
    assert len(fused.dask) <= 9 + 1


@pytest.mark.parametrize(
    ("sources", "asked", "given"),
    [
        ("u1 u1", None, "u1"),
        ("u1 u2", None, "u2"),
        ("f4 ?", None, "u2"),
        ("u1 u1", "float32", "f4"),
    ],
)
def test_dtypes(sources, asked, given):
    assert fuse([np.eye(9).astype(dtype) for dtype in sources.split()], dtype=asked).dtype == given


@pytest.mark.parametrize(
    "shape", [(2, 20, 30), (2, 3, 20, 30), (2, 1, 3, 20, 30), (2, 2, 1, 2, 20, 30)]
)
def test_leading_axes_are_fused_plane_by_plane(shape):
    sources = specimen(shape)
    frozen, last = survey(sources), (-1,) * (len(shape) - 2)
    fused = fuse(sources, survey=frozen)
    assert fused.shape == shape
    np.testing.assert_allclose(fused[last], fuse([s[last] for s in sources], survey=frozen), atol=1)


@pytest.mark.parametrize(("method", "rule"), [("max", np.max), ("mean", np.mean), ("add", np.sum)])
def test_simple_rules(method, rule):
    sources = np.random.default_rng(0).random((3, 140, 150))
    fused = fuse(list(sources), method=method, ranges=(0, 1), dtype="float32")
    np.testing.assert_allclose(fused, rule(sources, 0).clip(0, 1), atol=1e-6)


def test_the_pyramid_returns_a_source_fused_with_itself():
    source = np.random.default_rng(0).random((140, 150))
    np.testing.assert_allclose(
        fuse([source] * 2, method="pyramid", ranges=(0, 1), dtype="float32"), source, atol=1e-5
    )


def test_sixteen_sources_in_any_order():
    base, *others = specimen(count=16)
    assert grey_levels(fuse([base, *others]), fuse([*others[::-1], base], base=15)).max() < 0.1


def test_a_weight_of_zero_removes_a_source():
    sources = specimen(count=3)
    np.testing.assert_array_equal(fuse(sources, weights=[1, 0, 1]), fuse(sources[::2]))
    assert grey_levels(fuse(sources, weights=[1, 0.01, 1]), fuse(sources[::2])).mean() < 3


def test_weights_act_steadily():
    base, other = specimen()
    signal = other > 400
    results = [fuse([base, other], weights=[1, w], dtype="float32") for w in (0, 0.25, 0.5, 1, 2)]
    contrasts = [result[signal].mean() - result[~signal].mean() for result in results]
    assert (np.diff(contrasts) > 0.01).all()


def test_an_inverted_source_gives_the_same_result():
    base, other = specimen()
    assert grey_levels(fuse([base, 4095 - other], invert=[1]), fuse([base, other])).max() < 0.1


def test_uneven_illumination_hides_no_signal():
    base = np.linspace(0.15, 0.95, 400) * np.ones((120, 1))
    y, x = np.indices(base.shape)
    spots = 0.2 * np.exp(-((y - 60) ** 2 + (x % 50 - 25) ** 2) / 18)
    plain, marked = (
        fuse([base, other], ranges=(0, 1), dtype="float32") for other in (0 * spots, spots)
    )
    assert (marked - plain)[60, 25::50].min() > 0.5 * 0.2


class TestColor:
    base = np.full((130, 130), 0.5)
    blob = np.zeros((130, 130))
    blob[50:80, 50:80] = 1

    def test_hue_shows_only_where_a_source_has_signal(self):
        options = {"ranges": (0, 1), "dtype": "float32"}
        rgb = fuse([self.base, self.blob], color=True, colors=[None, "#ff8000"], **options)
        red, green, blue = rgb[65, 65]
        assert (green - blue) / (red - blue) == pytest.approx(0.5, abs=0.12)
        assert red - blue > 0.6
        assert np.ptp(rgb[10, 10]) < 1e-3

    def test_a_file_s_colour_and_a_colormap(self):
        sources = [Stack(self.base), Stack(self.blob, colors=[(0, 0, 1)])]
        assert fuse(sources, color=True, ranges=(0, 1)).load()[65, 65].argmax() == 2
        red, green, blue = fuse(
            sources, color=True, colors=[None, "viridis"], ranges=(0, 1)
        ).load()[65, 65]
        assert min(red, green) > 3 * blue

    def test_an_rgb_base_keeps_its_colours(self):
        picture = np.random.default_rng(0).uniform(0.2, 0.7, (130, 130, 3))
        rgb = fuse(
            [Stack(picture, "YXS"), 0 * self.blob], color=True, ranges=(0, 1), dtype="float32"
        ).load()
        np.testing.assert_allclose(
            rgb / rgb.sum(-1, keepdims=True), picture / picture.sum(-1, keepdims=True), atol=0.01
        )

    def test_a_dark_rgb_base_s_noise_is_not_blown_up_into_colour(self):
        picture = Stack(np.random.default_rng(0).uniform(0, 0.04, (130, 130, 3)), "YXS")
        options = {"kinds": ["anatomy"] * 2, "ranges": (0, 1), "dtype": "float32"}
        rgb = fuse([picture, self.blob], color=True, **options).load()[55:75, 55:75]
        assert rgb.min() > 0.5
        assert np.ptp(rgb, axis=-1).max() < 0.07

    @pytest.mark.parametrize("hue", np.eye(3).tolist())
    def test_a_picture_of_one_hue_is_not_dimmed(self, hue):
        picture = Stack(0.6 * self.blob[..., None] * hue, "YXS")
        expected = fuse([self.base, 0.6 * self.blob], ranges=(0, 1))
        assert grey_levels(fuse([self.base, picture], ranges=(0, 1)).load(), expected).max() < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": [np.ones((8, 9)), np.ones((8, 10))]}, r"\(8, 9\).*\(8, 10\)"),
        ({"sources": [np.ones((8, 9))]}, "at least 2"),
        ({"sources": [np.ones((8, 9))] * 17}, "at most 16"),
        ({"sources": [np.ones((8, 9, 3))] * 2}, "YXS"),
        ({"sources": np.ones((2, 8, 9))}, "list of arrays"),
        ({"sources": ["a.tif", "b.tif"]}, "read"),
        ({"sources": [np.ones((8, 9), complex)] * 2}, "real numbers"),
        ({"sources": [np.ones((0, 9))] * 2}, "empty"),
        ({"base": "DAPI"}, "no source 'DAPI'"),
        ({"base": 2}, "no source 2"),
        ({"method": "best"}, "no method"),
        ({"ranges": [(0, 1)]}, "each of the 2"),
        ({"ranges": [(1, 1), None]}, "two different"),
        ({"weights": [0, 0]}, "above 0"),
        ({"weights": [1, np.nan]}, "0 or more"),
        ({"dtype": "int8"}, "uint16"),
        ({"tile": 0}, "tile"),
        ({"device": "tpu"}, "no device"),
        ({"device": "cuda:99"}, "cannot use"),
        ({"align": "elastic"}, "rigid"),
        ({"color": True, "colors": [None, "blurple"]}, "no colour"),
        ({"region": {"Y": slice(50, 60)}}, "holds nothing"),
    ],
)
def test_wrong_input_is_refused_in_words(change, message):
    with pytest.raises(ValueError, match=message):
        fuse(**{"sources": [np.ones((8, 9))] * 2} | change)


def test_a_survey_serves_only_what_it_measured():
    sources = specimen(count=3)
    with pytest.raises(ValueError, match="3 sources"):
        fuse(sources[:2], survey=survey(sources))
    with pytest.raises(ValueError, match="base=1"):
        fuse(sources, base=0, survey=survey(sources, base=1))
    assert np.array_equal(fuse(sources, survey=survey(sources, base=1)), fuse(sources, base=1))


def test_the_record_says_how_a_result_was_made():
    fused = fuse(
        [Stack(source) for source in specimen()],
        ranges=[None, (100, 900)],
        weights=[1, 2],
        flatten=False,
    )
    assert fused.record["model"] == {"name": "general", "sha256": load_model("general").hash}
    assert fused.record["sources"][1] == {
        "name": "source 1",
        "file": None,
        "range": [100, 900],
        "weight": 2,
        "kind": "stain",
    }
    assert fused.record["settings"]["method"] == "scfnet"
    assert fused.record["version"]


def test_fusing_leaves_torch_s_threads_as_they_were():
    before = torch.get_num_threads()
    fuse(specimen((600, 600)), tile=200)
    assert torch.get_num_threads() == before


def test_importing_loads_neither_torch_nor_qt():
    code = "import sys, napari_scfnet; napari_scfnet.read; "
    code += "assert not {'torch', 'qtpy', 'napari'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_xarrays_go_by_their_dims_and_tensors_are_taken():
    base, other = specimen()
    sources = [xarray.DataArray(base, dims=("y", "x")), xarray.DataArray(other.T, dims=("x", "y"))]
    np.testing.assert_allclose(
        fuse([sources[0], sources[1].chunk(64)]), fuse([base, other]), atol=1
    )
    tensors = [torch.from_numpy(source.astype("f4")) for source in (base, other)]
    np.testing.assert_allclose(fuse(tensors), fuse([base, other]), atol=1)


def test_reading_a_dask_source_leaves_dask_s_callbacks_alone():
    """They are global, and napari's cache is one of them."""
    seen = []
    with dask.callbacks.Callback(start=seen.append):
        Stack(da.ones((8, 8), chunks=4)).load()
    assert not seen


def test_the_caller_s_torch_settings_stay(tmp_path):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    try:
        torch.set_num_threads(1)
        load_model("general").save(tmp_path / "new.safetensors")
        fuse(specimen(), model=tmp_path / "new.safetensors")
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), state)


def test_every_method_has_its_rule():
    assert set(METHODS) == {"scfnet", *engine.RULES}
