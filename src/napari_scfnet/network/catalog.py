"""Where models live: those that ship, and the user's own. Listing them does not load torch."""

import re
from pathlib import Path

import platformdirs

SHIPPED = Path(__file__).with_name("weights")
SUFFIX = ".safetensors"


def user_folder(kind: str) -> Path:
    """The folder for the user's "models", "checkpoints" or "results"."""
    return platformdirs.user_data_path("napari-scfnet", appauthor=False) / kind


def shipped_models() -> dict[str, Path]:
    return dict(sorted(_models_in(SHIPPED).items(), key=lambda item: item[0] != "general"))


def own_models() -> dict[str, Path]:
    return _models_in(user_folder("models"))


def all_models() -> dict[str, Path]:
    shipped = shipped_models()
    return shipped | {name: path for name, path in own_models().items() if name not in shipped}


def checked(name: str) -> str:
    """The name, if every system can have a file of it."""
    if not re.fullmatch(r'(?![. ])[^<>:"/\\|?*\x00-\x1f]{1,80}(?<![. ])', name):
        raise ValueError(
            f'{name!r} cannot name a model. Use up to 80 characters, and none of <>:"/\\|?*.'
        )
    return name


def _models_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}
