"""The Train widget, in a real viewer."""

import json

import numpy as np
import pytest
from conftest import save_ome, specimen
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QScrollArea
from viewing import PATIENCE, dock, lacking_tooltips, lies_on

from napari_scfnet import Stack, find_objects, fuse, load_model, train
from napari_scfnet.network import library
from napari_scfnet.network.catalog import own_models
from napari_scfnet.network.model import Model
from napari_scfnet.training import modality
from napari_scfnet.training.report import verdict
from napari_scfnet.widgets.layers import labels as labels_layers
from napari_scfnet.widgets.panel import Panel
from napari_scfnet.widgets.train import worker as train_worker


@pytest.fixture
def viewer(make_napari_viewer, monkeypatch, plugin):
    monkeypatch.setattr(modality, "VALIDATION_BATCHES", 1)
    viewer = make_napari_viewer(show=True)
    for name, source in zip(("Phase", "GFP"), specimen(), strict=True):
        viewer.add_image(source, name=name)
    yield viewer
    for widget in viewer.window.dock_widgets.values():
        if isinstance(widget, Panel):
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


def answered(viewer, goal):
    widget = dock(viewer, "Train")
    widget.form.question.buttons[goal].click()
    return widget


def opened(viewer, steps=0):
    """For a new modality, from scratch, which is sure to improve."""
    widget = answered(viewer, None)
    widget.form["start"].value, widget.form["seed"].value = "scratch", steps
    return widget


def finish(qtbot, widget):
    qtbot.waitUntil(lambda: widget.train_button.enabled, timeout=2 * PATIENCE)
    return widget.status.line.value


def pictures(qtbot, widget):
    """The layers of before and after, once they are up to date."""
    qtbot.waitUntil(lambda: widget.pictures.is_settled, timeout=PATIENCE)
    return widget.pictures.before.layer.layer, widget.pictures.after.layer.layer


def find(qtbot, widget):
    qtbot.waitUntil(lambda: widget.uses.finding.visible, timeout=PATIENCE)
    widget.uses.find_button.native.click()
    return finish(qtbot, widget)


def under_way(qtbot, widget):
    widget.train_button.native.click()
    qtbot.waitUntil(
        lambda: len(widget.plot.curves[1].getData()[0] if widget.pictures.after.shown else ()) > 2,
        timeout=PATIENCE,
    )


def test_train_stop_resume_and_fuse_with_the_new_model(viewer, qtbot, runs):
    fusing, widget = dock(viewer, "Fuse"), opened(viewer)
    widget.form["name"].value, widget.form["notes"].value = "lab & co", "<b>60×</b>"
    assert not widget.resume_button.enabled
    under_way(qtbot, widget)
    early = widget.pictures.after.layer.layer.data
    widget.stop_button.native.click()
    assert "Stopped" in finish(qtbot, widget)
    assert list(own_models()) == ["lab & co (stopped)"]

    widget.resume_button.native.click()
    news = finish(qtbot, widget)
    assert verdict(load_model("lab & co").about) in news
    assert not np.array_equal(pictures(qtbot, widget)[1].data, early)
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
    assert restored["goal"] == "remove"
    assert restored["labels"] == {"remove": "marks", "keep": "marks", "source": "Phase"}
    widget.form.restore(stored | {"strokes": []})
    assert widget.form.question.goal is None


def test_less_noise_follows_the_view_and_goes_to_fuse_in_one_click(viewer, qtbot, runs):
    phase, gfp = specimen()
    noisy = gfp + np.random.default_rng(0).normal(0, 150, gfp.shape).astype(np.float32)
    viewer.layers["GFP"].data = noisy
    viewer.add_image(phase, name="Unused")
    widget = dock(viewer, "Train")
    assert not widget.uses.visible
    viewer.layers["GFP"].contrast_limits = (50, 900)
    widget.source_list.rows[2].ticked.native.click()
    widget.source_list.rows[0].kind.value = "anatomy"
    widget.train_button.native.click()
    assert "saved as My model" in finish(qtbot, widget)
    assert runs[0]["goal"] == "noise"
    assert not {"contrast", "weights", "beta"} & set(runs[0])

    viewer.scene.camera.zoom *= 4
    viewer.scene.camera.center = (0, 140, 160)
    before, after = pictures(qtbot, widget)
    top, left = map(round, after.translate)
    assert min(top, left) > 50
    chosen = {"kinds": ["anatomy", None], "ranges": [None, (50, 900)], "color": True}
    named = [Stack(phase, name="Phase"), Stack(noisy, name="GFP")]
    for layer, model in ((before, "general"), (after, "My model")):
        expected = fuse(named, model=model, **chosen).load()[top:, left:]
        np.testing.assert_allclose(layer.data, expected, atol=2)

    widget.uses.fuse_button.native.click()
    fusing = dock(viewer, "Fuse")
    qtbot.waitUntil(lambda: fusing.preview.is_settled, timeout=PATIENCE)
    assert pictures(qtbot, widget) == (None, None)
    assert fusing.form.settings().keywords() == chosen | {"model": "My model"}
    assert [layer.name for layer in viewer.layers] == ["Phase", "GFP", "Unused", "Fused preview"]


