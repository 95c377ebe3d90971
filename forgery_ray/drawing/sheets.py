"""Pictures side by side, with captions."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from forgery_ray import storage

MARGIN, CAPTION = 8, 40


def write_sheet(uri: str, rows: Sequence[Sequence[tuple[Image.Image, str]]], cell: tuple[int, int]) -> None:
    across, down = cell[0] + MARGIN, cell[1] + CAPTION + MARGIN
    sheet = Image.new("RGB", (max(map(len, rows)) * across + MARGIN, len(rows) * down + MARGIN), "white")
    font = ImageFont.load_default(14)
    for y, row in enumerate(rows):
        for x, (image, caption) in enumerate(row):
            tile = Image.new("RGB", (cell[0], cell[1] + CAPTION), "white")
            ImageDraw.Draw(tile).text((0, 2), caption, "black", font)
            tile.paste(
                ImageOps.contain(image, cell)
                if min(image.size) * 50 > max(image.size)
                else image.resize(cell),
                (0, CAPTION),
            )
            sheet.paste(tile, (MARGIN + x * across, MARGIN + y * down))
    content = io.BytesIO()
    sheet.save(content, "PNG", compress_level=3)
    storage.write_bytes(uri, content.getvalue())
