import json

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F  # noqa: N812
from hypothesis import given
from hypothesis import strategies as st

from napari_scfnet import load_model
from napari_scfnet.network import bands, library
from napari_scfnet.network.catalog import all_models
from napari_scfnet.network.config import GENERAL, Config
from napari_scfnet.network.fourier import FourierBlock
from napari_scfnet.network.gains import weigh_stains
from napari_scfnet.network.model import KEY, Model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.network.windows import Lattice


def test_gains_of_one_give_the_image_back():
    planes = torch.rand(2, 64, 96)
    ones, zeros = torch.ones(2, 16, 24), torch.zeros(2, 16, 24)
    torch.testing.assert_close(bands.mix(planes, torch.stack([ones, zeros, zeros])), planes)
    halved = bands.mix(planes, torch.stack([zeros, ones, zeros]))
    torch.testing.assert_close(halved, bands.blur(planes))


def test_the_filters_are_torch_s_own():
    planes = torch.rand(1, 1, 16, 24)
    larger = F.interpolate(planes, scale_factor=2, mode="bilinear")
    smaller = F.interpolate(planes, scale_factor=0.5, mode="bilinear", antialias=True)
    torch.testing.assert_close(bands.double(planes), larger)
    torch.testing.assert_close(bands.halve(planes)[..., 1:-1, 1:-1], smaller[..., 1:-1, 1:-1])


def test_the_matrix_transform_is_the_fourier_transform():
    block, features = FourierBlock(4, scale=4), torch.rand(3, 32, 32, 4)
    spectrum = torch.fft.fft2(features, dim=(1, 2), norm="ortho")[:, :8, torch.arange(-8, 8)]
    torch.testing.assert_close(
        block.transform(features), torch.stack([spectrum.real, spectrum.imag], 3)
    )


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 20), st.sampled_from([4, 8]))
def test_windows_blend_back_into_their_features(height, width, place, scale):
    features = torch.rand(2, height, width, 3)
    lattice = Lattice(features, (16 * place, 48 * place), scale)
    torch.testing.assert_close(lattice.blend(lattice.cut(features)), features)


@pytest.mark.parametrize("seed", range(3))
def test_any_weights_leave_a_stain_between_its_own_extremes(seed):
    torch.manual_seed(seed)
    network = SCFNet(GENERAL).requires_grad_(False)
    network.gains.weight[:-1] *= 300
    planes = (torch.rand(1, 2, 64, 64) > 0.9).float()
    noise = torch.full((2, 1, 2, 1, 1), 0.01)
    weights, _ = weigh_stains(network, bands.shrink(planes, 2), noise, (0, 0), 1)
    share = bands.mix(planes, weights)
    assert -1e-5 < share.min() < share.max() < 1 + 1e-5
    assert not torch.allclose(share, planes, atol=0.1)


def test_a_file_carries_its_own_configuration(tmp_path):
    model = Model(SCFNet(Config(stem=0, width=4, blocks=1, fpe=False)), "small", {"notes": "µ <b>"})
    model.save(tmp_path / "small.safetensors")
    loaded = load_model(tmp_path / "small.safetensors")
    assert (loaded.hash, loaded.network.config, loaded.about) == (
        model.hash,
        model.network.config,
        model.about,
    )
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "small.safetensors")


def with_header(**changes):
    def rewrite(content):
        header = json.loads(safetensors.safe_open(all_models()["general"], "pt").metadata()[KEY])
        return safetensors.torch.save(
            safetensors.torch.load(content), {KEY: json.dumps(header | changes)}
        )

    return rewrite


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", ""),
        (lambda content: content[:-100], ""),
        (lambda content: content[:-3] + b"abc", "damaged"),
        (lambda content: b"\x80\x04K\x01.", ""),
        (lambda content: safetensors.torch.save({"w": torch.ones(1)}), "another program"),
        (with_header(format=99), "newer"),
        (with_header(config={"width": 10**9}), "at most"),
        (with_header(config={"width": 4}), ""),
    ],
)
def test_a_damaged_or_foreign_model_is_refused_by_name(tmp_path, damage, cause):
    path = tmp_path / "odd.safetensors"
    path.write_bytes(damage(all_models()["general"].read_bytes()))
    with pytest.raises(ValueError, match=rf"odd.safetensors is not a usable SCFNet model.*{cause}"):
        load_model(path)


def test_the_library_never_replaces_a_model(tmp_path):
    general = Model(load_model("general").network, "general", {"notes": "DAPI"})
    assert [library.add(general, name) for name in ("lab", "Lab", "general")] == [
        "lab",
        "Lab 2",
        "general 2",
    ]
    assert load_model("lab").about["notes"] == "DAPI"
    with pytest.raises(FileExistsError):
        library.rename("lab", "lab 2")
    with pytest.raises(ValueError, match="cannot name"):
        library.rename("lab", "../lab")
    with pytest.raises(FileNotFoundError):
        library.delete("general")
    library.rename("lab", "µ & co")
    library.export("µ & co", tmp_path / "shared.safetensors")
    library.delete("µ & co")
    assert "µ & co" not in all_models()
    assert load_model(library.import_file(tmp_path / "shared.safetensors")).hash == general.hash
