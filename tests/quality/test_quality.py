import importlib

import numpy as np
import pytest
import torch
from conftest import specimen

from napari_scfnet import Stack, compare
from napari_scfnet.quality import probes
from napari_scfnet.quality.comparison import MEANINGS, assess, fusion_of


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
    assert compare(huge, methods=["max"]).results["max"].shape == (170, 512)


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
