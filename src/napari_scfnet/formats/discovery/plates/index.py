"""What every plate's index comes to, and the images that it describes."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

from napari_scfnet.formats.discovery.groups import ChannelFacts, Group

SAME_STEP = 0.1  # the share by which a stage's steps may differ


@dataclass(frozen=True)
class Plane:
    """One file of a plate. A projection has no `z`."""

    path: Path
    image: str
    channel: str
    time: int
    z: int | None
    height: float | None = None  # µm
    seconds: float | None = None


@dataclass
class PlateIndex:
    folder: Path
    planes: list[Plane]
    channels: dict[str, ChannelFacts]
    steps: dict[str, float] = field(default_factory=dict)  # where the planes do not tell
    notes: list[str] = field(default_factory=list)

    def image_of(self, planes: list[Plane]) -> Group:
        """A projection is used only for a channel that has nothing else."""
        with_planes = {plane.channel for plane in planes if plane.z is not None}
        used = [p for p in planes if p.z is not None or p.channel not in with_planes]
        places = [_place(plane) for plane in used]
        axes = [axis for axis in "TCZ" if len({place[axis] for place in places}) > 1]
        image = Group("".join(axes), steps=dict(self.steps))
        for plane, place in zip(used, places, strict=True):
            image.add(tuple(place[axis] for axis in axes), plane.path)
        facts = self._named_apart({plane.channel for plane in used})
        image.facts = facts if "C" in axes else {"": facts[used[0].channel]}
        _measure_depth(image, used)
        _measure_time(image, used)
        return image

    def _named_apart(self, labels: set[str]) -> dict[str, ChannelFacts]:
        facts = {label: self.channels.get(label, ChannelFacts()) for label in sorted(labels)}
        uses = Counter(channel.name for channel in facts.values())
        for label, channel in facts.items():
            if not channel.name or uses[channel.name] > 1:
                facts[label] = replace(channel, name=f"{channel.name} {label}".strip())
        return facts


def well_name(row: int, column: int) -> str:
    """Both count from 1, and row 27 is AA."""
    rounds, letter = divmod(row - 1, 26)
    return f"{'A' * rounds}{chr(ord('A') + letter)}{column:02}"


def elements(path: Path, *names: str) -> Iterator[ElementTree.Element]:
    """Those of these names, in any namespace. Each is emptied after its turn, to save memory."""
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if local_name(element.tag) in names:
                yield element
                element.clear()


def local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _place(plane: Plane) -> dict[str, str]:
    return {
        "T": f"t{plane.time}",
        "C": plane.channel,
        "Z": "" if plane.z is None else f"z{plane.z}",
    }


def _measure_depth(image: Group, planes: list[Plane]) -> None:
    heights: dict[object, dict[int, float]] = defaultdict(dict)
    for plane in planes:
        if plane.z is not None and plane.height is not None:
            heights[plane.channel, plane.time][plane.z] = plane.height
    steps = _steps(heights.values())
    if not steps:
        return
    step = statistics.median(steps)
    if all(abs(other - step) <= SAME_STEP * abs(step) for other in steps):
        image.steps["Z"] = round(abs(step), 6)
    elif len({tuple(round(s, 2) for s in _steps([own])) for own in heights.values()} - {()}) > 1:
        image.flaw = image.flaw or "its channels or time points were taken at other Z steps"
    else:
        image.notes += ("Its planes are unevenly spaced, so Z has no spacing.",)


def _measure_time(image: Group, planes: list[Plane]) -> None:
    times: dict[object, dict[int, float]] = defaultdict(dict)
    for plane in planes:
        if plane.seconds is not None:
            times[plane.channel, plane.z][plane.time] = plane.seconds
    if steps := _steps(times.values()):
        image.steps["T"] = round(statistics.median(steps), 3)


def _steps(series: Iterable[dict[int, float]]) -> list[float]:
    """From each number to the next, within each series."""
    return [
        (values[after] - values[before]) / (after - before)
        for values in series
        for before, after in pairwise(sorted(values))
    ]
