"""The words that files' names are cut into, and what a column of such words may stand for."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

DYES = (
    "dapi|hoechst|[cgry]fp|egfp|mcherry|fitc|tritc|texas[ _-]?red|cy ?[2-7]|dna"
    "|(?:af|alexa(?:[ _-]?fluor)?) ?\\d{3}|bf|bright[ _-]?field|phase(?:[ _-]?contrast)?|dic|trans"
    "|far[ _-]?red|red|green|blue|ct|pet|spect|mri|flair"
    "|405|445|488|514|532|555|561|568|594|633|640|647"
)
NUMBERED = "(?:w|ch|chan|channel)[ _-]?\\d+"
PLANES = {
    "Z": r"(?:z|zstep|slice|plane)[ _-]?\d+",
    "T": r"(?:t|tp|time|timepoint|frame|sk)[ _-]?\d+|(?:\d{4}y\d\dm)?\d+d_?\d\dh\d\dm",
}
ROLES = re.compile("|".join([NUMBERED, DYES, *PLANES.values()]), re.I)
SITE_WORDS = "fld|site|field|fov|pos|position|xy|well"
SITES = f"[a-p]\\d{{1,2}}|(?:[q-z]|a[a-f])\\d\\d|w\\d{{4}}|(?:r|s|f|{SITE_WORDS})[ _-]?\\d+"
WELL = r"[A-Z]\d\d|A[A-F]\d\d|[A-H]\d"
WORD = re.compile(
    rf"(?:{DYES})(?![a-z\d])|{NUMBERED}|{PLANES['Z']}|{PLANES['T']}|[^\W\d_]+\d*|\d+", re.I
)
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)  # MetaXpress adds one
OPERA_PLANE = re.compile(r"(?<=^r\d\dc\d\df\d\d)p(?=\d)")
ELAPSED = re.compile(r"(time \d+) - \d+ ?ms")  # IN Cell adds it to the time point's number

Columns = Sequence[Sequence[str]]


def words_of(name: str) -> list[str]:
    name = GUID.sub("", name)
    name = OPERA_PLANE.sub("z", name)
    name = ELAPSED.sub(r"\1", name)
    return WORD.findall(name)


def sort_of(word: str) -> str:
    """The same for all dyes, for all sites, and for words that differ in their numbers alone."""
    for pattern in (DYES, SITES):
        if all_match([word], pattern):
            return pattern
    return re.sub(r"\d", "", word)


def channel_column(columns: Columns, candidates: list[int]) -> int | None:
    """The last column of the surest kind; else the only one whose words differ in their letters."""
    for names_channels in (_numbers_channels, names_dyes, partial(_counts_channels, columns)):
        named = [index for index in candidates if names_channels(columns[index])]
        named = [index for index in named if not _is_named_site(columns, index)]
        if named:
            return named[-1]
    texts = [
        index
        for index in candidates
        if len(_letters(columns[index])) > 1 and not is_site(columns, index)
    ]
    # Words that always come together are one name.
    if texts and all(determines(columns[texts[0]], columns[index]) for index in texts):
        is_adjacent = texts[-1] - texts[0] == len(texts) - 1
        return texts[0] if is_adjacent else None
    return None


def is_site(columns: Columns, index: int) -> bool:
    return all_match(columns[index], SITES) or _is_named_site(columns, index)


def is_counter(columns: Columns, index: int) -> bool:
    return len(_letters(columns[index])) == 1 and not is_site(columns, index)


def names_dyes(words: Sequence[str]) -> bool:
    """Half of them will do, as not every dye is known; but a counter may pass through 488."""
    needed = 1 if len(_letters(words)) == 1 else 0.5
    phrases = {word for word in words if any(all_match([part], DYES) for part in word.split())}
    known = phrases | {word for word in words if all_match([word], DYES)}
    return len(known) >= needed * len(set(words))


def all_match(words: Iterable[str], pattern: str) -> bool:
    return all(re.fullmatch(pattern, word, re.I) for word in set(words))


def determines(first: Sequence[str], second: Sequence[str]) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first))


def _numbers_channels(words: Sequence[str]) -> bool:
    """W0001 is a well. Words may follow the number, as in "w2 CSU 488"."""
    return all_match(words, f"{NUMBERED}(?: .*)?") and not all_match(words, r"w\d{4}")


def _counts_channels(columns: Columns, words: Sequence[str]) -> bool:
    """c1 and d1 count channels, but C03 and D03 are wells unless another word is the well."""
    if not all_match(words, r"[cd]\d+") or len(_letters(words)) > 1:
        return False
    distinct = set(words)
    if not all(re.fullmatch(WELL, word) for word in distinct):
        return True
    first = min(int(word[1:]) for word in distinct)
    if first == 0 or (first == 1 and any(len(word) == 2 for word in distinct)):
        return True
    others = [set(column) for column in columns if column is not words]
    return any(all(re.fullmatch(WELL, word) for word in other) for other in others)


def _is_named_site(columns: Columns, index: int) -> bool:
    """As in "pos 3", in r01c02, or in the row and the column of "A - 01(fld 1"."""

    def matches(offset: int, pattern: str) -> bool:
        is_there = 0 <= index + offset < len(columns)
        return is_there and all_match(columns[index + offset], pattern)

    if matches(0, r"\d+"):
        return matches(-1, SITE_WORDS) or (matches(-1, "[a-z]") and matches(1, "fld|wv"))
    if matches(0, r"c\d+"):
        return matches(-1, r"r\d\d") and matches(0, r"c\d\d")
    is_row = matches(0, "[a-z]") and matches(1, r"\d\d?")
    return is_row and (matches(1, r"\d\d") or matches(2, "fld|wv"))


def _letters(words: Iterable[str]) -> set[str]:
    return {re.sub(r"\d", "", word) for word in set(words)}
