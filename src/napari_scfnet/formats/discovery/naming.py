"""What the names of a folder's files say about their places in one or several images.

Names are cut into words. Among names of one form, each column of words that varies is the channel,
Z, T, or part of what tells one image from another.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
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
        forms[tuple(_are([word], PLANES["Z"]) for word in words)][path] = words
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
    roles = {a: i for a, kind in PLANES.items() for i in varying if _are(columns[i], kind)}
    rest = [index for index in varying if index not in roles.values()]
    if (channel := _channel_column(columns, rest)) is not None:
        roles["C"] = channel
        place = next((index for index in rest if _are(columns[index], SITES)), None)
        # What varies only with the channel, as DAPI does in w1DAPI, belongs to the channel.
        follows = [i for i in rest if i != place and _settles(columns[channel], columns[i])]
        rest = [index for index in rest if index != channel and index not in follows]
    free = [axis for axis in "ZT" if axis not in roles]
    assumed = ""
    if not apart and len(rest) <= len(free) and all(_is_counter(columns[index]) for index in rest):
        assumed = "".join(free[: len(rest)])
        roles, rest = roles | dict(zip(assumed, reversed(rest), strict=True)), []
    axes = "".join(axis for axis in "TCZ" if axis in roles)
    groups: dict[str, Group] = defaultdict(lambda: Group(axes, assumed=assumed))
    for path, words in names.items():
        name = "_".join(w for index, w in enumerate(words) if index in rest or index not in varying)
        files, labels = groups[name].files, tuple(words[roles[axis]] for axis in axes)
        if labels in files:
            raise ValueError(
                f"{files[labels].name} and {path.name} claim the same place. Move one of them"
            )
        files[labels] = path
    return list(groups.items())


def _channel_column(columns: list[list[str]], candidates: list[int]) -> int | None:
    """The last column of the surest kind; else the only one whose words differ in their letters."""
    for kind in CHANNELS:
        share = 0.5 if kind == DYES else 1  # not every dye is known
        named = [i for i in candidates if _are(columns[i], kind, share)]
        if kind == DYES:  # a counter may pass through 488
            named = [i for i in named if not _is_counter(columns[i]) or _are(columns[i], kind)]
        if named:
            return named[-1]
    texts = [i for i in candidates if len(_letters(columns[i])) > 1 and not _are(columns[i], SITES)]
    return texts[0] if len(texts) == 1 else None


def _are(words: list[str], kind: str, share: float = 1) -> bool:
    distinct = set(words)
    return sum(bool(re.fullmatch(kind, word, re.I)) for word in distinct) >= share * len(distinct)


def _settles(first: list[str], second: list[str]) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first))


def _letters(words: list[str]) -> set[str]:
    return {re.sub(r"\d", "", word) for word in words}


def _is_counter(words: list[str]) -> bool:
    return len(_letters(words)) == 1 and not _are(words, SITES)
