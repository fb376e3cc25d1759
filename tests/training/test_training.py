import numpy as np
import pytest
import torch
from conftest import specimen
from hypothesis import given
from hypothesis import strategies as st

from napari_scfnet import Notice, Painting, Settings, Stack, fuse, load_model, train
from napari_scfnet.network.model import Model
from napari_scfnet.network.scfnet import Config, SCFNet
from napari_scfnet.training import modality, optimiser, pace
from napari_scfnet.training.examples import Pool, has_signal, hold_out, part_of
from napari_scfnet.training.report import verdict

EXAMPLES = [specimen()]


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(pace, "VALIDATIONS", 3)
    monkeypatch.setattr(modality, "VALIDATION_BATCHES", 1)


def test_training_from_scratch_lowers_the_loss_and_moves_alpha():
    model = train(EXAMPLES, start="scratch", steps=20)
    assert model.about["loss"]["after"] < 0.8 * model.about["loss"]["before"]
    assert model.about["alpha"] != 1.1 + 0.15
    assert set(model.about["scores"]) == {"before", "after"}
    assert fuse(EXAMPLES[0], model=model).std() > 1000


def test_stopping_and_resuming_gives_the_weights_of_an_unbroken_run(tmp_path):
    options = {"start": "scratch", "steps": 9, "seed": 3}
    unbroken, asked, checkpoint = (
        train(EXAMPLES, **options),
        iter(range(99)),
        tmp_path / "run.safetensors",
    )
    stopped = train(EXAMPLES, checkpoint=checkpoint, stop=lambda: next(asked) == 5, **options)
    assert (stopped.about["ending"], stopped.about["steps"]) == ("stopped", 5)
    with pytest.raises(ValueError, match="start and seed"):
        train(EXAMPLES, checkpoint=checkpoint, **options | {"seed": 4})
    with pytest.raises(ValueError, match="other data"):
        train([specimen(seed=1)], checkpoint=checkpoint, **options)
    assert train(EXAMPLES, checkpoint=checkpoint, **options).hash == unbroken.hash != stopped.hash
    assert not checkpoint.exists()
    assert train(EXAMPLES, **options | {"seed": 4}).hash != unbroken.hash


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a usable checkpoint"):
        train(EXAMPLES, steps=1, checkpoint=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_model_that_did_not_improve_is_not_kept():
    with pytest.warns(Notice, match="did not improve"):
        model = train(EXAMPLES, steps=3, learning_rate=2)
    assert model.hash == load_model("general").hash


def test_a_diverging_loss_stops_with_the_last_good_checkpoint(tmp_path, monkeypatch):
    step, options = (
        optimiser.Optimiser.step,
        {"start": "scratch", "steps": 9, "checkpoint": tmp_path / "run"},
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            optimiser.Optimiser,
            "step",
            lambda self, loss, share: step(self, loss * (torch.nan if share > 0.5 else 1), share),
        )
        with pytest.warns(Notice, match="diverged at step 5"):
            assert train(EXAMPLES, **options).about["improved"]
    assert train(EXAMPLES, **options).hash == train(EXAMPLES, start="scratch", steps=9).hash


@pytest.mark.parametrize(
    "options",
    [
        {"beta": "other"},
        {"beta": "learned"},
        {"target": "mean"},
        {"target": "separate"},
        {"weights": [1, 0.5]},
        {"noise": 0},
        {"kinds": ["anatomy", "anatomy"]},
    ],
)
def test_each_option_changes_what_is_learned(options):
    usual = {"start": "scratch", "steps": 3}
    assert train(EXAMPLES, **usual | options).hash != train(EXAMPLES, **usual).hash


@pytest.mark.parametrize("module", ["fpe", "snf", "saf"])
def test_each_module_changes_what_the_other_weights_learn(module):
    """Both runs start from the same weights, so only the module can part them."""
    torch.manual_seed(0)
    complete = SCFNet(Config())
    reduced = SCFNet(Config(**{module: False}))
    reduced.load_state_dict(complete.state_dict(), strict=False)
    with_it, without_it = (
        train(
            EXAMPLES, start=Model(network, "new"), steps=3, learning_rate=0.02
        ).network.state_dict()
        for network in (complete, reduced)
    )
    assert set(without_it) < set(with_it)
    assert not all(torch.allclose(with_it[name], without_it[name]) for name in without_it)


def test_training_takes_what_fusion_takes():
    base, *others = specimen((3, 80, 80), count=6)
    binned = Stack(others[0][0, ::2, ::2], scale={"Y": 2, "X": 2})
    assert train([[Stack(base), binned, *others]], start="scratch", steps=3).about["improved"]


@given(st.integers(1, 12), st.integers(1, 900), st.integers(64, 900))
def test_validation_shares_no_pixel_with_training(depth, height, width):
    blank = np.broadcast_to(0.0, (depth, height, width))
    uses = np.zeros((2, 1, *blank.shape), bool)
    for used, (part,) in zip(
        uses, hold_out([part_of([Stack(blank)] * 2, Settings())]), strict=True
    ):
        for crop in part.crops:
            used[crop] = True
    assert uses.any((1, 2, 3, 4)).all()
    assert not uses.all(0).any()


def test_patches_are_drawn_where_there_is_signal():
    base, other = specimen((384, 4 * 384))
    other[:, 384:] = 100
    pool, rng = Pool([part_of([base, other], Settings())]), np.random.default_rng(0)
    assert np.mean([has_signal(pool.draw(rng).planes) for _ in range(100)]) > 0.55


@given(st.floats(1, 30), st.integers(1, 9))
def test_a_run_ends_soon_after_it_has_stopped_improving(minutes, seed):
    """The loss falls for 20 seconds, and only wavers from then on."""
    rng = np.random.default_rng(seed)
    history = pace.History(validation=[[0, 1]])
    run = pace.Pace(history, minutes + 2, None)
    while (share := run.share_done) < 1:
        history.seconds += 0.25
        if run.is_review_due(share):
            loss = max(1 - history.seconds / 40, 0.5) + rng.uniform(0, 0.002)
            history.validation.append([0, loss])
            run.note_review()
    assert 20 < history.settled < history.seconds < 80


def test_a_run_that_still_improves_takes_all_its_time():
    history = pace.History(validation=[[0, 1]])
    run = pace.Pace(history, 2, None)
    while (share := run.share_done) < 1:
        history.seconds += 0.25
        if run.is_review_due(share):
            history.validation.append([0, 1 / (1 + history.seconds / 60)])
            run.note_review()
    assert (history.settled, history.seconds) == (None, 120)


def test_the_verdict_says_when_nothing_shows_and_never_speaks_of_the_loss():
    about = train(EXAMPLES, start="scratch", steps=6).about
    assert "error" not in verdict(about)
    assert verdict(about | {"changed": 0.001}).startswith("The picture did not visibly change.")
    assert "visibly" not in verdict(about | {"changed": 0.2})


def test_examples_meet_by_their_channels_names():
    phase, gfp = specimen()
    named = [Stack(phase, channels=["one"]), Stack(gfp, channels=["two"])]
    options = {"start": "scratch", "steps": 3, "base": "one"}
    assert train([named, named[::-1]], **options).hash == train([named, named], **options).hash


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": specimen()}, "list of examples"),
        ({"examples": []}, "list of examples"),
        ({"examples": [specimen(), specimen(count=3)]}, "number of sources"),
        ({"examples": [specimen((20, 20))]}, "at least 64"),
        ({"minutes": -1}, "above 0"),
        ({"beta": "x"}, "learned"),
        ({"noise": -1}, "0 or more"),
        ({"painting": Painting(1, np.zeros((150, 170)))}, "Nothing is painted"),
        ({"goal": "sharp"}, "noise, objects, remove"),
        ({"goal": "objects"}, "needs masks"),
        ({"goal": "remove"}, "needs a painting"),
        ({"goal": "noise", "masks": [None]}, "takes no masks"),
        ({"goal": "noise", "contrast": 2}, "no use for contrast"),
        ({"goal": "noise", "noise": 0}, "nothing to learn"),
        ({"goal": "noise", "kinds": ["anatomy"] * 2}, "Only stains"),
        ({"masks": np.ones((150, 170))}, "a mask or None for each"),
        ({"masks": [np.ones((170, 150))]}, "shape"),
        ({"masks": [np.zeros((150, 170))]}, "no labels"),
        ({"masks": [np.pad([[1]], [(9, 140), (9, 160)])]}, "Too little"),
        ({"examples": [specimen((3, 80, 80))], "masks": [Stack(np.ones((80, 80)))]}, "planes"),
    ],
)
def test_wrong_input_is_refused_in_words(options, message):
    with pytest.raises(ValueError, match=message):
        train(**{"examples": EXAMPLES, "steps": 1} | options)
