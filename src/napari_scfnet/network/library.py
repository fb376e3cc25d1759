"""The user's model library. Nothing here replaces a model that exists."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.network.catalog import SUFFIX, all_models, checked, own_models, user_folder

if TYPE_CHECKING:
    from napari_scfnet.network.model import Model


def add(model: "Model", name: str) -> str:
    """Store a model under `name` or, if that is taken, under a numbered one, which is returned."""
    numbered = (f"{name} {number}" for number in itertools.count(2))
    name = next(free for free in itertools.chain([checked(name)], numbered) if not _is_taken(free))
    model.save(_path(name))
    return name


def import_file(path: Path) -> str:
    from napari_scfnet.network.model import load_model  # the rest needs no torch

    return add(load_model(path), path.stem)


def export(name: str, path: Path, *, overwrite: bool = False) -> None:
    write_whole(path, _own(name).read_bytes(), overwrite=overwrite)


def rename(name: str, new_name: str) -> None:
    if _is_taken(checked(new_name)) and new_name.casefold() != name.casefold():
        raise FileExistsError(f"There is a model {new_name!r} already. Choose another name.")
    _own(name).rename(_path(new_name))


def delete(name: str) -> None:
    _own(name).unlink()


def _is_taken(name: str) -> bool:
    return name.casefold() in map(str.casefold, ["scratch", *all_models()])


def _path(name: str) -> Path:
    return user_folder("models") / f"{name}{SUFFIX}"


def _own(name: str) -> Path:
    if name not in own_models():
        raise FileNotFoundError(f"Your library has no model {name!r}.")
    return _path(name)
