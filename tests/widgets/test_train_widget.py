"""The Train widget, in a real viewer."""

import json

import numpy as np
import pytest
from conftest import save_ome, specimen
from qtpy.QtWidgets import QFileDialog, QInputDialog
from viewing import PATIENCE, dock, lacking_tooltips

from napari_scfnet import fuse, load_model
from napari_scfnet.network import library
from napari_scfnet.network.catalog import own_models
from napari_scfnet.network.model import Model
from napari_scfnet.training import run
from napari_scfnet.widgets.train import worker as train_worker


@pytest.fixture
def viewer(make_napari_viewer, monkeypatch, plugin):
    monkeypatch.setattr(run, "VALIDATION_BATCHES", 1)
    viewer = make_napari_viewer(show=True)
    for name, source in zip(("Phase", "GFP"), specimen(), strict=True):
        viewer.add_image(source, name=name)
    yield viewer
    for widget in viewer.window.dock_widgets.values():
        widget.release()


@pytest.fixture
def runs(monkeypatch):
    """Runs last 40 steps, whatever the clock says; this lists their keywords."""
    calls, train = [], train_worker.train

    def counted(examples, **keywords):
        calls.append(keywords | {"examples": examples})
        return train(examples, **keywords | {"minutes": None, "steps": keywords["seed"] or 40})

    monkeypatch.setattr(train_worker, "train", counted)
    return calls


def opened(viewer, steps=0):
    widget = dock(viewer, "Train")
    widget.form["start"].value, widget.form["seed"].value = "scratch", steps
    return widget


def finish(qtbot, widget):
    qtbot.waitUntil(lambda: widget.train_button.enabled, timeout=2 * PATIENCE)
    return widget.status.line.value


def under_way(qtbot, widget):
    widget.train_button.native.click()
    qtbot.waitUntil(
        lambda: len(widget.plot.curves[1].getData()[0] if widget.after.layer else ()) > 2,
        timeout=PATIENCE,
    )


def test_train_stop_resume_and_fuse_with_the_new_model(viewer, qtbot, runs):
    fusing, widget = dock(viewer, "Fuse"), opened(viewer)
    widget.form["name"].value, widget.form["notes"].value = "lab & co", "<b>60×</b>"
    assert not widget.resume_button.enabled
    under_way(qtbot, widget)
    early = widget.after.layer.data
    widget.stop_button.native.click()
    assert "Stopped" in finish(qtbot, widget)
    assert list(own_models()) == ["lab & co (stopped)"]

    widget.resume_button.native.click()
    assert "Faint spots kept" in finish(qtbot, widget)
    assert not np.array_equal(widget.after.layer.data, early)
    assert "Before training" in viewer.layers
    assert load_model("lab & co").about["steps"] == 40
    assert load_model("lab & co").about["notes"] == "<b>60×</b>"
    assert not widget.resume_button.enabled

    fusing.form["model"].value = "lab & co"
    fusing.run()
    qtbot.waitUntil(lambda: fusing.run_button.enabled, timeout=PATIENCE)
    expected = fuse(specimen(), model="lab & co", color=True)
    np.testing.assert_allclose(viewer.layers[-1].data, expected, atol=1)


def test_a_run_closed_midway_resumes_in_a_new_widget(viewer, qtbot, runs):
    widget = opened(viewer)
    widget.form["noise"].value, widget.source_list.rows[1].weight.value = 0.5, 1.5
    widget.source_list.rows[0].kind.value = "anatomy"
    under_way(qtbot, widget)
    viewer.window.remove_dock_widget(widget.native)
    widget._runner._executor.shutdown()
    assert not own_models()
    again = dock(viewer, "Train")
    again.confirm, again.form["data"].value, again.form.folder.value = (
        lambda _: True,
        "Folder",
        "missing",
    )
    again.train()  # a new run that never starts must not cost the old one
    assert "missing" in finish(qtbot, again)
    again.resume_button.native.click()
    assert "My model" in finish(qtbot, again)
    assert (runs[1]["noise"], runs[1]["weights"], runs[1]["start"]) == (0.5, [1, 1.5], "scratch")
    assert runs[0]["kinds"] == runs[1]["kinds"] == ["anatomy", None]


