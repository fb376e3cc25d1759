import numpy as np
import pytest
import torch
from conftest import finding_model, grey_levels, specimen

from napari_scfnet import Notice, Painting, Settings, fuse, load_model, train
from napari_scfnet.core.progress import quiet
from napari_scfnet.fusion import devices, engine
from napari_scfnet.fusion.methods import RULES, Rule
from napari_scfnet.fusion.plan import make_plan
from napari_scfnet.training import run
from napari_scfnet.training.examples import part_of
from napari_scfnet.training.goals import Wish, goal_for
from napari_scfnet.training.recipe import Recipe

CASES = [{}, {"colors": [None, "hot", None]}, {"kinds": ["anatomy"] * 3}, {"method": "pyramid"}]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("options", CASES)
def test_cuda_agrees_with_the_cpu(options):
    sources = specimen((500, 600), count=3)
    assert grey_levels(*(fuse(sources, device=d, **options) for d in ("cpu", "cuda"))).max() < 1


@pytest.mark.parametrize("options", CASES)
def test_no_path_mixes_devices(options, monkeypatch):
    """Tensors on the meta device have no values, and refuse to meet those on the CPU."""
    sources = specimen(count=3)
    sources[1] = sources[1] + np.linspace(0, 90, 170)  # a floor
    fused = engine.Fused(make_plan(sources, Settings(**options)))
    stored = []
    monkeypatch.setattr(devices, "resolve", lambda name: torch.device("meta"))
    monkeypatch.setattr(fused, "_store", lambda picture, target: stored.append(picture.device.type))
    fused[:]
    assert stored == ["meta"]


def test_a_taught_model_mixes_no_devices(monkeypatch):
    model = finding_model(3)
    fused = engine.Fused(make_plan(specimen(count=3), Settings(model=model, color=True)))
    stored = []
    monkeypatch.setattr(devices, "resolve", lambda name: torch.device("meta"))
    monkeypatch.setattr(fused, "_store", lambda picture, target: stored.append(picture.device.type))
    fused[:]
    assert stored == ["meta"]


@pytest.mark.parametrize("goal", [None, "noise", "objects", "remove"])
def test_no_goal_of_training_mixes_devices(goal):
    sources = specimen(count=3)
    labels = 2 * (sources[1] > 600)
    masks = [labels] if goal == "objects" else None
    wish = Wish(goal, Recipe(), masks, Painting(1, labels) if goal == "remove" else None)
    aim = goal_for(wish, [part_of(sources, Settings())], [], load_model("general"), 0, quiet)
    aim.device = torch.device("meta")
    aim.learned.to(aim.device)
    loss = aim.loss(aim.learner(), np.random.default_rng(0))
    loss.backward()
    assert loss.device == aim.device


def test_blocks_shrink_while_memory_is_short_and_grow_back(monkeypatch):
    sources = specimen((400, 400))
    expected = fuse(sources, method="add", device="cpu")
    sides = []

    def picky(planes):
        if planes.shape[-1] > 150:
            raise torch.OutOfMemoryError
        sides.append(planes.shape[-1])
        return planes

    monkeypatch.setitem(RULES, "add", Rule(picky))
    np.testing.assert_array_equal(fuse(sources, method="add", device="cpu"), expected)
    assert sides
    assert devices.block_side(devices.CPU) == devices.CPU_SIDE


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_running_out_of_memory_is_one_message(monkeypatch, error):
    def full(*_):
        raise error

    monkeypatch.setattr(run.Run, "step", full)
    with pytest.raises(MemoryError, match="out of memory"):
        train([specimen()], steps=1)
    monkeypatch.setattr(type(load_model("general")), "on", full)
    with pytest.raises(MemoryError, match="out of memory"):
        fuse(specimen())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch without CUDA")
def test_a_card_without_kernels_is_passed_over_and_that_is_said(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(Notice, match="CPU is used"):
        assert devices.resolve.__wrapped__("auto") == devices.CPU


def test_torch_s_default_type_and_negative_strides_do_not_matter(tmp_path):
    sources = specimen((2, 150, 170))
    expected = fuse(sources, color=True)
    load_model("general").save(tmp_path / "copy.safetensors")
    torch.set_default_dtype(torch.float64)
    try:
        flipped = [source[::-1] for source in sources]
        found = fuse(flipped, color=True, model=tmp_path / "copy.safetensors")[::-1]
    finally:
        torch.set_default_dtype(torch.float32)
    assert grey_levels(found, expected).max() < 0.1
