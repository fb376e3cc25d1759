"""Fuse the channels of large microscopy and medical stacks into one image.

Each public name is imported on first use, so that importing the package loads neither torch nor Qt.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_scfnet.batch.run import fuse_batch as fuse_batch
    from napari_scfnet.core.errors import Notice as Notice
    from napari_scfnet.core.stack import Stack as Stack
    from napari_scfnet.formats.reading import read as read
    from napari_scfnet.formats.writing import write as write
    from napari_scfnet.fusion.advice import guess_base as guess_base
    from napari_scfnet.fusion.fusing import fuse as fuse
    from napari_scfnet.fusion.fusing import survey as survey
    from napari_scfnet.fusion.objects import find_objects as find_objects
    from napari_scfnet.fusion.settings import Settings as Settings
    from napari_scfnet.fusion.survey.survey import Survey as Survey
    from napari_scfnet.network.model import load_model as load_model
    from napari_scfnet.quality.comparison import compare as compare
    from napari_scfnet.training.examples import examples_in as examples_in
    from napari_scfnet.training.painting import Painting as Painting
    from napari_scfnet.training.trainer import train as train

_HOMES = {
    "Notice": "core.errors",
    "Painting": "training.painting",
    "Settings": "fusion.settings",
    "Stack": "core.stack",
    "Survey": "fusion.survey.survey",
    "compare": "quality.comparison",
    "examples_in": "training.examples",
    "find_objects": "fusion.objects",
    "fuse": "fusion.fusing",
    "fuse_batch": "batch.run",
    "guess_base": "fusion.advice",
    "load_model": "network.model",
    "read": "formats.reading",
    "survey": "fusion.fusing",
    "train": "training.trainer",
    "write": "formats.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