def test_the_form_that_0_2_0_left_beside_a_checkpoint_is_restored(viewer):
    stored = {
        "controls": {
            "minutes": 0.5,
            "start": "scratch",
            "noise": 0.5,
            "contrast": 1.2,
            "learning_rate": 0.002,
            "seed": 7,
            "beta": "other",
            "target": "mean",
            "reconstruction": 0.4,
            "align": None,
            "device": "cpu",
            "data": "Rectangle",
            "folder_base": "0",
            "name": "lab",
            "notes": "60×",
        },
        "folder": "",
        "sources": {
            "base": 0,
            "weights": [1.0, 1.5],
            "ranges": [None, [50.0, 700.0]],
            "invert": [1],
            "channels": ["Phase", "GFP"],
        },
        "strokes": ["marks", "Phase"],
    }
    widget = dock(viewer, "Train")
    with pytest.raises(ValueError, match="used the layer marks"):
        widget.form.restore(stored)
    viewer.add_labels(np.zeros((150, 170), np.uint8), name="marks")
    widget.form.restore(stored)
    restored = json.loads(json.dumps(widget.form.values()))
    for section in ("controls", "sources"):
        assert {key: restored[section][key] for key in stored[section]} == stored[section]
    assert restored["strokes"] == stored["strokes"]


def test_a_rectangle_with_strokes(viewer, qtbot, runs):
    widget, labels = opened(viewer, steps=3), np.zeros((150, 170), np.uint8)
    labels[specimen()[1] > 600] = 2
    strokes = viewer.add_labels(labels[::2, ::2], scale=(2, 2))
    viewer.add_shapes([[[10, 20], [120, 150]]])
    widget.form["data"].value, widget.form.painting.strokes.value = "Rectangle", strokes
    strokes.name = "renamed"
    widget.train()
    assert "My model" in finish(qtbot, widget)
    assert runs[0]["region"] == {"Y": slice(10, 121), "X": slice(20, 151)}
    assert runs[0]["painting"].source == 1


def test_a_folder(viewer, qtbot, runs, tmp_path):
    for seed in range(2):
        save_ome(tmp_path / f"{seed}.ome.tif", specimen(seed=seed))
    widget = opened(viewer, steps=3)
    widget.form["data"].value = "Folder"
    widget.train()
    assert "Choose the folder" in widget.status.line.value
    widget.form.folder.value = tmp_path
    widget.train()
    finish(qtbot, widget)
    assert load_model("My model").about["data"]["images"] == 2
    assert runs[0]["base"] is None


@pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")
def test_a_model_that_did_not_improve_is_not_stored(viewer, qtbot, runs):
    widget = opened(viewer, steps=3)
    widget.form["start"].value = "general"
    widget.form["learning_rate"].set_choice("2", 2)
    widget.form["learning_rate"].value = 2
    widget.train()
    assert "did not improve" in finish(qtbot, widget)
    assert not own_models()


def test_the_library_s_buttons(viewer, qtbot, tmp_path, monkeypatch):
    library.add(Model(load_model("general").network, "", {"notes": "my notes"}), "first")
    widget, path = opened(viewer), tmp_path / "shared.safetensors"
    qtbot.waitUntil(lambda: "my notes" in widget.library.about.value, timeout=PATIENCE)
    for dialog, name, answer in (
        (QFileDialog, "getSaveFileName", str(path)),
        (QFileDialog, "getOpenFileName", str(path)),
        (QInputDialog, "getText", "second"),
    ):
        monkeypatch.setattr(dialog, name, lambda *_, answer=answer, **__: (answer, True))
    widget.confirm = lambda question: True
    bring, export, rename, delete = (button.native.click for button in widget.library[-1])
    for click, names in (
        (export, ["first"]),
        (rename, ["second"]),
        (delete, []),
        (bring, ["shared"]),
    ):
        click()
        assert list(widget.library.models.choices) == list(own_models()) == names
    path.write_bytes(b"no model")
    bring()
    assert "shared.safetensors is not a usable" in widget.status.line.value


def test_it_fits_a_laptop_and_explains_itself(viewer):
    widget = opened(viewer)
    for size in (widget.native.minimumSizeHint(), widget.native.sizeHint()):
        assert size.width() <= 420
        assert size.height() <= 700 - widget.plot.height()
    assert lacking_tooltips(widget) == []
