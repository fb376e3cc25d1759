"""The Fuse widget, in a real viewer."""

import errno
import shlex
import threading

import dask.array as da
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from conftest import save_ome, specimen
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QApplication, QOpenGLWidget, QPushButton
from test_align import two_modalities
from viewing import PATIENCE, dock, lacking_tooltips, lies_on

from napari_scfnet import Settings, Stack, fuse, read, write
from napari_scfnet.cli import main
from napari_scfnet.core.parallel import stop_if_called_off
from napari_scfnet.formats.output import staging
from napari_scfnet.fusion import engine
from napari_scfnet.quality.comparison import MEANINGS
from napari_scfnet.quality.methods import COMPARED
from napari_scfnet.widgets.fuse import worker as fuse_worker
from napari_scfnet.widgets.fuse.repeat import as_command, as_python
from napari_scfnet.widgets.layers.canvas import canvas_widget
from napari_scfnet.widgets.layers.conversion import RECORD


class Bench:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot

    def open(self, *sources, **keywords):
        for index, source in enumerate(sources):
            self.viewer.add_image(source, name=f"s{index}", **keywords)
        self.widget = dock(self.viewer, "Fuse")
        self.qtbot.wait(50)
        self.viewer.reset_view()
        self.settle()
        return self.widget

    def open_grey(self, *sources, **keywords):
        """As a user who has switched the colour off."""
        self.open(*sources, **keywords)
        color = self.widget.form["color"]
        assert color.value
        color.native.click()
        self.settle()
        return self.widget

    def settle(self):
        self.qtbot.waitUntil(lambda: self.widget.preview.is_settled, timeout=PATIENCE)
        return self.widget.preview.layer.layer

    def finish(self):
        self.qtbot.waitUntil(lambda: self.widget.run_button.enabled, timeout=PATIENCE)
        return self.viewer.layers[-1]

    def run(self):
        self.widget.run_button.native.click()
        return self.finish()

    @property
    def status(self):
        return self.widget.status.line.value


@pytest.fixture
def bench(make_napari_viewer, qtbot, plugin):
    bench = Bench(make_napari_viewer(show=True), qtbot)
    yield bench
    bench.widget.release()


@pytest.fixture
def held(monkeypatch):
    """Once armed, tiles wait until they are let go or their job is called off."""

    class Hold:
        started, ended, go = (threading.Event() for _ in range(3))

        def arm(self):
            read_into = engine.Fused.read_into

            def waiting(fused, box, target):
                self.started.set()
                try:
                    while not self.go.wait(0.01):
                        stop_if_called_off()
                finally:
                    self.ended.set()
                return read_into(fused, box, target)

            monkeypatch.setattr(engine.Fused, "read_into", waiting)

    yield Hold()
    Hold.go.set()


def test_the_sample_is_previewed_and_fused_without_touching_a_setting(bench):
    bench.viewer.open_sample("napari-scfnet", "cells")
    widget = bench.open()
    assert [row.title for row in widget.sources.ticked] == ["Phase", "DAPI", "GFP"]
    assert "general on" in widget.preview.news.value
    preview, result = bench.settle().data, bench.run()
    expected = fuse(read(bench.viewer.layers["Phase"].metadata["napari-scfnet"].path), color=True)
    np.testing.assert_allclose(result.data, expected.load(), atol=1)
    np.testing.assert_allclose(preview, result.data, atol=1)
    assert lies_on(result, bench.viewer.layers["Phase"], (0, 0))
    assert len(widget.sources.ticked) == 3


def test_it_fits_a_laptop_and_explains_itself(bench):
    bench.viewer.add_image(specimen()[0], name="<h1>a very long name & more " * 5)
    widget = bench.open(*specimen(count=15))
    for fold in widget.native.findChildren(QPushButton):
        fold.click() if fold.isCheckable() else None
    for size in (widget.native.minimumSizeHint(), widget.native.sizeHint()):
        assert size.width() <= 420
        assert size.height() <= 700
    assert lacking_tooltips(widget) == []
    assert widget.source_list.native.minimumSizeHint().width() < widget.native.minimumWidth()
    assert widget.status.line.native.textFormat() == Qt.TextFormat.PlainText


