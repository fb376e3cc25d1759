"""What a layer keeps of its Stack, and which addresses napari's reader claims."""

import subprocess
import sys

import numpy as np
import pytest
from napari.layers import Image

from napari_scfnet import Stack
from napari_scfnet.widgets.layers.conversion import layer_data, stack_of
from napari_scfnet.widgets.layers.io import get_reader
from napari_scfnet.widgets.sources.chosen_colors import chosen_color


@pytest.mark.parametrize("shift", [0, 5])
def test_a_layer_keeps_its_kind_its_wavelength_and_its_patient(shift):
    about = {"kinds": ["light", "stain"], "wavelengths": [None, 520], "patient": "token"}
    data, keywords, _ = layer_data(Stack(np.ones((2, 8, 8)), "CYX", **about))[1]
    layer = Image(data, **keywords)
    layer.translate = (shift, 0)
    stack = stack_of(layer)
    assert (stack.kinds, stack.wavelengths, stack.patient) == (["stain"], [520], "token")


@pytest.mark.parametrize(
    ("names", "colormaps"),
    [
        (["DAPI", "Brightfield", "GFP"], ["#0040ff", "gray", "green"]),
        (["CT", "PET"], ["gray", "hot"]),
        (["", "", ""], ["gray", "green", "#ff00c0"]),
        ([""], ["gray"]),
    ],
)
def test_layers_get_the_colours_of_the_fusion(names, colormaps):
    layers = layer_data(Stack(np.ones((len(names), 8, 8)), "CYX", channels=names))
    assert [keywords["colormap"] for _, keywords, _ in layers] == colormaps
    for data, keywords, _ in layers:
        assert chosen_color(Image(data, **keywords)) is None


def loads_torch(code):
    check = f"import sys; {code}; print('torch' in sys.modules)"
    return "True" in subprocess.check_output([sys.executable, "-c", check], text=True)


def test_the_widgets_open_without_torch():
    assert not loads_torch("import napari_scfnet.widgets.fuse.widget")


def test_the_reader_needs_no_torch():
    assert not loads_torch("from napari_scfnet.widgets.layers.samples import cells; cells()")


@pytest.mark.parametrize(
    ("url", "is_claimed"),
    [
        ("http://127.0.0.1/a.ome.zarr", True),
        ("https://127.0.0.1/plate.zarr/A/1/0/", True),
        ("http://127.0.0.1/a.png", False),
        ("http://127.0.0.1/a.zarr.zip", False),
        ("http://127.0.0.1/a.zarr/preview.png", False),
        ("unheard-of://127.0.0.1/a.zarr", False),
    ],
)
def test_the_reader_claims_only_urls_of_zarr_stores(url, is_claimed):
    assert (get_reader(url) is not None) == is_claimed
