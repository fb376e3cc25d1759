"""The words that tell a source's kind, and when a name means them so."""

import re
from collections.abc import Collection

from napari_scfnet.core.kinds import Kind

CLEAR = {
    Kind.LIGHT: r"(?:(?:bright|dark) ?field|transmitted|phase ?contrast)[a-z]*|bf|phc|dic|dpc|esid"
    r"|t ?pmt|dicontrast|hoffman ?modulation|oblique ?illumination|polarized ?light",
    Kind.UPTAKE: r"spect|fdg",
    Kind.ANATOMY: r"mri|flair|dwi|t[12]w",
}
# These are also parts of other names: S phase, CT-B, SUV39H1, or T1 for a track or a time point.
AMBIGUOUS = {
    Kind.LIGHT: r"phase|ph ?[1-3]|ph$|pc$|td$|dia|trans(?:mit|mission)?|tl|hoffman|polarized",
    Kind.UPTAKE: r"pet|suv",
    Kind.ANATOMY: r"ct|mr|adc|^t[12](?:c|ce|gd)?$|vis(?:ible)?|infrared|thermal",
}
# These leave an ambiguous word its meaning. A number from 300 to 799 may be a dye's.
NEUTRAL = re.compile(
    r"(?:ch|channel|light|lamp|led|pmt|detector|camera|image|img|scan|copy|raw|my"
    r"|sample|well|patient|subject|sub|case)\d*|[cstwz]\d+|\d+x|(?![3-7]\d\d$)\d+"
)
# Case matters here: Ph3 is a phase ring and DIA a lamp, but pH3 is a histone and DiA a dye.
MARKERS = re.compile(
    r"(?<![A-Za-z])(?:pH\d?|(?:PH|ph)[ _-]?3|DiA|Pc"
    r"|(?i:dia\d|mr1|pet[ _-]?1|trans[ _-]golgi|(?:s|m|g[012])[ _-]phase))(?![A-Za-z\d])"
)


def mentions(name: str, kind: Kind) -> bool:
    """Whether the name has a word of this kind, whatever it means there."""
    return says(_without_markers(name), f"{CLEAR[kind]}|{AMBIGUOUS[kind]}")


def means(name: str, kind: Kind, neutral: Collection[str] = ()) -> bool:
    """Whether the name has a clear word of this kind, or an ambiguous one and little else."""
    if says(plainly(name), CLEAR[kind]):
        return True
    if MARKERS.search(name) or not mentions(name, kind):
        return False
    rest = re.sub(_whole(AMBIGUOUS[kind]), " ", plainly(name))
    words = re.findall(r"[^\W_]+", rest)
    return all(word in neutral or NEUTRAL.fullmatch(word) for word in words)


def says(plain_name: str, words: str) -> bool:
    return bool(re.search(_whole(words), plain_name))


def plainly(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


def _without_markers(name: str) -> str:
    return plainly(MARKERS.sub("marker", name))


def _whole(words: str) -> str:
    return rf"(?<![a-z])(?:{words})(?![a-z])"
