"""Labelled images side by side, as a PNG."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

CAPTION = 26  # pixels above each image
GAP = 6


def side_by_side(
    rows: Sequence[Sequence[tuple[str, np.ndarray]]], side: int | None = None
) -> bytes:
    """Rows of (label, image); all images are grey or RGB in 0..1, and of one size.

    With `side`, they are scaled to fit a square of that many pixels.
    """
    _, first = rows[0][0]
    height, width = first.shape[:2]
    if side:
        longest = max(height, width)
        height = max(1, height * side // longest)
        width = max(1, width * side // longest)
    step_x = max(width, 120) + GAP
    step_y = height + CAPTION + GAP
    columns = max(map(len, rows))
    sheet = Image.new("RGB", (step_x * columns + GAP, step_y * len(rows)), "#262930")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(16)
    for row, panels in enumerate(rows):
        for column, (label, values) in enumerate(panels):
            x = GAP + column * step_x
            y = row * step_y
            pen.text((x, y + 4), label, "white", font)
            image = Image.fromarray(np.rint(255 * values).astype(np.uint8))
            sheet.paste(image.resize((width, height)), (x, y + CAPTION))
    png = io.BytesIO()
    sheet.save(png, "png")
    return png.getvalue()
