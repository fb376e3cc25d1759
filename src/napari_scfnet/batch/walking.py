"""The files and stores that a batch's folders stand for. Whatever is passed over is named."""

from collections.abc import Iterator
from pathlib import Path

from napari_scfnet.core.notes import note
from napari_scfnet.formats.discovery.extras import extras_among, left_out, listed
from napari_scfnet.formats.discovery.finding import (
    format_of,
    members,
    planes_in,
    sample_of,
    subfolders,
)
from napari_scfnet.formats.discovery.naming import group
from napari_scfnet.formats.discovery.words import ROLES, all_match

UNREAD_SUFFIXES = (
    *(".bmp", ".gif", ".jp2", ".webp", ".ims", ".h5", ".dv", ".mrc", ".nrrd", ".mha", ".img"),
    *(".oib", ".oif", ".oir", ".vsi", ".zvi", ".mrxs", ".c01", ".dib"),
)


def within(place: Path | str, seen: set[Path]) -> Iterator[Path | str]:
    """Those in a folder; if it has none but pictures, those in its subfolders too."""
    if isinstance(place, str) or not place.is_dir() or format_of(place):
        yield place
        return
    if place.resolve() in seen:
        return
    seen.add(place.resolve())
    inside = planes_in(place)
    used = {parent for path in inside for parent in path.parents[:3]}
    others = [folder for folder in subfolders(place) if folder not in used]
    others.sort(key=Path.is_symlink)  # a folder goes by its own name rather than by a link's
    _note_unread(place, inside)
    extras = extras_among(list(inside), sample_of)
    images = {path: kind for path, kind in inside.items() if path not in extras}
    if "dicom" in images.values():
        extras |= {path: "not DICOM" for path, kind in images.items() if kind != "dicom"}
        yield place
    elif set(images.values()) <= {"picture"}:
        below = [path for folder in others for path in within(folder, seen)]
        if below and not _have_channels(list(images)):
            extras |= dict.fromkeys(images, "pictures beside the folders of images")
            images = {}
        yield from images
        yield from below
        others = []
    else:
        yield from images
    for text in left_out(extras):
        note(text)
    skipped = [folder.name for folder in others if _holds_images(folder)]
    if skipped:
        note(
            f"{place} holds images itself, so its subfolders are left out: {listed(skipped)}. "
            "Give them as inputs to fuse them."
        )


def _have_channels(paths: list[Path]) -> bool:
    """Whether their names make images of several channels; two stray pictures alone do not."""
    groups = [found for _, found in group(paths, apart=True) if len(found.labels("C")) > 1]
    return len(groups) > 1 or any(all_match(found.labels("C"), ROLES.pattern) for found in groups)


def _holds_images(folder: Path) -> bool:
    inner = (below for below in subfolders(folder) if not below.is_symlink())
    return bool(members(folder)) or any(map(_holds_images, inner))


def _note_unread(folder: Path, inside: dict[Path, str]) -> None:
    reasons = {}
    for path in sorted(folder.iterdir()):
        if path in inside or path.name.startswith("."):
            continue
        if not path.exists():
            reasons[path] = "broken links"
        elif path.suffix.lower() in UNREAD_SUFFIXES:
            reasons[path] = "files of a format that is not read"
    for text in left_out(reasons):
        note(text)
