"""The manifest, the reader, the writer and the samples."""

import re
import subprocess
import sys
from importlib.metadata import requires
from importlib.resources import files
from pathlib import Path

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import tifffile
from conftest import specimen
from napari.components import ViewerModel
from npe2 import PluginManifest
from scipy.spatial.transform import Rotation

from napari_scfnet import Stack, read, write
from napari_scfnet.formats.registry import READERS, WRITERS
from napari_scfnet.widgets.layers.conversion import KEY, stack_of

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.usefixtures("plugin")


def test_the_manifest_is_valid_and_installed():
    assert (files("napari_scfnet_assets") / "napari.yaml").read_bytes() == (
        ROOT / "napari.yaml"
    ).read_bytes()
    command = [Path(sys.executable).with_name("npe2"), "validate", "--imports", "napari-scfnet"]
    assert "valid!" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("key", "images"), [("cells", 3), ("spheroid", 2), ("phantom", 2)])
def test_samples_open_with_their_masks(key, images):
    kinds = [type(layer).__name__ for layer in ViewerModel().open_sample("napari-scfnet", key)]
    assert kinds.count("Image") == images
    assert "Labels" in kinds


def test_the_samples_are_small():
    assert sum(path.stat().st_size for path in (ROOT / "sample_data").iterdir()) < 3e6


@pytest.mark.parametrize("name", ["a.ome.zarr", "a.ome.tif"])
def test_the_reader_gives_one_calibrated_layer_per_channel(tmp_path, name):
    values = np.random.default_rng(0).integers(0, 99, (2, 3, 40, 1100), np.uint8)
    geometry = {
        "scale": {"Z": 2, "Y": 0.5, "X": 0.5},
        "units": dict.fromkeys("ZYX", "um"),
        "origin": {"X": 7},
    }
    write(
        Stack(values, "CZYX", channels=["<b>", "µ"], colors=[None, (1, 0, 1)], **geometry),
        tmp_path / name,
    )
    layers = ViewerModel().open(tmp_path / name, plugin="napari-scfnet")
    assert [(layer.name, layer.colormap.name) for layer in layers] == [
        ("<b>", "gray"),
        ("µ", "magenta"),
    ]
    assert (list(layers[1].scale), list(layers[1].translate)) == ([2, 0.5, 0.5], [0, 0, 7])
    assert (str(layers[1].units[0]), len(layers[1].data)) == ("micrometer", 3)
    np.testing.assert_array_equal(layers[1].data[0], values[1])


@pytest.mark.parametrize("degrees", [0, 20, 90])
@pytest.mark.parametrize("name", ["b.ome.zarr", "b.ome.tif", "b.nii.gz"])
def test_a_layer_is_saved_where_its_file_lay(tmp_path, name, degrees, recwarn):
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    stack = Stack(
        np.ones((5, 6, 7), "u1"),
        scale={"Z": 3, "Y": 2, "X": 1},
        units=dict.fromkeys("ZYX", "mm"),
        origin={"Z": 9},
        orientation=turn,
    )
    write(stack, tmp_path / "a.nii")
    (layer,) = ViewerModel().open(tmp_path / "a.nii", plugin="napari-scfnet")
    layer.save(str(tmp_path / name), plugin="napari-scfnet")
    np.testing.assert_allclose(read(tmp_path / name).affine(), stack.affine(), atol=1e-5)


def test_a_moved_layer_is_saved_as_it_lies_but_never_over_its_file(tmp_path, well):
    layer = ViewerModel().open(well, plugin="napari-scfnet")[0]
    layer.translate = (3, 4)
    assert stack_of(layer).origin == {"Y": 3, "X": 4}
    assert KEY in layer.metadata
    with pytest.raises(OSError, match="input"):
        layer.save(str(well), plugin="napari-scfnet")


def test_the_manifest_lists_every_format_and_leaves_napari_its_own():
    manifest = PluginManifest.from_file(ROOT / "napari.yaml").contributions
    patterns, endings = (
        manifest.readers[0].filename_patterns,
        manifest.writers[0].filename_extensions,
    )
    assert {f"*{suffix}" for r in READERS.values() for suffix in r.suffixes} <= set(patterns)
    ours = {suffix for writer in WRITERS.values() for suffix in writer.suffixes}
    assert set(endings) == ours - {".tif", ".tiff", ".png"}


def test_only_the_extra_brings_a_qt_binding():
    base = [line for line in requires("napari-scfnet") if "extra ==" not in line]
    assert base
    assert not [line for line in base if re.match(r"(?i)napari|pyqt\d|pyside", line)]


def test_a_moved_layer_may_replace_another_file(tmp_path, well):
    layer = ViewerModel().open(well, plugin="napari-scfnet")[0]
    layer.translate = (3, 4)
    for _ in range(2):
        layer.save(str(tmp_path / "moved.ome.tif"), plugin="napari-scfnet")
    assert read(tmp_path / "moved.ome.tif").origin == {"Y": 3, "X": 4}


def test_a_lazy_layer_of_unknown_origin_is_not_saved_over_what_it_may_read(well):
    before = well.read_bytes()
    plane = dask.delayed(tifffile.imread)(well, key=0)
    layer = ViewerModel().add_image(da.from_delayed(plane, read(well).shape[1:], "u2"))
    with pytest.raises(OSError, match="might be a source"):
        layer.save(str(well), plugin="napari-scfnet")
    assert well.read_bytes() == before


def test_the_fuse_widget_opens_beside_a_chunked_h5py_layer(make_napari_viewer, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        viewer = make_napari_viewer()
        for name, values in zip(("phase", "gfp"), specimen(), strict=True):
            layer = viewer.add_image(file.create_dataset(name, data=values, chunks=(32, 32)))
            np.testing.assert_array_equal(stack_of(layer).load(), values)
        _, widget = viewer.window.add_plugin_dock_widget("napari-scfnet", "Fuse")
        widget.release()
        viewer.layers.clear()


@pytest.mark.parametrize("name", ["slide.svs", "slide.qptiff"])
def test_slides_are_claimed(tmp_path, name):
    tifffile.imwrite(tmp_path / name, specimen()[0], tile=(64, 64))
    (layer,) = ViewerModel().open(tmp_path / name, plugin="napari-scfnet")
    np.testing.assert_array_equal(layer.data, specimen()[0])
