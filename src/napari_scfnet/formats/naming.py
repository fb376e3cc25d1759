"""What the names of a folder's files say about their places in one or several images."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

LABELS = {"C": "channel|chan|ch|c|w", "T": "timepoint|time|frame|sk|tp|t", "Z": "slice|plane|z"}
FIELDS = {
    a: re.compile(rf"(?<![a-z])(?:{words})[ _-]?(\d+)", re.IGNORECASE)
    for a, words in LABELS.items()
}
GUID = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE
)  # MetaXpress adds one
WELL = re.compile(r"(?<![A-Za-z])[A-P]\d\d(?!\d)|r\d+c\d+")
SITE = re.compile(r"(?<![a-z])(?:s|f|fld|site|field|pos|position|xy|well)[ _-]?\d+", re.IGNORECASE)
SEPARATORS = " _-."


@dataclass
class Group:
    """The files of one image, each under its labels along `axes`."""

    axes: str
    files: dict[tuple[int | str, ...], Path] = field(default_factory=dict)
    assumed: bool = False


def stem(path: Path) -> str:
    """The name without `.tif`, `.ome.zarr`, `.nii.gz` and the like."""
    return re.sub(
        r"(\.companion)?(\.ome)?\.[a-z][a-z0-9]{1,5}(\.gz)?$", "", path.name, flags=re.IGNORECASE
    )


def natural(text: object) -> list[str | int]:
    """A sort key that puts z2 before z10."""
    return [
        int(part) if i % 2 else part.casefold()
        for i, part in enumerate(re.split(r"(\d+)", str(text)))
    ]


def group(paths: list[Path], *, apart: bool) -> dict[str, Group]:
    """Sort files into images, by name. A bare number is Z, unless they are kept `apart`."""
    rests = {path: GUID.sub("", stem(path)) for path in paths}
    labels: dict[str, dict[Path, int | str]] = {}
    for axis, pattern in FIELDS.items():
        found = {path: _last(pattern, rest) for path, rest in rests.items()}
        if all(found.values()) and len({match[1] for match in found.values() if match}) > 1:
            labels[axis] = {path: int(match[1]) for path, match in found.items() if match}
            rests = {path: _without(match) for path, match in found.items() if match}
    if "C" not in labels and (words := _channel_words(rests)):
        labels["C"] = {path: match[0] for path, match in words.items()}
        rests = {path: _without(match) for path, match in words.items()}
    free = next((axis for axis in "ZT" if axis not in labels), None)
    patterns = {re.sub(r"\d+", "0", rest) for rest in rests.values()}
    places = {(*WELL.findall(rest), *SITE.findall(rest)) for rest in rests.values()}
    assumed = (
        bool(free)
        and not apart
        and len(set(rests.values())) > 1
        and len(patterns) == len(places) == 1
    )
    if assumed and free:
        labels[free], rests = dict(rests), dict.fromkeys(paths, "")
    axes = "".join(axis for axis in "TCZ" if axis in labels)
    groups: dict[str, Group] = defaultdict(lambda: Group(axes, assumed=assumed))
    for path in sorted(paths, key=lambda path: natural(rests[path])):
        files, place = (
            groups[rests[path].strip(SEPARATORS)].files,
            tuple(labels[axis][path] for axis in axes),
        )
        if place in files:
            raise ValueError(
                f"{files[place].name} and {path.name} claim the same place. Move one of them"
            )
        files[place] = path
    return dict(groups)


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The last match outside a well's name: the C03 of a plate is no channel."""
    well = WELL.search(text)
    matches = [
        m for m in pattern.finditer(text) if not (well and well.start() <= m.start() < well.end())
    ]
    return matches[-1] if matches else None


def _without(match: re.Match[str]) -> str:
    return match.string[: match.start()].rstrip(SEPARATORS) + match.string[match.end() :]


def _channel_words(rests: dict[Path, str]) -> dict[Path, re.Match[str]]:
    """The word in each name, such as DAPI or Cy5, that differs in more than its numbers."""
    words = {path: list(re.finditer(r"[^ _.-]+", rest))[::-1] for path, rest in rests.items()}
    for column in zip(*words.values(), strict=False):
        kinds = {re.sub(r"\d+", "", match[0]) for match in column if not WELL.match(match[0])}
        if len(kinds) > 1:
            return dict(zip(words, column, strict=True))
    return {}