def test_objects_stand_out_and_are_found(viewer, qtbot, runs, tmp_path, monkeypatch):
    for layer in viewer.layers:
        layer.scale, layer.translate, layer.units = (0.5, 0.5), (7, -3), ("um", "um")
    widget = answered(viewer, "objects")
    widget.train()
    assert "New layer" in widget.status.line.value
    widget.form.marking.objects.new_button.native.click()
    painted = viewer.layers.selection.active
    assert painted.mode == "paint"
    assert lies_on(painted, viewer.layers["GFP"], (0, 0))
    truth = specimen()[1] > 300
    painted.data_setitem(np.nonzero(truth), 1)
    widget.train()
    assert "Dice" in finish(qtbot, widget)
    assert widget.form.values()["labels"] == {"objects": "Stand out"}

    viewer.add_shapes([[[17, 7], [67, 72]]], units=("um", "um"))
    widget.uses.scope.value = "Rectangle"
    assert "Found" in find(qtbot, widget)
    objects = viewer.layers["Objects"]
    assert lies_on(objects, viewer.layers["GFP"], (20, 20))
    assert ((objects.data > 0) == truth[20:121, 20:151]).mean() > 0.95
    table = widget.uses.table
    qtbot.waitUntil(table.isVisible)
    assert table.view.model().rowCount() == objects.data.max() == len(objects.features)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "cells"), ""))
    table.save_button.native.click()
    assert '"area (µm²)","mean Phase","mean GFP"' in (tmp_path / "cells.csv").read_text("utf-8")
    viewer.layers.remove(objects)
    assert list(viewer.window.dock_widgets.values()) == [widget]


def test_a_stored_model_finds_objects_in_the_plane_in_view(viewer, qtbot):
    model = train([specimen()], masks=[specimen()[1] > 300], steps=40)
    library.add(model, "blobs")
    library.add(load_model("general"), "plain")
    viewer.layers.clear()
    sources = specimen((7, 150, 170))
    viewer.add_image(np.stack(sources, 1), axis_labels=tuple("ZCYX"))
    viewer.dims.set_current_step(0, 5)
    widget = dock(viewer, "Train")
    assert "Found" in find(qtbot, widget)
    objects = viewer.layers["Objects"]
    expected = find_objects(sources, model=model, region={"Z": 5})
    np.testing.assert_array_equal(objects.data[0, 1], expected.labels)
    assert objects.translate[0] == 5
    widget.uses.models.value = "plain"
    qtbot.waitUntil(lambda: widget.uses.is_settled, timeout=PATIENCE)
    assert not widget.uses.finding.visible


def test_things_painted_with_the_first_label_are_removed(viewer, qtbot, runs):
    phase, gfp = specimen()
    places = [(y, x) for y in (20, 70, 125) for x in (25, 85, 145)]
    for y, x in places:
        gfp[y - 2 : y + 3, x - 2 : x + 3] = 1500
    viewer.layers["GFP"].data = gfp
    widget = answered(viewer, "remove")
    widget.form["seed"].value = 80
    widget.form.marking.unwanted.new_button.native.click()
    for place in places[::2]:
        viewer.layers["Remove"].paint(place, 1)
    widget.train()
    assert "saved as My model" in finish(qtbot, widget)
    assert runs[0]["painting"].source is None
    viewer.reset_view()
    before, after = pictures(qtbot, widget)
    clean = fuse([phase, specimen()[1]], color=True, ranges=[None, (100, 1500)]).astype(float)
    specks = tuple(np.transpose(places))
    errors = [abs(layer.data - clean)[specks].mean() for layer in (before, after)]
    assert errors[1] < errors[0] / 2


def test_a_rectangle_with_coarse_strokes_and_things_to_keep(viewer, qtbot, runs):
    widget = answered(viewer, "remove")
    widget.form["seed"].value = 3
    blobs = (specimen()[1] > 600)[::2, ::2]
    is_upper = np.arange(75)[:, None] < 40
    strokes = viewer.add_labels(7 * (blobs & is_upper), scale=(2, 2))
    kept = viewer.add_labels(2 * (blobs & ~is_upper), scale=(2, 2))
    viewer.add_shapes([[[10, 20], [120, 150]]])
    marking = widget.form.marking
    marking.kept.layers.value, marking.source.value = kept, widget.sources.rows[1]
    widget.form["data"].value = "Rectangle"
    strokes.name = "renamed"
    widget.train()
    finish(qtbot, widget)
    assert runs[0]["region"] == {"Y": slice(10, 121), "X": slice(20, 151)}
    assert runs[0]["painting"].source == 1
    np.testing.assert_array_equal(runs[0]["painting"].labels.load(), blobs * (1 + is_upper))


