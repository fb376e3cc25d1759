"""What a layer keeps of its Stack, and which addresses napari's reader claims."""

import numpy as np
import pytest
from napari.layers import Image

from napari_scfnet import Stack
from napari_scfnet.widgets.layers.conversion import layer_data, stack_of
from napari_scfnet.widgets.layers.io import get_reader


@pytest.mark.parametrize("shift", [0, 5])
def test_a_layer_keeps_its_kind_its_wavelength_and_its_patient(shift):
    about = {"kinds": ["light", "stain"], "wavelengths": [None, 520], "patient": "token"}
    data, keywords, _ = layer_data(Stack(np.ones((2, 8, 8)), "CYX", **about))[1]
    layer = Image(data, **keywords)
    layer.translate = (shift, 0)
    stack = stack_of(layer)
    assert (stack.kinds, stack.wavelengths, stack.patient) == (["stain"], [520], "token")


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