def test_the_base_is_guessed_and_hidden_layers_are_left_out(bench):
    base, other, third = specimen(count=3)
    bench.viewer.add_image(third, visible=False)
    widget = bench.open(other, base)
    assert [row.title for row in widget.sources.ticked] == ["s0", "s1"]
    assert widget.source_list.base.current_choice == "s0"
    bench.viewer.add_image(third, name="my CT")
    assert widget.source_list.base.current_choice == "my CT"
    assert bench.run().metadata[RECORD]["settings"]["base"] == "my CT"


def test_the_preview_follows_weights_limits_view_and_sliders(bench):
    sources = specimen((3, 600, 700))
    widget = bench.open_grey(*sources)
    widget.source_list.rows[1].weight.value = 2
    bench.viewer.layers["s1"].contrast_limits = (50, 700)
    bench.viewer.dims.set_current_step(0, 2)
    bench.viewer.scene.camera.zoom, bench.viewer.scene.camera.center = 4, (0, 400, 300)
    preview = bench.settle()
    (y, x), (height, width) = preview.translate.astype(int), preview.data.shape
    assert y < 400 < y + height < 600
    expected = fuse(sources, weights=[1, 2], ranges=[None, (50, 700)])
    np.testing.assert_allclose(preview.data, expected[2, y : y + height, x : x + width], atol=1)
    bench.viewer.dims.ndisplay = 3
    assert bench.settle() is None
    assert "2-D" in widget.preview.news.value


def test_a_stale_preview_is_dropped(bench, held):
    sources = specimen()
    widget, shown = bench.open_grey(*sources), []
    bench.settle().events.data.connect(lambda event: shown.append(event.value))
    held.arm()
    widget.form["method"].value = "max"
    bench.qtbot.waitUntil(held.started.is_set)
    widget.form["method"].value = "mean"
    bench.qtbot.waitUntil(held.ended.is_set)
    held.go.set()
    bench.settle()
    np.testing.assert_array_equal(shown, [fuse(sources, method="mean")])


@pytest.mark.parametrize("coarse", ["pyramid level", "subsample"])
def test_zoomed_out_it_says_what_it_works_from(bench, coarse):
    sources = [np.kron(source, np.ones((16, 16), np.uint16)) for source in specimen()]
    pyramids = [
        [da.from_array(source[::step, ::step]) for step in (1, 2, 4, 8)] for source in sources
    ]
    widget = bench.open(*(pyramids if coarse == "pyramid level" else sources))
    widget.form["method"].value = "max"
    preview = bench.settle()
    assert f"{coarse} (1:4)" in widget.preview.news.value
    assert (list(preview.scale), list(preview.translate)) == ([4, 4], [1.5, 1.5])
    np.testing.assert_array_equal(preview.data, fuse(sources, method="max")[::4, ::4])


@pytest.mark.parametrize("axis", [0, 1, 3])
def test_a_single_layer_with_a_channel_axis(bench, axis):
    sources = specimen((20, 40, 50))
    bench.open_grey(np.stack(sources, axis))
    result = bench.run().data
    np.testing.assert_allclose(result[:, 1] if axis == 1 else result, fuse(sources), atol=1)


def test_an_rgb_layer(bench):
    picture = np.random.default_rng(0).integers(60, 200, (150, 170, 3), np.uint8)
    bench.viewer.add_image(picture, rgb=True)
    bench.open(specimen()[1])
    assert bench.run().rgb


def test_layers_line_up_by_their_transforms_and_the_result_lies_on_the_base(bench):
    ramp = np.add.outer(np.arange(80.0), 2 * np.arange(90))
    place = {
        "translate": (5, -9),
        "rotate": 30,
        "affine": [[1, 0.2, 3], [0, 1, 4], [0, 0, 1]],
        "units": "um",
    }
    base = bench.viewer.add_image(ramp, name="phase", scale=(0.5, 0.4), **place)
    widget = bench.open(ramp[::2, ::2], scale=(1, 0.8), **place)
    widget.form.apply(
        Settings(method="max", weights=[0, 1], ranges=[(0, 300)] * 2, dtype="float32")
    )
    assert lies_on(bench.settle(), base, (0, 0))
    result = bench.run()
    assert lies_on(result, base, (0, 0))
    np.testing.assert_allclose(300 * result.data[:-1, :-1], ramp[:-1, :-1], atol=0.01)


