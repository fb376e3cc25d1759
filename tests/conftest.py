from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import Phase, settings
from hypothesis.internal.conjecture import providers
from scipy import ndimage
from skimage.color import gray2rgb, rgb2lab

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are imported, and those differ
# with the order of the tests.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the shared test data is not here")
    return SHARED


def specimen(shape=(150, 170), seed=0, count=2):
    """A textured base, then sources of bright blobs on a dark, noisy background; all uint16."""
    rng = np.random.default_rng(seed)

    def smooth(sigma):
        field = ndimage.gaussian_filter(rng.normal(size=shape), sigma, axes=(-2, -1))
        return field / (field.std() or 1)

    others = (
        100 + 900 * (smooth(4) - 1).clip(0) + rng.normal(0, 5, shape) for _ in range(count - 1)
    )
    return [image.clip(0, 4095).astype(np.uint16) for image in (2000 + 300 * smooth(1.5), *others)]


def finding_model(count, names=()):
    """`general` with random finders, which mark about half of all pixels as objects and debris."""
    import torch

    from napari_scfnet import load_model
    from napari_scfnet.network.config import GENERAL, TaughtSource
    from napari_scfnet.network.model import Model
    from napari_scfnet.training.finding import with_finders

    kinds = ["light", *["stain"] * (count - 1)]
    sources = [
        TaughtSource(n, k, is_cleaned=True)
        for n, k in zip(names or [""] * count, kinds, strict=True)
    ]
    config = replace(GENERAL, sources=tuple(sources), finds_objects=True)
    network = with_finders(load_model("general").network, config, 0)
    random = torch.Generator().manual_seed(0)
    for finder in (network.objects, network.debris):
        for weight in (p for p in finder.parameters() if p.ndim > 1):
            torch.nn.init.kaiming_normal_(weight, generator=random)
        finder.depth.fill_(0.5)
        finder.offset -= finder(torch.rand(1, count, 64, 64, generator=random) / 3).median()
    return Model(network, "finding")


def lab(picture):
    """CIELAB of grey or RGB in 0..1."""
    return rgb2lab(picture if picture.ndim == 3 else gray2rgb(picture))


def grey_levels(first, second):
    """Absolute differences in 255ths of the full scale."""
    first, second = np.asarray(first), np.asarray(second)
    assert first.shape == second.shape
    full = 1 if first.dtype.kind == "f" else np.iinfo(first.dtype).max
    return abs(first.astype(float) - second) * 255 / full


@pytest.fixture(autouse=True)
def user_folder(tmp_path_factory, monkeypatch):
    """Keep every test out of the real library of models."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: folder)
    return folder


@pytest.fixture
def plugin():
    """napari's own fixtures switch the discovery of plugins off."""
    from npe2 import PluginManager, PluginManifest

    manager = PluginManager.instance()
    for name in ("napari-scfnet", "napari"):
        if name not in manager:
            manager.register(PluginManifest.from_distribution(name))


@pytest.fixture
def well(tmp_path):
    """A calibrated OME-TIFF of phase and GFP, written by tifffile."""
    return save_ome(tmp_path / "well.ome.tif", specimen())


def save_ome(path, planes, names=("Phase", "GFP"), **options):
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": list(names)},
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.5,
    }
    tifffile.imwrite(
        path, np.stack(planes), ome=True, photometric="minisblack", metadata=metadata, **options
    )
    return path
