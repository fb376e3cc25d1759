"""The samples under File > Open Sample."""

from dataclasses import replace

from napari_scfnet.cli.demo import sample
from napari_scfnet.widgets.layers.conversion import LayerData, layer_data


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
        hidden = {"name": f"True {keywords['name']}", "visible": False}
        layers.append((data.compute(), place | hidden, "labels"))
    return layers