def test_a_layer_from_a_file_can_be_moved_by_hand(bench, tmp_path):
    for folder, source in zip(("gfp", "phase"), specimen()[::-1], strict=True):
        write(Stack(source), tmp_path / folder / "01.png")
        bench.viewer.open(tmp_path / folder / "01.png", plugin="napari-scfnet")
    bench.viewer.layers[0].contrast_limits = (100, 800)
    widget = bench.open()
    assert [row.title for row in widget.sources.rows] == ["gfp", "phase"]
    assert widget.form.settings() == Settings(ranges=[(100, 800), None], color=True)
    widget.form.apply(Settings(base=1, method="max", weights=[1, 0], ranges=[(0, 65535)] * 2))
    bench.viewer.layers[0].translate = (0, 5)
    np.testing.assert_array_equal(bench.run().data[:, 40:], specimen()[1][:, 35:-5])


def test_projecting_a_layer_whose_channels_lie_after_z(bench):
    sources = specimen((20, 40, 50))
    bench.open_grey(np.stack(sources, 1)).form["project"].value = True
    np.testing.assert_allclose(bench.run().data, fuse(sources, project=True), atol=1)


@pytest.mark.parametrize("names", [["a", "b", "c"], ["", "", ""]])
def test_saved_settings_find_their_layers_again(bench, tmp_path, names):
    layers = bench.viewer.open(
        save_ome(tmp_path / "a.tif", specimen(count=3), names), plugin="napari-scfnet"
    )
    bench.viewer.layers.remove(layers[0])
    widget = bench.open()
    widget.source_list.rows[1].weight.value = 2
    widget.save_settings(tmp_path / "s.json")
    widget.source_list.rows[1].weight.value = 1
    bench.viewer.layers.reverse()
    widget.load_settings(tmp_path / "s.json")
    assert [row.layer for row in widget.sources.rows if row.weight == 2] == [layers[2]]


def test_a_clear_shift_is_noticed_and_corrected(bench):
    other, base = two_modalities((200, 200))
    bench.viewer.add_image(np.roll(base, 6, 1), name="Phase")
    widget = bench.open(other)
    bench.qtbot.waitUntil(lambda: "6.0 px" in widget.preview.advice.text.value, timeout=PATIENCE)
    widget.preview.advice.correct.native.click()
    bench.settle()
    assert "moved by 6.0 px" in widget.preview.news.value
    assert not widget.preview.advice.correct.visible


def test_compare(bench):
    widget = bench.open(*specimen())
    widget.compare_button.native.click()
    bench.finish()
    table = widget.comparison.table
    assert tuple(table.horizontalHeaderItem(i).text() for i in range(len(COMPARED))) == COMPARED
    kept = list(MEANINGS).index("kept")
    by_max = table.item(kept, COMPARED.index("max"))
    assert float(table.item(kept, 0).text()) > float(by_max.text())
    assert "spots" in table.item(kept, len(COMPARED)).text()


def test_the_current_plane_and_a_rectangle(bench):
    sources = specimen((3, 150, 170))
    widget, expected = bench.open_grey(*sources, scale=(3, 2, 2)), fuse(sources)
    bench.viewer.dims.set_current_step(0, 2)
    widget.scope.value = "Current plane"
    plane = bench.run()
    np.testing.assert_allclose(plane.data, expected[2:], atol=1)
    assert lies_on(plane, bench.viewer.layers["s0"], (2, 0, 0))
    widget.scope.value = "Rectangle"
    bench.run()
    assert "draw a rectangle" in bench.status
    bench.viewer.add_shapes([[[20, 40], [100, 200]]])
    part = bench.run()
    np.testing.assert_allclose(part.data, expected[:, 10:51, 20:101], atol=1)
    assert lies_on(part, bench.viewer.layers["s0"], (0, 10, 20))


def test_a_file_opens_as_a_multiscale_layer_and_is_replaced_only_if_the_user_agrees(
    bench, tmp_path
):
    widget = bench.open(*specimen((60, 1200)))
    widget.to_file.value, widget.path.value = True, tmp_path / "a.ome.zarr"
    assert bench.run().multiscale
    widget.form["method"].value = "max"
    for answer, method in ((False, "scfnet"), (True, "max")):
        widget.confirm = lambda question, answer=answer: answer
        bench.run()
        assert read(tmp_path / "a.ome.zarr").record["settings"]["method"] == method
    assert len(bench.viewer.layers) == 3


def test_a_result_too_large_for_memory_goes_to_a_file(bench, user_folder, monkeypatch):
    monkeypatch.setattr(fuse_worker, "LAYER_BYTES", 1000)
    bench.open(*specimen())
    assert isinstance(bench.run().data, da.Array)
    assert str(user_folder) in bench.status


