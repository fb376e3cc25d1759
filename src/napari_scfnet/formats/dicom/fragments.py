"""Where the compressed frames of a file lie."""

import struct
from typing import IO

from pydicom.encaps import parse_basic_offsets, parse_fragments

ITEM_HEAD = 8  # bytes of a fragment's tag and length

Table = tuple[list[int], list[int]]
"""Each frame's offset from the first, and its length."""


class Fragments:
    """Without a table, pydicom walks through all the tiles of a slide to find each one."""

    def __init__(self) -> None:
        self._table: Table | None = None
        self._is_known = False

    def table(self, file: IO[bytes], frame_count: int) -> Table | None:
        """None unless each frame is one fragment. `file` is and stays at the pixel data's start."""
        if not self._is_known:
            start = file.tell()
            self._table = _walk(file, frame_count)
            self._is_known = True
            file.seek(start)
        return self._table


def _walk(file: IO[bytes], frame_count: int) -> Table | None:
    parse_basic_offsets(file)  # type: ignore[arg-type]
    count, starts = parse_fragments(file)  # type: ignore[arg-type]
    if count != frame_count:
        return None
    lengths = []
    for start in starts:
        file.seek(start)
        _, length = struct.unpack("<2I", file.read(ITEM_HEAD))
        lengths.append(length)
    return [start - starts[0] for start in starts], lengths
