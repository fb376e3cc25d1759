"""Files grouped by a pattern that the user gives."""

import re
from collections import defaultdict
from pathlib import Path

from napari_scfnet.formats.discovery.groups import Group
from napari_scfnet.formats.discovery.naming import group, stem
from napari_scfnet.formats.discovery.words import words_of

FIELDS = {r"\{image\}": "(?P<image>.+)", r"\{channel\}": "(?P<channel>.+?)", r"\*": ".*"}


def group_by_pattern(paths: list[Path], pattern: str) -> list[tuple[str, Group]]:
    """In `pattern`, {image} and {channel} stand for those, and * for a plane's number.

    It may reach into the folders, as in "{channel}/{image}". A file that does not match is an
    image by itself.
    """
    if pattern.count("{channel}") != 1 or pattern.count("{image}") > 1:
        raise ValueError(
            f"The pattern {pattern!r} needs one {{channel}}, as in '{{image}}_{{channel}}'."
        )
    expression = re.escape(pattern)
    for written, meant in FIELDS.items():
        expression = expression.replace(written, meant)
    images: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        folders = "".join(f"{part}/" for part in path.parts[-1 - pattern.count("/") : -1])
        matches = (re.fullmatch(expression, folders + name) for name in (stem(path), path.name))
        match = next(filter(None, matches), None)
        labels = match.groupdict() if match else {"image": stem(path), "channel": ""}
        images[labels.get("image", "")][labels["channel"]].append(path)
    return [(name, _with_planes(channels)) for name, channels in images.items()]


def _with_planes(channels: dict[str, list[Path]]) -> Group:
    """What differs between the names of one channel's files is their Z and T."""
    image = Group("TCZ")
    for channel, paths in channels.items():
        parts = [found for _, found in group(paths, apart=False)]
        if len(parts) > 1 or "C" in parts[0].axes:
            image.flaw = f"{paths[0].name} and {paths[-1].name} are not planes of one image"
        for part in parts:
            image.assumed = image.assumed or part.assumed
            image.flaw = image.flaw or part.flaw
            for place, path in part.files.items():
                image.files[part.label(place, "T"), channel, part.label(place, "Z")] = path
    # A channel of one file has no labels, and yet may be what is left of several.
    for place, path in list(image.files.items()):
        if "" in place and (labels := _labels_beside(path, place, image)):
            del image.files[place]
            image.files[labels] = path
    return image


def _labels_beside(path: Path, place: tuple[str, ...], image: Group) -> tuple[str, ...]:
    """Its place, with the labels of the other channels that its own name holds."""
    words = words_of(stem(path))
    labels = list(place)
    for index, axis in enumerate(image.axes):
        known = set(image.labels(axis))
        labels[index] = place[index] or next((word for word in words[::-1] if word in known), "")
    return tuple(labels)
