"""What the names of a folder's files say about their places in one or several images.

Names are cut into words. Among names of one form, each column of words that varies is the channel,
Z, T, or part of what tells one image from another.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

DYES = (
    "dapi|hoechst|[cgry]fp|egfp|mcherry|fitc|tritc|texas ?red|cy ?[2-7]|(?:af|alexa) ?\\d{3}|dna"
    "|bf|bright ?field|phase|dic|trans|red|green|blue|ct|pet|spect|mri|flair"
    "|405|445|488|514|532|555|561|568|594|633|640|647"
)
CHANNELS = ("(?:w|ch|chan|channel)[ _-]?\\d+", DYES, "[cd]\\d+")  # the surest first
PLANES = {
    "Z": r"(?:z|zstep|slice|plane)[ _-]?\d+",
    "T": r"(?:t|tp|time|timepoint|frame|sk)[ _-]?\d+|(?:\d{4}y\d\dm)?\d+d_?\d\dh\d\dm",
}
ROLES = re.compile("|".join([CHANNELS[0], DYES, *PLANES.values()]), re.I)
SITES = "[a-p]\\d{1,2}|(?:r|s|f|fld|site|field|pos|position|xy|well)[ _-]?\\d+"
WORD = re.compile(
    rf"(?:{DYES})(?![a-z\d])|{CHANNELS[0]}|{PLANES['Z']}|{PLANES['T']}|[^\W\d_]+\d*|\d+", re.I
)
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)  # MetaXpress adds one
OPERA_PLANE = re.compile(r"(?<=^r\d\dc\d\df\d\d)p(?=\d)")


@dataclass
class Group:
    """The files of one image, each under its labels along `axes`."""

    axes: str
    files: dict[tuple[str, ...], Path] = field(default_factory=dict)
    assumed: str = ""  # the axes that bare numbers were taken for

    def by_channel(self) -> dict[str, list[Path]]:
        channels = defaultdict(list)
        for place in sorted(self.files, key=natural):
            label = place[self.axes.index("C")] if "C" in self.axes else ""
            channels[label].append(self.files[place])
        return {label: channels[label] for label in sorted(channels, key=natural)}


def stem(path: Path) -> str:
    """The name without `.tif`, `.ome.zarr`, `.nii.gz` and the like."""
    return re.sub(r"(\.companion)?(\.ome)?\.[a-z][a-z0-9]{1,5}(\.gz)?$", "", path.name, flags=re.I)


def home(path: Path) -> Path:
    """A file's folder, above those that only name a channel, a plane or a time point."""
    return next(folder for folder in path.parents if not ROLES.fullmatch(folder.name))


def natural(text: object) -> list[str | int]:
    """A sort key that puts z2 before z10."""
    parts = re.split(r"(\d+)", str(text))
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]


def group(paths: list[Path], *, apart: bool) -> list[tuple[str, Group]]:
    """Sort files into named images. A bare number is Z or T, unless they are kept `apart`."""
    forms: dict[object, dict[Path, list[str]]] = defaultdict(dict)
    common = Path(os.path.commonpath([path.parent for path in paths] or [Path()]))
    for path in sorted(paths, key=natural):
        name = OPERA_PLANE.sub("z", GUID.sub("", stem(path)))
        words = [*path.parent.relative_to(common).parts, *WORD.findall(name)]
        form = tuple(_all_match([word], PLANES["Z"]) for word in words)
        forms[form][path] = words
    commonest = sorted(forms.values(), key=len, reverse=True)
    return [image for names in commonest for image in _group_alike(names, apart)]


