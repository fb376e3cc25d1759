"""Units of length and time, under the many names that files give them."""

from typing import NamedTuple


class Unit(NamedTuple):
    name: str  # as OME-Zarr and pint spell it
    size: float  # in metres or seconds
    aliases: tuple[str, ...] = ()  # with the escapes that ImageJ writes


LENGTHS = {
    "pm": Unit("picometer", 1e-12),
    "Å": Unit("angstrom", 1e-10, ("\\u00c5",)),
    "nm": Unit("nanometer", 1e-9),
    "µm": Unit("micrometer", 1e-6, ("um", "μm", "micron", "\\u00b5m", "\\u03bcm")),
    "mm": Unit("millimeter", 1e-3),
    "cm": Unit("centimeter", 1e-2),
    "in": Unit("inch", 0.0254, ("inches",)),
    "dm": Unit("decimeter", 0.1),
    "m": Unit("meter", 1.0),
}
TIMES = {
    "ns": Unit("nanosecond", 1e-9),
    "µs": Unit("microsecond", 1e-6, ("us", "usec")),
    "ms": Unit("millisecond", 1e-3, ("msec",)),
    "s": Unit("second", 1.0, ("sec",)),
    "min": Unit("minute", 60.0),
    "h": Unit("hour", 3600.0, ("hr",)),
    "d": Unit("day", 86400.0),
}
UNITS = LENGTHS | TIMES
_SYMBOLS = {
    spelling.lower(): symbol
    for symbol, unit in UNITS.items()
    for spelling in (symbol, unit.name, unit.name.replace("meter", "metre"), *unit.aliases)
}


def symbol(spelling: object) -> str | None:
    """The unit's key in `UNITS`, or None for pixels and anything unknown."""
    text = str(spelling).strip().lower()
    return _SYMBOLS.get(text) or _SYMBOLS.get(text.removesuffix("s"))


def ratio(unit: str | None, to: str | None) -> float:
    """How many `to` make one `unit`; 1 when either is unknown."""
    return UNITS[unit].size / UNITS[to].size if unit and to else 1.0
