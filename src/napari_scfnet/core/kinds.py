"""What a source is."""

from enum import StrEnum


class Kind(StrEnum):
    LIGHT = "light"  # transmitted: brightfield, phase contrast, DIC
    STAIN = "stain"
    ANATOMY = "anatomy"  # CT, MRI, a photograph
    UPTAKE = "uptake"  # PET, SPECT

    @property
    def is_backdrop(self) -> bool:
        """Light and anatomy make the backdrop of a picture. The other kinds glow on it."""
        return self in (Kind.LIGHT, Kind.ANATOMY)
