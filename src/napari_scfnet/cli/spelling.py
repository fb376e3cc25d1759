"""Settings spelt as the options that give them."""

import csv
import io
from typing import Any

from napari_scfnet.fusion.settings import Settings


def arguments(settings: Settings, region: dict[str, int | slice]) -> list[str]:
    """The options that `take_settings` turns into these settings, and that of a region."""
    keywords = settings.keywords()
    if not settings.color:  # a grey result uses no colours, and the options would contradict
        keywords.pop("colors", None)
    words = [_option(name, value) for name, value in keywords.items()]
    if region:
        words.append(_option("region", [_part(axis, part) for axis, part in region.items()]))
    return words


def _option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if not isinstance(value, list | tuple):
        return f"--{name}={value}"
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(map(_item, value))
    return f"--{name}={line.getvalue()}"


def _item(value: Any) -> str:
    if value is None:
        return "auto"
    if isinstance(value, tuple):
        low, high = value
        return f"{low}:{high}"
    return str(value)


def _part(axis: str, part: int | slice) -> str:
    return f"{axis}={part.start}:{part.stop}" if isinstance(part, slice) else f"{axis}={part}"
