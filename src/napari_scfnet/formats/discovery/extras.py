"""The files beside a folder's images that are none: thumbnails, labels, shading and overlays."""

import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.discovery.words import GUID

THUMBNAIL = re.compile(r"[ _-]?thumb(nail)?s?", re.I)
SMALL_COPY = re.compile(r"thumb|preview|overview|montage|(?<![a-z])(macro|label)(?![a-z])", re.I)
LABELS = re.compile(r"(?<![a-z])(masks?|labels?|seg|segmentation|segmented)(?![a-z])", re.I)
SHADING = re.compile(
    r"(?i:shading|flat[ _-]?field|dark[ _-]?(frame|current)|(?<![a-z])illum(?![a-z]))"
    r"|^SC_BP\d|^DC_.*CAM\d"
)
OVERLAY = re.compile(r"(?<![a-z])(overlay|merged?|composite)(?=\.)", re.I)
MOST_NAMED = 10  # files in one note
FLAT_SHARE = 0.6  # of a label image's pixels equal their neighbour


def extras_among(paths: Sequence[Path], sample: Callable[[Path], np.ndarray]) -> dict[Path, str]:
    """What each such file is. A name only raises the suspicion; `sample` gives some pixels.

    It raises for a file of several channels.
    """
    suspects = (SMALL_COPY, LABELS, SHADING, OVERLAY)
    plain = [path for path in paths if not any(word.search(path.name) for word in suspects)]
    if len(plain) in (0, len(paths)):
        return {}
    stems = {GUID.sub("", stem(path)) for path in plain}
    usual_size = statistics.median(path.stat().st_size for path in plain)
    shadings = {path for path in paths if SHADING.search(path.name)}
    # Images that were corrected for shading are often named so, and there are many of them.
    shadings = {path for path in shadings if "corrected" not in path.name.lower()}
    if len(shadings) > len(plain):
        shadings = set()
    found = {}
    for path in sorted(set(paths).difference(plain)):
        original = THUMBNAIL.sub("", GUID.sub("", stem(path)))
        is_small = path.is_file() and path.stat().st_size < usual_size / 2
        if original in stems:
            found[path] = "thumbnails"
        elif path in shadings:
            found[path] = "shading images"
        elif LABELS.search(path.name) and _holds_labels(path, sample):
            found[path] = "label images"
        elif OVERLAY.search(path.name) and _is_overlay(path, paths, sample):
            found[path] = "overlays of the channels beside them"
        elif SMALL_COPY.search(path.name) and is_small:
            found[path] = "thumbnails"
    return found


def looks_like_labels(path: Path, sample: Callable[[Path], np.ndarray]) -> bool:
    """Whatever its name: whether it holds objects of one value each on a ground of zeros."""
    if not _holds_labels(path, sample):
        return False
    values = sample(path)
    return bool(values.any() and not values.all())


def is_named_as_extra(name: str) -> bool:
    return any(word.search(name) for word in (SMALL_COPY, LABELS, SHADING))


def left_out(reasons: dict[Path, str]) -> list[str]:
    """One note for the files of each reason."""
    by_reason = defaultdict(list)
    for path, reason in reasons.items():
        by_reason[reason].append(path.name)
    return [f"Left out as {reason}: {listed(names)}." for reason, names in by_reason.items()]


def listed(names: Iterable[str], most: int = MOST_NAMED) -> str:
    names = list(names)
    text = ", ".join(names[:most])
    return f"{text} and {len(names) - most} more" if len(names) > most else text


def _is_overlay(path: Path, paths: Sequence[Path], sample: Callable[[Path], np.ndarray]) -> bool:
    """A single picture that is named like several other files, but for its last word."""
    start = OVERLAY.split(path.name)[0]
    alike = (other for other in paths if other != path and other.name.startswith(start))
    if len(list(itertools.islice(alike, 2))) < 2:
        return False
    try:
        sample(path)
    except (ValueError, OSError):
        return False
    return True


def _holds_labels(path: Path, sample: Callable[[Path], np.ndarray]) -> bool:
    """Objects of one value each, which a camera's noise never gives."""
    try:
        values = sample(path).ravel()
    except (ValueError, OSError):
        return False
    is_object = values[1:] != 0
    is_flat = values[1:] == values[:-1]
    return bool((is_flat & is_object).sum() >= FLAT_SHARE * is_object.sum())
