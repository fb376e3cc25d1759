import ast
from pathlib import Path

import numpy as np
import pytest
from conftest import specimen

import napari_scfnet
from napari_scfnet import Notice, Settings, fuse
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.fusion import plan
from napari_scfnet.fusion.plan import PlanCache, make_plan
from napari_scfnet.fusion.result import fused_stack

STEPS = ("arrange", "sample_of", "measure")


@pytest.fixture
def steps(monkeypatch):
    """The names of the slow steps, as they are taken."""
    taken = []
    for name in STEPS:
        owner = plan.Surveyor if name == "measure" else plan

        def counted(*arguments, name=name, step=getattr(owner, name), **keywords):  # noqa: B008
            taken.append(name)
            return step(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)
    return taken


@pytest.mark.parametrize(
    ("change", "repeated"),
    [
        ({}, []),
        ({"weights": [1, 2, 1], "color": True, "dtype": "uint8", "tile": 64}, []),
        ({"weights": [1, 0, 1]}, ["measure"]),
        ({"ranges": [None, None, (0, 4095)]}, ["measure"]),
        ({"noise": 2}, []),
        ({"flatten": False}, ["measure"]),
        ({"method": "max"}, ["measure"]),
        ({"invert": [1]}, ["arrange", "measure", "sample_of"]),
    ],
)
def test_a_cache_repeats_only_the_steps_that_changed(steps, change, repeated):
    sources = specimen(count=3)
    cache = PlanCache()
    make_plan(sources, Settings(), cache=cache)
    steps.clear()
    cached = make_plan(sources, Settings(**change), cache=cache)
    assert steps == repeated
    np.testing.assert_array_equal(fused_stack(cached).load(), fuse(sources, **change))


def test_a_source_is_sampled_once_it_has_a_weight():
    sources = specimen(count=3)
    cache = PlanCache()
    without = make_plan(sources, Settings(weights=[1, 0, 2]), cache=cache)
    assert (without.scene.names, without.weights) == (["source 0", "source 2"], (1, 2))
    assert (
        make_plan(sources, Settings(), cache=cache).survey == make_plan(sources, Settings()).survey
    )


def test_a_reused_scene_says_its_notes_again():
    sources = list(np.random.default_rng(0).random((2, 100, 100)))
    settings = Settings(align="shift", method="max")
    cache = PlanCache()
    with pytest.warns(Notice, match="not alignable") as caught:
        make_plan(sources, settings, cache=cache)
    assert caught[0].filename == __file__
    with collecting_notes() as notes:
        make_plan(sources, settings, cache=cache)
    assert notes == [str(caught[0].message)]


def test_nothing_else_puts_the_pipeline_together():
    callers = set()
    for path in Path(napari_scfnet.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in (
                *STEPS,
                "Surveyor",
            ):
                callers.add(path.name)
    assert callers == {"plan.py"}
