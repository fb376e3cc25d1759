"""napari's reader and writer."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import fsspec

from napari_scfnet.formats.discovery.finding import dicom_below, format_of, planes_in
from napari_scfnet.formats.reading import read
from napari_scfnet.formats.registry import READERS
from napari_scfnet.formats.writing import write
from napari_scfnet.widgets.layers.conversion import RESULT, LayerData, layer_data, stack_of


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    if not isinstance(path, str):
        return None
    if "://" in path:
        return read_layers if _is_zarr_url(path) else None
    place = Path(path)
    is_ours = place.exists() and (format_of(place) or _holds_images(place))
    return read_layers if is_ours else None


def _is_zarr_url(url: str) -> bool:
    """Only zarr is read by URL. This goes by the address, so that no server is waited for."""
    parts = urlsplit(url)
    names_store = re.search(r"\.zarr(/|$)", parts.path.lower())
    suffixes = tuple(suffix for reader in READERS.values() for suffix in reader.suffixes)
    if not names_store or parts.path.lower().endswith(suffixes):
        return False
    try:
        fsspec.get_filesystem_class(parts.scheme)
    except (ImportError, ValueError):
        return False
    return True


def _holds_images(place: Path) -> bool:
    return place.is_dir() and bool(planes_in(place) or dicom_below(place))


def read_layers(path: str) -> list[LayerData]:
    return layer_data(read(path), path)


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's dialog has already asked before an existing file is given here."""
    from napari.layers import Image

    try:
        layer = Image(data, **attributes)
        stack = stack_of(layer)
        if RESULT in layer.metadata and "C" in stack.axes:  # only repeated, for the channel slider
            stack = stack.select(C=0)
        write(stack, path, overwrite=True)
    except ValueError as error:  # napari would swallow it, and call this no valid writer
        raise OSError(error) from error
    return [path]
