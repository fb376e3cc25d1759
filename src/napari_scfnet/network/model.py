"""A trained network, and its safetensors file."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from napari_scfnet.core.atomic import check_free, write_whole
from napari_scfnet.network.catalog import all_models
from napari_scfnet.network.config import Config
from napari_scfnet.network.scfnet import SCFNet

FORMAT = 3  # the configuration of format 1 knows no kinds, and that of format 2 no finders
KEY = "napari-scfnet"
MAX_BYTES = 2**26


class Model:
    """A trained SCFNet. `about` says where it came from, in values that JSON can hold."""

    def __init__(self, network: SCFNet, name: str, about: dict[str, Any] | None = None) -> None:
        self.network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
        self.name, self.about = name, about or {}
        self._copies = {"cpu": self.network}

    def __repr__(self) -> str:
        return f"<Model {self.name!r} {self.hash[:12]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.network, self.name, self.about)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the configuration and the weights."""
        config = json.dumps(self.network.config.stated()).encode()
        return hashlib.sha256(config + safetensors.torch.save(self._weights())).hexdigest()

    def on(self, device: torch.device) -> SCFNet:
        """The network on `device`, copied there once."""
        if str(device) not in self._copies:
            self._copies[str(device)] = copy.deepcopy(self.network).to(device)
        return self._copies[str(device)]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one safetensors file that holds the weights, the configuration and `about`."""
        config = self.network.config.stated()
        header = {"format": FORMAT, "config": config, "hash": self.hash, "about": self.about}
        content = safetensors.torch.save(self._weights(), {KEY: json.dumps(header)})
        check_replaceable(Path(path), overwrite=overwrite)
        write_whole(Path(path), content, overwrite=overwrite)

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: values.contiguous() for name, values in self.network.state_dict().items()}


ModelLike = str | os.PathLike[str] | Model


def load_model(model: ModelLike) -> Model:
    """The model with this name or in this file."""
    if isinstance(model, Model):
        return model
    named = all_models()
    path = named.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no model {model}. Give a model's file, or one of: {', '.join(named)}."
        )
    status = path.stat()
    return _read(path.absolute(), status.st_mtime_ns, status.st_ino)


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    """Only a model is replaced, and only on request."""
    check_free(path, overwrite=overwrite)
    if path.exists():
        load_model(path)


@lru_cache(8)
def _read(path: Path, *version: int) -> Model:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        with safetensors.safe_open(path, "pt") as file:
            if KEY not in (file.metadata() or {}):
                raise ValueError("another program wrote it")
            header = json.loads(file.metadata()[KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format"] > FORMAT:
            raise ValueError("it needs a newer napari-scfnet")
        with torch.random.fork_rng([]):  # leave the caller's random numbers as they were
            network = SCFNet(Config.from_stated(header["config"]))
        network.load_state_dict(weights)
        model = Model(network, path.stem, header["about"])
        if model.hash != header["hash"]:
            raise ValueError("its weights are damaged")
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"{path} is not a usable SCFNet model ({cause}). Copy it again, or use another."
        ) from error
    return model