@pytest.mark.parametrize("plugin", ["napari-scfnet", "napari"])
def test_the_copied_command_and_python_and_the_saved_settings_repeat_the_run(
    bench, well, tmp_path, monkeypatch, plugin
):
    monkeypatch.chdir(tmp_path)
    layers = bench.viewer.open(well, plugin=plugin)
    widget = bench.open()
    layers[-1].contrast_limits, layers[-1].colormap = (90, 1500), "magma"
    widget.source_list.rows[1].weight.value = 1.5
    widget.source_list.rows[0].kind.value = "anatomy"
    widget.form["noise"].value = 0.35
    widget.form["flatten"].value = False
    expected = bench.run().data
    widget.copy(as_command)
    command = shlex.split(QApplication.clipboard().text())
    assert CliRunner().invoke(main, command[1:]).exit_code == 0
    np.testing.assert_allclose(read("fused.ome.zarr").load(), expected, atol=1)
    widget.to_file.value, widget.path.line_edit.value = True, "python.tif"
    widget.copy(as_python)
    exec(QApplication.clipboard().text(), {})
    np.testing.assert_allclose(read("python.tif").load(), expected, atol=1)

    settings = widget.form.settings()
    assert (settings.kinds, settings.noise, settings.flatten) == (["anatomy", None], 0.35, False)
    widget.save_settings("s.json")
    widget.form.apply(Settings(base=1, method="max"))
    widget.load_settings("s.json")
    assert widget.form.settings() == settings