def group_by_pattern(paths: list[Path], pattern: str) -> list[tuple[str, Group]]:
    """In `pattern`, {image} and {channel} stand for those, and * for a plane's number.

    It may reach into the folders, as in "{channel}/{image}".
    """
    if pattern.count("{channel}") != 1 or pattern.count("{image}") > 1:
        raise ValueError(
            f"The pattern {pattern!r} needs one {{channel}}, as in '{{image}}_{{channel}}'."
        )
    fields = {r"\{image\}": "(?P<image>.+)", r"\{channel\}": "(?P<channel>.+?)", r"\*": ".*"}
    expression = re.escape(pattern)
    for written, meant in fields.items():
        expression = expression.replace(written, meant)
    groups: dict[str, Group] = defaultdict(lambda: Group("CZ"))
    for path in paths:
        folders = "".join(f"{part}/" for part in path.parts[-1 - pattern.count("/") : -1])
        matches = (re.fullmatch(expression, folders + name) for name in (stem(path), path.name))
        match = next(filter(None, matches), None)
        labels = match.groupdict() if match else {"image": stem(path), "channel": ""}
        groups[labels.get("image", "")].files[labels["channel"], str(path)] = path
    return list(groups.items())


def _group_alike(names: dict[Path, list[str]], apart: bool) -> list[tuple[str, Group]]:
    columns = [list(column) for column in zip(*names.values(), strict=True)]
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    column_of = {
        axis: index
        for axis, pattern in PLANES.items()
        for index in varying
        if _all_match(columns[index], pattern)
    }
    unexplained = [index for index in varying if index not in column_of.values()]
    channel = _channel_column(columns, unexplained)
    if channel is not None:
        column_of["C"] = channel
        site = next((index for index in unexplained if _all_match(columns[index], SITES)), None)
        # What varies only with the channel, as DAPI does in w1DAPI, belongs to the channel.
        unexplained = [
            index
            for index in unexplained
            if index != channel
            and (index == site or not _determines(columns[channel], columns[index]))
        ]

    free_axes = [axis for axis in "ZT" if axis not in column_of]
    are_counters = all(_is_counter(columns[index]) for index in unexplained)
    assumed = ""
    if not apart and are_counters and len(unexplained) <= len(free_axes):
        assumed = "".join(free_axes[: len(unexplained)])
        column_of |= dict(zip(assumed, reversed(unexplained), strict=True))
        unexplained = []

    axes = "".join(axis for axis in "TCZ" if axis in column_of)
    naming = [i for i in range(len(columns)) if i in unexplained or i not in varying]
    groups: dict[str, Group] = defaultdict(lambda: Group(axes, assumed=assumed))
    for path, words in names.items():
        name = "_".join(words[index] for index in naming)
        files = groups[name].files
        labels = tuple(words[column_of[axis]] for axis in axes)
        if labels in files:
            raise ValueError(
                f"{files[labels].name} and {path.name} claim the same place. Move one of them"
            )
        files[labels] = path
    return list(groups.items())


def _channel_column(columns: list[list[str]], candidates: list[int]) -> int | None:
    """The last column of the surest kind; else the only one whose words differ in their letters."""
    for pattern in CHANNELS:
        names_channels = _names_dyes if pattern == DYES else partial(_all_match, pattern=pattern)
        if named := [index for index in candidates if names_channels(columns[index])]:
            return named[-1]
    texts = [
        index
        for index in candidates
        if len(_letters(columns[index])) > 1 and not _all_match(columns[index], SITES)
    ]
    return texts[0] if len(texts) == 1 else None


def _names_dyes(words: list[str]) -> bool:
    """Half of them will do, as not every dye is known; but a counter may pass through 488."""
    needed = 1 if _is_counter(words) else 0.5
    return _share_matching(words, DYES) >= needed


def _all_match(words: list[str], pattern: str) -> bool:
    return _share_matching(words, pattern) == 1


def _share_matching(words: list[str], pattern: str) -> float:
    distinct = set(words)
    return sum(bool(re.fullmatch(pattern, word, re.I)) for word in distinct) / len(distinct)


def _determines(first: list[str], second: list[str]) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first))


def _letters(words: list[str]) -> set[str]:
    return {re.sub(r"\d", "", word) for word in words}


def _is_counter(words: list[str]) -> bool:
    return len(_letters(words)) == 1 and not _all_match(words, SITES)
