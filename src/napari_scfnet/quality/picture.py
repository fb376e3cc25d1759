"""Labelled images side by side, as a PNG."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

CAPTION, GAP = 26, 6


def side_by_side(
    rows: Sequence[Sequence[tuple[str, np.ndarray]]], side: int | None = None
) -> bytes:
    """Rows of (label, image); all images are grey or RGB in 0..1, and of one size.

    With `side`, they are scaled to fit a square of that many pixels.
    """
    shape = rows[0][0][1].shape[:2]
    height, width = (max(1, n * side // max(shape)) if side else n for n in shape)
    step_x, step_y = max(width, 120) + GAP, height + CAPTION + GAP
    sheet = Image.new("RGB", (step_x * max(map(len, rows)) + GAP, step_y * len(rows)), "#262930")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for row, panels in enumerate(rows):
        for column, (label, image) in enumerate(panels):
            x, y = GAP + column * step_x, row * step_y
            pen.text((x, y + 4), label, "white", font)
            sheet.paste(
                Image.fromarray(np.rint(255 * image).astype(np.uint8)).resize((width, height)),
                (x, y + CAPTION),
            )
    png = io.BytesIO()
    sheet.save(png, "png")
    return png.getvalue()