def test_layers_in_memory_copy_as_python_but_not_as_a_command(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    widget = bench.open(*specimen())
    widget.copy(as_command)
    assert "in a file" in bench.status
    widget.copy(as_python)
    exec(QApplication.clipboard().text(), {"viewer": bench.viewer})
    expected = fuse(specimen(), color=True)
    np.testing.assert_allclose(read("fused.ome.zarr").load(), expected, atol=1)


@pytest.mark.parametrize(
    ("victim", "error", "words"),
    [
        ((engine.Fused, "read"), MemoryError(), "not enough memory"),
        (
            (engine.Fused, "read"),
            RuntimeError("DefaultCPUAllocator: can't allocate memory"),
            "not enough memory",
        ),
        ((engine.Fused, "read"), OSError("Cannot read <a.tif>"), "Cannot read <a.tif>"),
        (
            (staging.TileWriter, "__call__"),
            OSError(errno.ENOSPC, "No space left on device"),
            "No space left",
        ),
    ],
)
def test_an_error_is_shown_in_words_and_the_next_run_works(
    bench, tmp_path, monkeypatch, victim, error, words
):
    def fail(*_):
        raise error

    widget = bench.open(*specimen())
    widget.to_file.value, widget.path.value = True, tmp_path / "a.tif"
    with monkeypatch.context() as patch:
        patch.setattr(*victim, fail)
        bench.run()
    assert words in bench.status
    assert bench.run().name == "Fused"


def test_layers_that_do_not_overlap(bench):
    widget = bench.open(*specimen())
    bench.viewer.layers["s1"].translate = (0, 900)
    bench.settle()
    bench.run()
    assert "do not overlap" in bench.status
    assert "do not overlap" in widget.preview.news.value


class TestMidRun:
    @pytest.fixture
    def running(self, bench, held):
        widget = bench.open(*specimen())
        held.arm()
        widget.run_button.native.click()
        bench.qtbot.waitUntil(held.started.is_set, timeout=PATIENCE)
        return widget

    def results(self, bench):
        return [
            layer
            for layer in bench.viewer.layers
            if layer.name.startswith("Fused") and "preview" not in layer.name
        ]

    def test_cancel(self, bench, running):
        bench.qtbot.waitUntil(lambda: "Fusing" in bench.status)
        running.cancel_button.native.click()
        bench.finish()
        assert (bench.status, self.results(bench)) == ("Cancelled.", [])

    @pytest.mark.parametrize("deed", ["s1", "Fused preview", "run again"])
    def test_the_run_survives(self, bench, running, held, deed):
        running.run() if deed == "run again" else bench.viewer.layers.remove(deed)
        held.go.set()
        bench.finish()
        (result,) = self.results(bench)
        np.testing.assert_allclose(result.data, fuse(specimen(), color=True), atol=1)

    def test_closing_the_dock_ends_the_work(self, bench, running, held):
        bench.viewer.window.remove_dock_widget(running.native)
        bench.qtbot.waitUntil(held.ended.is_set)
        assert "Fused preview" not in bench.viewer.layers
        bench.viewer.add_image(specimen()[0])
        assert (len(running.sources.rows), self.results(bench)) == (2, [])

    def test_closing_the_viewer_ends_the_work(self, qtbot, held, plugin):
        import napari

        bench = Bench(napari.Viewer(), qtbot)
        widget = bench.open(*specimen())
        held.arm()
        widget.run()
        qtbot.waitUntil(held.started.is_set, timeout=PATIENCE)
        bench.viewer.close()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        qtbot.waitUntil(held.ended.is_set)


def test_rows_of_deleted_layers_are_destroyed_and_never_become_windows(bench):
    widget = bench.open(*specimen(count=3))
    natives, gone = [row.native for row in widget.source_list.rows], []
    for native in natives:
        native.destroyed.connect(lambda: gone.append(1))
    bench.viewer.layers.clear()
    assert not any(native.isVisible() for native in natives)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert len(gone) == 3
    assert bench.settle() is None


def test_a_second_file_is_not_mixed_with_the_first(bench, well, tmp_path):
    bench.viewer.open(well, plugin="napari-scfnet")
    widget = bench.open()
    bench.viewer.open(save_ome(tmp_path / "b.tif", specimen(), ["a", "b"]), plugin="napari-scfnet")
    assert [row.title for row in widget.sources.ticked] == ["a", "b"]


def test_another_image_of_a_file_is_chosen_and_copied(bench, tmp_path, recwarn):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for seed in range(2):
            tiff.write(np.stack(specimen(seed=seed)), metadata={"axes": "CYX"})
    bench.viewer.open(tmp_path / "a.ome.tif", plugin="napari-scfnet")
    widget = bench.open()
    assert "2 images" in widget.source_list.reading.notes.value
    widget.source_list.reading.image.native.activated.emit(1)
    bench.qtbot.waitUntil(lambda: widget.source_list.reading.image.value == 1)
    bench.settle()
    np.testing.assert_allclose(bench.run().data, fuse(specimen(seed=1), color=True), atol=1)
    widget.copy(as_command)
    assert "--image=1" in QApplication.clipboard().text()


def test_a_guessed_channel_axis_is_said_and_its_result_is_saved_once(bench, tmp_path):
    widget = bench.open_grey(np.stack(specimen((20, 40, 50)), 1))
    assert "Axis 1 of s0 is taken for channels" in widget.source_list.reading.notes.value
    bench.run().save(str(tmp_path / "a.ome.tif"), plugin="napari-scfnet")
    saved = read(tmp_path / "a.ome.tif")
    assert (saved.axes, saved.record["model"]["name"]) == ("ZYX", "general")
    widget.source_list.channel_axis.value = 0
    bench.viewer.layers.clear()
    assert widget.source_list.channel_axis.value == "guess"


def test_the_controls_start_at_the_defaults_and_take_any_settings(bench):
    widget = bench.open(*specimen())
    assert widget.form.settings() == Settings(color=True)
    unlisted = Settings(base=1, weights=[1, 7.5], invert=(0,), tile=768, dtype="uint8", drift=True)
    unlisted = unlisted.changed(noise=3.3, kinds=[None, "uptake"])
    widget.form.apply(unlisted)
    assert widget.form.settings() == unlisted
    first, second = widget.source_list.rows
    assert (first.invert.value, second.weight.value) == (True, 7.5)
    assert widget.source_list.base.current_choice == "s1"


def test_the_preview_follows_a_drop_down_back_to_its_first_choice(bench):
    widget = bench.open(*specimen())
    widget.form["dtype"].value = "float32"
    assert bench.settle().data.dtype == np.float32
    widget.form["dtype"].value = None
    assert bench.settle().data.dtype == np.uint16


def test_what_the_user_chose_outlasts_new_layers_and_new_names(bench):
    widget = bench.open(*specimen(count=3), colormap="green")
    widget.source_list.rows[2].ticked.native.click()
    widget.source_list.base.value = widget.sources.rows[1]
    widget.form["color"].native.click()
    bench.viewer.layers["s1"].name = "renamed"
    bench.viewer.add_image(specimen()[0], name="Phase", colormap="red")
    bench.settle()
    assert [row.title for row in widget.sources.ticked] == ["s0", "renamed", "Phase"]
    assert widget.source_list.base.current_choice == "renamed"
    assert widget.form.settings() == Settings(base=1, color=False)


def shown_kinds(widget):
    return [row.kind.native.currentText() for row in widget.source_list.rows]


def test_a_row_shows_the_kind_in_use_until_the_user_overrules_it(bench):
    sources = specimen()
    widget = bench.open(*sources)
    assert shown_kinds(widget) == ["(light)", "(stain)"]
    widget.source_list.rows[0].kind.value = "stain"
    expected = fuse(sources, kinds=["stain", None], color=True)
    np.testing.assert_allclose(bench.settle().data, expected, atol=1)
    assert shown_kinds(widget) == ["stain", "(stain)"]
    widget.source_list.rows[0].kind.value = None
    bench.settle()
    bench.viewer.add_points()  # napari refills every drop-down
    assert shown_kinds(widget) == ["(light)", "(stain)"]


def test_kinds_stay_with_their_rows_beside_a_source_without_weight(bench):
    base, first, second = specimen(count=3)
    widget = bench.open(first, base, second)
    widget.source_list.rows[0].weight.value = 0
    bench.settle()
    assert shown_kinds(widget) == ["(guess)", "(light)", "(stain)"]


@pytest.mark.parametrize(("name", "value"), [("noise", 0), ("flatten", False)])
def test_the_preview_follows_the_noise_and_the_evening_out(bench, name, value):
    base, stain = specimen()
    sources = [base, stain + np.arange(170, dtype=np.uint16)]
    widget = bench.open(*sources)
    before = bench.settle().data
    widget.form[name].value = value
    after = bench.settle().data
    assert not np.array_equal(after, before)
    np.testing.assert_allclose(after, fuse(sources, color=True, **{name: value}), atol=1)


def test_colour_is_on_while_there_is_a_stain_until_the_user_chooses(bench):
    widget = bench.open(*specimen())
    color = widget.form["color"]
    kind = widget.source_list.rows[1].kind
    assert bench.settle().rgb
    kind.value = "anatomy"
    assert not bench.settle().rgb
    color.native.click()
    kind.value = "light"
    assert bench.settle().rgb


@pytest.mark.parametrize("plugin", ["napari-scfnet", "napari"])
@pytest.mark.parametrize("names", [["", "", ""], ["mCherry", "Brightfield", "DAPI"]])
def test_a_file_gives_the_picture_of_the_command_line(bench, tmp_path, plugin, names):
    light, first, second = specimen(count=3)
    path = save_ome(tmp_path / "DAPI.ome.tif", [first, light, second], names)
    output = tmp_path / "fused.ome.tif"
    command = ["fuse", str(path), "-o", str(output), "--color"]
    assert CliRunner().invoke(main, command).exit_code == 0
    bench.viewer.open(path, plugin=plugin)
    widget = bench.open()
    assert shown_kinds(widget) == ["(stain)", "(light)", "(stain)"]
    np.testing.assert_allclose(bench.run().data, read(output).load(), atol=1)
    widget.scope.value = "Current plane"
    widget.copy(as_command)
    assert bench.status == "Copied."


@pytest.mark.parametrize("count", [2, 3])
def test_napari_s_own_colormaps_tint_nothing(bench, count):
    sources = specimen(count=count)
    layers = bench.viewer.add_image(np.stack(sources), name="GFP", channel_axis=0)
    widget = bench.open()
    np.testing.assert_allclose(bench.settle().data, fuse(sources, color=True), atol=1)
    layers[1].colormap = "red"
    assert widget.form.settings().colors[:2] == [None, "#ff0000"]


def test_napari_keeps_its_canvas_where_we_look_for_it(bench):
    bench.open()
    assert isinstance(canvas_widget(bench.viewer), QOpenGLWidget), (
        "napari has moved its private `window._qt_viewer.canvas.native`. Update "
        "widgets/layers/canvas.py, or deleting a layer may crash the viewer."
    )


def test_layers_are_removed_in_the_canvas_s_opengl_context(bench):
    bench.open(*specimen(count=3))
    canvas, current = canvas_widget(bench.viewer), []
    bench.viewer.layers.events.removed.connect(
        lambda: current.append(QOpenGLContext.currentContext()), position="first"
    )
    canvas.doneCurrent()
    bench.viewer.layers.remove("s2")
    assert current == [canvas.context()]
