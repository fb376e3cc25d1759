"""What metadata and names say about some rows. No pixel is read."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion.dyes import stated_base, stated_kinds
from napari_scfnet.fusion.sources import split
from napari_scfnet.widgets.sources.row import Row


class Guesses(NamedTuple):
    base: Row | None
    kinds: dict[Row, Kind | None]


def guess(rows: Sequence[Row]) -> Guesses:
    try:
        stacks = split([row.stack() for row in rows])
    except ValueError:  # the preview says what is wrong with such a layer
        stacks = []
    if not rows or len(stacks) != len(rows):
        return Guesses(next(iter(rows), None), {})
    kinds = dict(zip(rows, stated_kinds(stacks), strict=True))
    return Guesses(rows[stated_base(stacks)], kinds)