def test_resume_restores_the_goal_and_its_layer(viewer, qtbot, runs):
    widget = answered(viewer, "objects")
    viewer.add_labels((specimen()[1] > 300).astype(np.uint8), name="cells")
    widget.form["seed"].value = 120
    under_way(qtbot, widget)
    viewer.window.remove_dock_widget(widget.native)
    widget._runner._executor.shutdown()
    again = dock(viewer, "Train")
    again.resume_button.native.click()
    assert "saved as My model" in finish(qtbot, again)
    assert runs[1]["goal"] == again.form.question.goal == "objects"
    assert again.form.marking.objects.title == "cells"


def test_before_and_after_cover_a_new_image_and_can_be_deleted(viewer, qtbot, runs):
    widget = opened(viewer, steps=3)
    widget.train()
    finish(qtbot, widget)
    pictures(qtbot, widget)
    viewer.add_image(specimen(seed=1)[1], name="RFP")
    before, after = pictures(qtbot, widget)
    assert list(viewer.layers[-2:]) == [before, after]
    viewer.layers.selection = {before, after}
    viewer.layers.remove_selected()
    viewer.scene.camera.zoom *= 2
    assert pictures(qtbot, widget) == (None, None)
    assert [layer.name for layer in viewer.layers] == ["Phase", "GFP", "RFP"]


def test_a_stroke_on_one_channel_of_a_layer_counts_for_all(viewer):
    viewer.layers.clear()
    viewer.add_image(np.stack(specimen((7, 150, 170)), 1), axis_labels=tuple("ZCYX"))
    widget = answered(viewer, "objects")
    widget.form.marking.objects.new_button.native.click()
    viewer.layers["Stand out"].paint((4, 1, 30, 40), 1)
    masks = widget.form.request().masks
    assert masks.sizes == {"Z": 7, "Y": 150, "X": 170}
    assert list(np.flatnonzero(masks.load()[:, 30, 40])) == [4]


def test_on_a_large_image_a_new_layer_covers_the_view(viewer, monkeypatch):
    monkeypatch.setattr(labels_layers, "PAINTED_SIDE", 100)
    monkeypatch.setattr(labels_layers, "PIXELS_IN_ONE_PIECE", 100)
    widget = answered(viewer, "objects")
    viewer.scene.camera.zoom *= 8
    viewer.scene.camera.center = (0, 140, 160)
    widget.form.marking.objects.new_button.native.click()
    viewer.layers["Stand out"].paint((90, 90), 1)
    assert lies_on(viewer.layers["Stand out"], viewer.layers["GFP"], (50, 70))
    masks = widget.form.request().masks
    assert (masks.origin["Y"], masks.origin["X"], masks.load()[90, 90]) == (50, 70, 1)


def test_a_folder(viewer, qtbot, runs, tmp_path):
    for seed in range(2):
        save_ome(tmp_path / f"{seed}.ome.tif", specimen(seed=seed))
    viewer.layers.clear()
    widget = opened(viewer, steps=3)
    widget.form["data"].value = "Folder"
    widget.train()
    assert "Choose the folder" in widget.status.line.value
    widget.form.folder.value = tmp_path
    widget.train()
    finish(qtbot, widget)
    assert load_model("My model").about["data"]["images"] == 2
    assert runs[0]["base"] is None
    assert pictures(qtbot, widget)[1].data.shape == (150, 170, 3)
    widget.form.question.choose("objects")
    assert widget.form["data"].choices == ("Open layers", "Rectangle")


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


@pytest.mark.parametrize("goal", ["noise", "objects", "remove", None])
def test_it_fits_a_laptop_and_explains_itself(viewer, qtbot, goal):
    viewer.add_image(specimen()[1], name="DAPI")
    library.add(load_model("general"), "mine")
    widget = answered(viewer, goal)
    qtbot.waitUntil(lambda: widget.uses.is_settled, timeout=PATIENCE)
    widget.uses.finding.visible = True
    widget.status.show_text("A verdict\nof four\nwhole\nlines.")
    widget.native.setWindowFlag(Qt.WindowType.Window)
    widget.native.resize(420, 700)
    widget.native.show()
    qtbot.wait(50)
    assert (widget.native.width(), widget.native.height()) == (420, 700)
    assert widget.native.findChild(QScrollArea).verticalScrollBar().maximum() == 0
    assert lacking_tooltips(widget) == []
