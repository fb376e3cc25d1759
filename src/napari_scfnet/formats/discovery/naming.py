"""What the names of a folder's files say about their places in one or several images.

Names are cut into words. Among names of one form, each column of words that varies is the channel,
Z, T, or part of what tells one image from another.
"""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from napari_scfnet.formats.discovery import words as vocabulary
from napari_scfnet.formats.discovery.groups import Group, natural
from napari_scfnet.formats.discovery.words import NUMBERED, PLANES, ROLES, all_match

MOST_FORMS = 8  # the commonest, among which one image's channels are looked for
LONGEST_PHRASE = 5  # words in a channel's name

Names = dict[Path, list[str]]  # the words of each file


def stem(path: Path) -> str:
    """The name without `.tif`, `.ome.zarr`, `.nii.gz` and the like."""
    return re.sub(r"(\.companion)?(\.ome)?\.[a-z][a-z0-9]{1,5}(\.gz)?$", "", path.name, flags=re.I)


def home(path: Path) -> Path:
    """A file's folder, above those that only name a channel, a plane or a time point."""
    return next(folder for folder in path.parents if not ROLES.fullmatch(folder.name))


def group(paths: list[Path], *, apart: bool) -> list[tuple[str, Group]]:
    """Sort files into named images. A bare number is Z or T, unless they are kept `apart`."""
    forms: dict[object, Names] = defaultdict(dict)
    common = Path(os.path.commonpath([path.parent for path in paths] or [Path()]))
    for path in sorted(paths, key=natural):
        words = [*path.parent.relative_to(common).parts, *vocabulary.words_of(stem(path))]
        forms[_form(words)][path] = words
    alike = [part for names in forms.values() for part in _without_strays(names)]
    commonest = sorted(alike, key=len, reverse=True)
    united = sorted(_unite(commonest[:MOST_FORMS]), key=len, reverse=True)
    all_forms = [*united, *commonest[MOST_FORMS:]]
    return [image for names in all_forms for image in _group_alike(names, apart)]


def _form(words: list[str]) -> tuple[bool, ...]:
    return tuple(all_match([word], PLANES["Z"]) for word in words)


def _without_strays(names: Names) -> list[Names]:
    """A name that resembles no other in any of its words has their length by chance."""
    if _length(names) < 2:
        return [names]
    sort_of = cache(vocabulary.sort_of)
    uses = [Counter(map(sort_of, column)) for column in _columns(names)]
    strays = {
        path: words
        for path, words in names.items()
        if all(count[sort_of(word)] == 1 for count, word in zip(uses, words, strict=True))
    }
    kept = {path: words for path, words in names.items() if path not in strays}
    parts = [kept, *({path: words} for path, words in strays.items())]
    return [part for part in parts if part]


def _unite(forms: list[Names]) -> list[Names]:
    """Join the forms that are other channels of the same images."""
    united: list[Names] = []
    for longer in sorted(forms, key=_length):
        for index, shorter in enumerate(united):
            if joined := _joined(shorter, longer):
                united[index] = joined
                break
        else:
            united.append(longer)
    return united


def _joined(shorter: Names, longer: Names) -> Names | None:
    for first, second in _to_one_length(shorter, longer):
        if _are_other_channels(first, second):
            return first | second
    return None


def _to_one_length(shorter: Names, longer: Names) -> Iterator[tuple[Names, Names]]:
    """With a plane's number that the shorter lacks, or with several words taken as one."""
    length = _length(shorter)
    extra = _length(longer) - length
    if not 0 < extra < LONGEST_PHRASE:
        return
    columns = _columns(longer)
    planes = [index for index, column in enumerate(columns) if _axis_of(column)]
    for gaps in itertools.combinations(planes, extra):
        yield {path: _with_gaps(words, gaps) for path, words in shorter.items()}, longer
    for start in range(length):
        stop = start + extra + 1
        own = {words[start] for words in shorter.values()}
        inside = range(start, stop)
        if any(index in planes or vocabulary.is_site(columns, index) for index in inside):
            continue
        # DAPI_mask is made from DAPI, but "w2 CSU 488" is a channel beside "w1 CSU".
        is_numbered = start > 0 and all_match(columns[start - 1], NUMBERED)
        if not is_numbered and any(own.intersection(columns[index]) for index in inside):
            continue
        yield shorter, {path: _as_one(words, start, stop) for path, words in longer.items()}


def _with_gaps(words: list[str], gaps: tuple[int, ...]) -> list[str]:
    spaced = list(words)
    for index in gaps:
        spaced.insert(index, "")
    return spaced


def _as_one(words: list[str], start: int, stop: int) -> list[str]:
    return [*words[:start], " ".join(words[start:stop]), *words[stop:]]


def _are_other_channels(first: Names, second: Names) -> bool:
    """Whether the two share no channel, but share most of their images."""
    groups = [found for _, found in _group_alike(first | second, apart=True)]
    if any("C" not in found.axes or found.flaw for found in groups):
        return False
    channels: dict[bool, set[str]] = defaultdict(set)
    images = defaultdict(set)
    for number, found in enumerate(groups):
        for place, path in found.files.items():
            channels[path in first].add(found.label(place, "C"))
            images[path in first].add(number)
    shared = len(images[True] & images[False])
    if channels[True] & channels[False] or 2 * shared < min(map(len, images.values())):
        return False
    columns = zip(_columns(first), _columns(second), strict=True)
    pairs = [(set(own), set(other)) for own, other in columns]
    unlike = [own | other for own, other in pairs if own.isdisjoint(other)]
    texts = [words for words in unlike if not all_match(words, rf"\d*|{ROLES.pattern}")]
    # Of names with nothing in common, only those that are a channel's name alone belong together.
    if len(unlike) == len(pairs):
        return len(pairs) == 1 and vocabulary.names_dyes(list(channels[True]))
    return len(texts) <= 1 or (all_match(channels[True], ROLES.pattern) and shared > 1)


def _group_alike(names: Names, apart: bool) -> list[tuple[str, Group]]:
    columns = _columns(names)
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    column_of = {axis: index for index in varying if (axis := _axis_of(columns[index]))}
    unexplained = [index for index in varying if index not in column_of.values()]
    channel = vocabulary.channel_column(columns, unexplained)
    if channel is not None:
        column_of["C"] = channel
        site = next((index for index in unexplained if vocabulary.is_site(columns, index)), None)
        # What varies only with the channel, as DAPI does in w1DAPI, belongs to the channel.
        unexplained = [
            index
            for index in unexplained
            if index != channel
            and (index == site or not vocabulary.determines(columns[channel], columns[index]))
        ]

    free_axes = [axis for axis in "ZT" if axis not in column_of]
    are_counters = all(vocabulary.is_counter(columns, index) for index in unexplained)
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
        groups[name].add(tuple(words[column_of[axis]] for axis in axes), path)
    return list(groups.items())


def _axis_of(column: list[str]) -> str | None:
    """Z or T, if each word that is there numbers it."""
    words = set(column) - {""}
    return next((axis for axis, pattern in PLANES.items() if all_match(words, pattern)), None)


def _columns(names: Names) -> list[list[str]]:
    return [list(column) for column in zip(*names.values(), strict=True)]


def _length(names: Names) -> int:
    return len(next(iter(names.values())))
