"""What the manifest offers beside the widgets: the reader, the writers and the samples."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_scfnet.demo import sample
from napari_scfnet.formats.reading import format_of, members, read
from napari_scfnet.formats.writing import write
from napari_scfnet.widgets.layers import LayerData, layer_data, stack_of


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    if not isinstance(path, str):
        return None
    is_ours = "://" in path or (
        Path(path).exists()
        and (format_of(Path(path)) or (Path(path).is_dir() and members(Path(path))))
    )
    return read_layers if is_ours else None


def read_layers(path: str) -> list[LayerData]:
    return layer_data(read(path), path)


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's dialog has already asked before an existing file is given here."""
    from napari.layers import Image

    try:
        write(stack_of(Image(data, **attributes)), path, overwrite=True)
    except ValueError as error:  # napari would swallow it, and call this no valid writer
        raise OSError(error) from error
    return [path]


def cells() -> list[LayerData]:
    return _sample("cells")


def spheroid() -> list[LayerData]:
    return _sample("spheroid")


def phantom() -> list[LayerData]:
    return _sample("phantom", "phantom-ct", "phantom-pet")


def _sample(name: str, *files: str) -> list[LayerData]:
    layers = []
    for stack in map(sample, files or [name]):
        layers += layer_data(stack, str(stack.files[0]))
    for _, keywords, _ in layers[1:]:
        keywords["blending"] = "additive"
    masks = replace(sample(f"{name}-masks"), colors=[])
    for data, keywords, _ in layer_data(masks):
        place = {key: keywords[key] for key in ("scale", "translate", "units", "axis_labels")}
        layers.append(
            (
                data.compute(),
                place | {"name": f"True {keywords['name']}", "visible": False},
                "labels",
            )
        )
    return layers
