"""Which plate an image belongs to: the images that a later run adds to it are treated alike."""

import re
from dataclasses import dataclass
from pathlib import Path

from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.discovery.words import SITE_WORDS, WELL

# Folders that name a part of a plate, or that instruments call the same for every plate.
PART = re.compile(rf"[A-O]\d\d?|r\d\dc\d\d|(?i:(?:{SITE_WORDS})[ _-]?[a-p]?\d+|images?)")
MANY_IMAGES = 6  # from which one file is a plate


@dataclass(frozen=True)
class Plate:
    """A folder or a store; and in it, the images whose names have one `start` before the well."""

    place: Path
    start: str = ""

    def title(self, depth: int) -> str:
        """Its name, after so many of the folders around it."""
        name = self.place.name if self.place.suffix == "" else stem(self.place)
        around = self.place.parts[1:-1]
        return "_".join([*around[max(0, len(around) - depth) :], name])


def plate_of(folder: Path, name: str) -> Plate:
    """For the image of this name in this folder."""
    store = next((place for place in (folder, *folder.parents) if place.suffix == ".zarr"), None)
    if store:
        return Plate(store)
    place = next(place for place in (folder, *folder.parents) if not PART.fullmatch(place.name))
    well = _well_in(name)
    return Plate(place, name[: well.start()] if well else "")


def is_a_plate(path: Path, images: int) -> bool:
    """Whether a file or a store of so many images is a whole plate, and not one of its wells."""
    is_large = images >= MANY_IMAGES or (images > 1 and path.is_dir())
    is_within_store = any(folder.suffix == ".zarr" for folder in path.parents)
    return is_large and not is_within_store and _well_in(path.name) is None


def _well_in(name: str) -> re.Match[str] | None:
    """P01 is more likely a plate, if another word can be the well."""
    wells = re.finditer(rf"(?<![A-Za-z\d])(?:{WELL})(?![A-Za-z\d])", name)
    return min(wells, key=lambda well: well[0].startswith("P"), default=None)
