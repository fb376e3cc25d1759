"""What a source's metadata and its name say: its kind, and its dye's colour."""

import itertools
import re
from collections.abc import Sequence

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.stack import Stack

BLUE = "#0040ff"
CYAN = "#00ffff"
GREEN = "#00ff00"
YELLOW = "#ffff00"
ORANGE = "#ff9000"
RED = "#ff0000"
MAGENTA = "#ff00ff"

DYES = {
    BLUE: r"dapi|hoechst|h33\d{3}|(?:e|tag|mtag)?bfp|dna|nuclei|nucleus|nuclear|blue",
    CYAN: r"[em]?cfp|m?turquoise|m?cerulean|m?tfp|cyan",
    GREEN: r"(?:e|sf|me)?gfp|fitc|fluorescein|m?neon(?: ?green)?|gcamp\w*|calcein|cy ?2|green",
    YELLOW: r"[es]?yfp|m?venus|m?citrine|ypet|yellow",
    ORANGE: r"tritc|cy ?3|rhodamine|tmr[em]?|td ?tomato|m?orange|ds ?red",
    MAGENTA: r"cy ?[57]|apc|draq|irfp|far ?red|magenta",
    RED: r"m?cherry|(?:m|tag)?rfp|m?scarlet|m?kate|m?ruby|t(?:e?x(?:as)?) ?red|red",
}
# The longest wavelength of each colour, in nm. Names such as Alexa 488 go by their excitation.
EXCITED = {420: BLUE, 460: CYAN, 505: GREEN, 535: YELLOW, 575: ORANGE, 615: RED, 800: MAGENTA}
EMITTED = {470: BLUE, 495: CYAN, 530: GREEN, 555: YELLOW, 595: ORANGE, 640: RED, 900: MAGENTA}
LASERS = "350|365|385|405|440|445|458|470|48[08]|51[45]|532|54[36]|55[25]|56[18]|594|63[0-9]|64[07]"
NUMBERED = re.compile(
    rf"(?:alexa(?: ?fluor)?|af|atto|dylight|cf) ?(\d{{3}})(?!\d)"
    rf"|(?:^|ex|laser|led) ?({LASERS})(?!\d)"
)
KINDS = {
    Kind.LIGHT: r"bright ?field|bf|phase|ph ?[1-3]|phc|ph$|dic|dia|dpc|pc$"
    r"|trans(?:mitted|mission)?|tl|td$|t ?pmt|esid",
    Kind.UPTAKE: r"pet|spect|suv|fdg",
    Kind.ANATOMY: r"ct|mri?|flair|dwi|adc|t[12]w|^t[12](?:c|ce|gd)?$|vis(?:ible)?|infrared|thermal",
}


def stated_kinds(stacks: Sequence[Stack]) -> list[Kind | None]:
    """From each file's metadata, else from the names."""
    return [
        next(iter(stack.kinds), None) or _kind_in(name)
        for stack, name in zip(stacks, _own_words(stacks), strict=True)
    ]


def stated_base(stacks: Sequence[Stack]) -> int:
    """The first source that is said to be transmitted light or anatomy, else simply the first."""
    kinds = stated_kinds(stacks)
    for index, kind in enumerate(kinds):
        if kind is not None and kind.is_backdrop:
            return index
    return next((index for index, kind in enumerate(kinds) if kind != Kind.UPTAKE), 0)


def dye_colors(stacks: Sequence[Stack]) -> list[str | None]:
    """By each dye's name, else by the wavelength that its file gives."""
    return [
        _dye_in(name) or _color_at(next(iter(stack.wavelengths), None) or 0, EMITTED)
        for stack, name in zip(stacks, _own_words(stacks), strict=True)
    ]


def _own_words(stacks: Sequence[Stack]) -> list[str]:
    """The names without a beginning that all share, as in GFP_screen_w1 and GFP_screen_w2."""
    words = [_plainly(stack.name).split() for stack in stacks]
    columns = zip(*words, strict=False) if len(words) > 1 else ()
    shared = len(list(itertools.takewhile(lambda column: len(set(column)) == 1, columns)))
    if all(stack.channels for stack in stacks) and shared == 1:  # as in Alexa 488 and Alexa 594
        shared = 0
    return [" ".join(own[shared:]) for own in words]


def _kind_in(name: str) -> Kind | None:
    named = [kind for kind, words in KINDS.items() if _says(name, words)]
    if _dye_in(name):
        named.append(Kind.STAIN)
    return named[0] if len(named) == 1 else None  # PET-CT or GFP+Phase names a whole experiment


def _dye_in(name: str) -> str | None:
    for color, words in DYES.items():
        if _says(name, words):
            return color
    match = NUMBERED.search(name)
    return _color_at(float(match[1] or match[2]), EXCITED) if match else None


def _color_at(wavelength: float, colors: dict[int, str]) -> str | None:
    return next((color for longest, color in colors.items() if 300 < wavelength <= longest), None)


def _says(name: str, words: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(?:{words})(?![a-z])", name))


def _plainly(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()
