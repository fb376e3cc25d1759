"""What the Fuse widget's workers do, without a viewer."""

from dataclasses import replace

import numpy as np
import pytest

from napari_scfnet import Settings, Stack
from napari_scfnet.core.errors import TooFewSourcesError
from napari_scfnet.core.progress import Phase, quiet
from napari_scfnet.fusion.plan import make_plan
from napari_scfnet.fusion.preview import zoom_out
from napari_scfnet.widgets.errors import describe_error
from napari_scfnet.widgets.fuse.coarse import coarse_plan
from napari_scfnet.widgets.fuse.request import FuseRequest
from napari_scfnet.widgets.fuse.worker import FuseWorker
from napari_scfnet.widgets.layers.view import WorldRegion

NOISE = np.random.default_rng(0).random((2, 100, 100))
REQUEST = FuseRequest([Stack(plane) for plane in NOISE], Settings(align="shift"), version=0)
VIEW = WorldRegion({}, {"Y": (0, 99), "X": (0, 99)}, {})
SLOW = {Phase.ALIGNING, Phase.SURVEYING}


@pytest.mark.parametrize(("version", "repeated"), [(0, set()), (1, SLOW)])
def test_run_repeats_the_preview_s_steps_only_for_changed_sources(version, repeated):
    worker = FuseWorker()
    worker.preview(REQUEST, VIEW, quiet)
    phases = set()
    worker.run(replace(REQUEST, version=version), None, False, lambda phase, *_: phases.add(phase))
    assert phases & SLOW == repeated


def test_notes_are_part_of_the_news():
    worker = FuseWorker()
    assert "the evidence is weak" in worker.preview(REQUEST, VIEW, quiet).news
    assert "the evidence is weak" in worker.run(REQUEST, None, False, quiet).news


@pytest.mark.parametrize(("factors", "averaged"), [([], 1), ([2], 4), ([2, 4, 8], 16)])
def test_a_pyramid_level_has_less_noise_and_a_subsample_has_not(factors, averaged):
    stacks = []
    for plane in np.random.default_rng(0).random((2, 128, 128)):
        stack = Stack(plane)
        levels = [stack.level(plane[::n, ::n], {"Y": n, "X": n}) for n in factors]
        stacks.append(replace(stack, levels=tuple(levels)))
    plan = make_plan(stacks, Settings(kinds=["light", "stain"]))
    scene, _, step = zoom_out(plan.scene, {}, 32 * 32)
    surveyed = np.array(plan.survey.tones[1].noise)
    assert step == 4
    assert surveyed.any()
    np.testing.assert_allclose(coarse_plan(plan, scene).survey.tones[1].noise, surveyed / averaged)


def test_the_way_out_is_in_the_widget_s_terms():
    assert "Channel axis" in describe_error(TooFewSourcesError("There is one source."))
