"""Names that every file format can hold."""

import re

# XML forbids most control characters, and UTF-8 the surrogates that stand for undecodable bytes.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
SURROGATES = re.compile(r"[\ud800-\udfff]")


def printable(name: object) -> str:
    """The name with spaces for control characters within it, and without those at its ends."""
    parts = CONTROLS.split(SURROGATES.sub("\ufffd", str(name)))
    return " ".join(part for part in parts if part)
