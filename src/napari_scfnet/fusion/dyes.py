"""What a source's metadata and its name say: its kind, and its dye's colour."""

import itertools
import re
from collections.abc import Sequence

from napari_scfnet.core.kind_words import CLEAR, means, mentions, plainly, says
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
    BLUE: r"dapi|hoechst|h33\d{3}|(?:e|tag|mtag)?bfp|blue",
    CYAN: r"[em]?cfp|m?turquoise|m?cerulean|m?tfp|cyan",
    GREEN: r"(?:e|sf|me)?gfp|fitc|fluorescein|m?neon(?: ?green)?|gcamp\w*|calcein|cy ?2|green",
    YELLOW: r"[es]?yfp|m?venus|m?citrine|ypet|yellow",
    ORANGE: r"tritc|cy ?3|rhodamine|tmr[em]?|td ?tomato|m?orange|ds ?red",
    MAGENTA: r"cy ?[57]|apc|draq|irfp|far ?red|magenta",
    RED: r"m?cherry|(?:m|tag)?rfp|m?scarlet|m?kate|m?ruby|t(?:e?x(?:as)?) ?red|red",
}
NUCLEAR = r"dna|nuclei|nucleus|nuclear"
# The longest wavelength of each colour, in nm. Names such as Alexa 488 go by their excitation.
EXCITED = {420: BLUE, 460: CYAN, 505: GREEN, 535: YELLOW, 575: ORANGE, 615: RED, 800: MAGENTA}
EMITTED = {470: BLUE, 495: CYAN, 530: GREEN, 555: YELLOW, 595: ORANGE, 640: RED, 900: MAGENTA}
LASERS = (
    "350|365|385|405|440|445|458|470|48[08]|51[45]|532|54[36]|55[25]|56[18]|594|63[0-9]|64[07]"
    "|680|750"
)
BRANDS = r"alexa(?:[ _-]?fluor)?(?:[ _-]?plus)?|af|atto|dylight|cf"
NUMBERED = re.compile(rf"(?:{BRANDS}) ?(\d{{3}})(?!\d)|(?:^|ex|laser|led) ?({LASERS})(?!\d)")
LASER_WORD = re.compile(rf"\b({LASERS})(?:nm)?\b")
WORD = re.compile(rf"(?:{BRANDS})[ _-]?\d{{3}}[^\s_-]*|[^\s_-]+", re.IGNORECASE)


def stated_kinds(stacks: Sequence[Stack]) -> list[Kind | None]:
    """From each file's metadata, else from the names."""
    shared = _words_of_all_files(stacks)
    return [
        next(iter(stack.kinds), None) or _kind_in(name, shared)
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


def hinted_colors(stacks: Sequence[Stack]) -> list[str | None]:
    """By a laser line in each name, else blue for nuclei. A dye's colour goes before these."""
    return [_hint_in(name) for name in _own_words(stacks)]


def _own_words(stacks: Sequence[Stack]) -> list[str]:
    """The names without a beginning that all share, as in GFP_screen_w1 and GFP_screen_w2."""
    words = [WORD.findall(stack.name) for stack in stacks]  # Alexa Fluor 680 is one word
    columns = zip(*words, strict=False) if len(words) > 1 else ()
    shared = len(list(itertools.takewhile(_are_alike, columns)))
    if all(stack.channels for stack in stacks) and shared == 1:  # as in GFP low and GFP high
        shared = 0
    return [" ".join(own[shared:]) for own in words]


def _are_alike(words: Sequence[str]) -> bool:
    return len({word.casefold() for word in words}) == 1


def _words_of_all_files(stacks: Sequence[Stack]) -> set[str]:
    """They name the specimen, as in CT_lung and PET_lung."""
    if len(stacks) < 2 or any(stack.channels for stack in stacks):
        return set()
    return set.intersection(*(set(plainly(stack.name).split()) for stack in stacks))


def _kind_in(name: str, shared: set[str]) -> Kind | None:
    named = [kind for kind in CLEAR if mentions(name, kind)]
    if _dye_in(name) or says(plainly(name), NUCLEAR):
        named.append(Kind.STAIN)
    if len(named) != 1:  # PET-CT or GFP+Phase names a whole experiment
        return None
    (kind,) = named
    return kind if kind == Kind.STAIN or means(name, kind, shared) else None


def _dye_in(name: str) -> str | None:
    plain = plainly(name)
    for color, words in DYES.items():
        if says(plain, words):
            return color
    match = NUMBERED.search(plain)
    return _color_at(float(match[1] or match[2]), EXCITED) if match else None


def _hint_in(name: str) -> str | None:
    plain = plainly(name)
    if match := LASER_WORD.search(plain):
        return _color_at(float(match[1]), EXCITED)
    return BLUE if says(plain, NUCLEAR) else None


def _color_at(wavelength: float, colors: dict[int, str]) -> str | None:
    return next((color for longest, color in colors.items() if 300 < wavelength <= longest), None)
