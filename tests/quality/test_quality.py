import importlib

import numpy as np
import pytest
import torch
from conftest import specimen

from napari_scfnet import Settings, Stack, compare, fuse
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.quality import probes
from napari_scfnet.quality.comparison import MEANINGS, assess, compare_methods, fusion_of
from napari_scfnet.quality.methods import COMPARED, Methods
from napari_scfnet.quality.objects import find_objects
from napari_scfnet.quality.view import sample_views


def test_the_probes_tell_the_methods_apart():
    table = compare(specimen((300, 300)), methods=["scfnet", "max", "add"])
    assert set(table["max"]) == set(MEANINGS)
    assert table["max"]["kept"] < 0.3 < 0.9 < table["scfnet"]["kept"]
    assert table["add"]["noise"] > max(0.9, 2 * table["scfnet"]["noise"])
    assert table["scfnet"]["washed"] < 0.005 < table["add"]["washed"]
    assert len(str(table).splitlines()) == 4


@pytest.mark.parametrize("shape", ["filament", "ring", "area"])
def test_other_shapes_survive_as_spots_do(shape):
    y, x = np.indices(probes.RADIUS.shape) - probes.HALF
    distance = {
        "filament": np.hypot((abs(x) - 9).clip(0), y),
        "ring": abs(probes.RADIUS - 8),
        "area": (probes.RADIUS - 9).clip(0),
    }[shape]
    sources, fusion = np.array(specimen((300, 300)), np.float32) / 4000, fusion_of()
    assert probes.kept(fusion, sources, fusion(sources), 1, [probes.ridge(distance, 1.5)]) >= 0.9


def test_large_data_is_judged_from_a_sample():
    huge = [
        Stack(np.broadcast_to(source[0, :, None], (3000, 170, 10**5)), "ZYX")
        for source in specimen()
    ]
    assert compare(huge, methods=["max"]).results["max"].shape == (170, 512, 3)


def test_a_tiny_image_is_refused():
    with pytest.raises(ValueError, match="at least 41"):
        compare(specimen((20, 200)))


@pytest.mark.parametrize("name", ["atc", "mri_pet", "roadscene"])
@pytest.mark.parametrize("method", ["scfnet", "max", "add"])
def test_scores_agree_with_the_independent_judge(shared, monkeypatch, name, method):
    monkeypatch.syspath_prepend(shared / "judge")
    judge = importlib.import_module("judge")
    sources = next(judge.pairs.cases(name))
    expected = judge.judge_case(judge.METHODS[method], torch.from_numpy(sources))
    expected["kept"] = expected.pop("kept_other")
    assert assess(fusion_of(method=method), [sources]) == pytest.approx(expected, abs=2e-3)


def test_a_source_without_weight_is_not_scored_and_a_region_is():
    sources, options = specimen(count=3), {"methods": ["add"], "ranges": (0, 4095)}
    table = compare(sources, weights=[1, 1, 0], region={"X": slice(30, 130)}, **options)
    assert table.rows == compare([source[:, 30:130] for source in sources[:2]], **options).rows


def nuclei(side=300):
    """Bright transmitted light, and 25 discs on a noisy background that rises to the right."""
    rng = np.random.default_rng(0)
    y, x = np.indices((side, side))
    is_disc = (np.hypot(y % 48 - 24, x % 48 - 24) < 8) & (y < 240) & (x < 240)
    stain = 200 + 100 * x / side + 500 * is_disc + rng.normal(0, 10, x.shape)
    return [specimen((side, side))[0], stain.astype(np.uint16)]


@pytest.mark.parametrize("method", ["scfnet", "max", "pyramid"])
def test_the_picture_is_that_region_of_what_fuse_gives(method):
    sources = nuclei()
    options = {"base": 1, "weights": [2, 1], "colors": ["red", None]}
    table = compare(sources[::-1], methods=[method], region={"X": slice(100, 200)}, **options)
    expected = fuse(sources[::-1], method=method, dtype="float32", **options)
    np.testing.assert_allclose(table.results[method], expected[:, 100:200], atol=1 / 255)


def test_a_changed_view_is_fused_as_those_pixels_would_be():
    sources = nuclei()
    settings = Settings(ranges=[(0, 4000), (1000, 0)])
    methods = Methods(make_scene(sources, settings), settings)
    (view,) = sample_views(methods.plain_plan(), {"Y": slice(50, 150)})
    change = view.unchanged()
    change[1, 10:20, 30:40] = -0.1
    sources[1] = sources[1].copy()
    sources[1][60:70, 30:40] += 100
    expected = fuse(sources, method="pyramid", ranges=settings.ranges, dtype="float32")
    shown = methods.show("pyramid", view, color=False)(change)
    np.testing.assert_allclose(shown, expected[50:150], atol=1e-5)


def test_objects_are_found_on_a_slope_and_not_in_noise():
    stain = nuclei()[1] / 1000
    (objects,) = find_objects([stain])
    assert objects.labels.max() == 25
    assert objects.content[24, 216] == pytest.approx(0.5, abs=0.05)
    assert objects.is_empty[260:].mean() > 0.9
    assert not find_objects([stain[250:]])[0].labels.any()


def test_real_objects_tell_the_methods_apart():
    table = compare(nuclei())
    assert tuple(table) == COMPARED
    assert list(MEANINGS)[:3] == ["seen", "graded", "cast"]
    for method in ("scfnet", "blend"):
        assert table[method]["seen"] == table[method]["graded"] == 1
        assert table[method]["cast"] < 1
    hidden = compare(nuclei(), methods=["max"], ranges=[(0, 2500), (0, 2500)])
    assert hidden["max"]["seen"] == 0
    unsubtracted = compare(nuclei(), methods=["add"], ranges=[None, (0, 800)])
    assert unsubtracted["add"]["cast"] > 10


def test_without_a_stain_there_are_no_objects_to_score():
    row = compare(nuclei(), methods=["blend"], kinds=["anatomy", "anatomy"])["blend"]
    assert np.isnan([row["seen"], row["graded"], row["cast"]]).all()
    assert row["Qabf"] > 0


def test_a_zoomed_out_view_keeps_the_kinds_and_colours_of_the_whole():
    sources = nuclei(600)
    methods = Methods(make_scene(sources, Settings()), Settings())
    scene, region, step = zoom_out(methods.plain_plan().scene, {}, 300**2)
    table = compare_methods(methods, ["scfnet"], scene=scene, region=region)
    expected = fuse(sources, color=True, dtype="float32")[::step, ::step]
    assert abs(table.results["scfnet"] - expected).mean() < 0.02


def test_rgb_and_missing_values_are_compared():
    light, stain = (source.astype(np.float32) for source in nuclei())
    light[:10, :10] = np.nan
    green = Stack(stain[..., None] * np.float32([0, 1, 0]), "YXS")
    table = compare([Stack(light), green], methods=["scfnet", "blend"], kinds=["light", "stain"])
    for method, picture in table.results.items():
        assert table[method]["seen"] == 1
        assert np.isfinite(picture).all()


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="scfnet, blend, max"):
        compare(nuclei(), methods=["blnd"])
