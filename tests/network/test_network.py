import json

import pytest
import safetensors.torch
import torch
from conftest import specimen

from napari_scfnet import load_model
from napari_scfnet.network import bands, library
from napari_scfnet.network.catalog import all_models, shipped_models
from napari_scfnet.network.fourier import FourierBlock
from napari_scfnet.network.model import KEY, Model
from napari_scfnet.network.scfnet import Config, SCFNet


def test_the_bands_add_up_to_the_image():
    images = torch.rand(2, 3, 128, 128)
    torch.testing.assert_close(bands.merge(bands.split(images)[0]), images)


def test_the_matrix_transform_is_the_fourier_transform():
    block, features = FourierBlock(4, 32), torch.rand(3, 32, 32, 4)
    spectrum = torch.fft.fft2(features, dim=(1, 2), norm="ortho")[:, :8, torch.arange(-8, 8)]
    torch.testing.assert_close(
        block.transform(features), torch.stack([spectrum.real, spectrum.imag], 3)
    )


@pytest.mark.parametrize("name", shipped_models())
def test_half_precision_stays_within_a_grey_level(name):
    windows = torch.stack([torch.from_numpy(s / s.max()).float() for s in specimen((2, 128, 128))])
    network = load_model(name).network
    style = network.style(windows)
    assert 0 < 255 * (network(windows, style, half=True) - network(windows, style)).abs().max() < 1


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
