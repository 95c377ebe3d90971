"""Pillow fills in what some damaged files lack, and says nothing. Half an image must never be scored."""

import io
import re
from contextlib import suppress
from typing import Any

import simplejpeg
from PIL import Image, ImageFile

from forgery_ray.images.picture import Pixels

LOST_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)
SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
MOST_PIXELS_COPIED = 52_000_000
START_OF_SCAN, FIRST_NOTE = b"\xda", b"\xe0"


def load_whole(image: Image.Image, content: bytes) -> Image.Image | Pixels:
    is_jpeg = image.format in ("JPEG", "MPO")
    if is_jpeg and image.mode == "RGB" and image.width * image.height <= MOST_PIXELS_COPIED:
        with suppress(ValueError):  # The usual file gives no warning, and needs only this one pass.
            return simplejpeg.decode_jpeg(content, "RGB", strict=True)
    if image.format == "PNG":
        _load_png(image, content)
    image.load()
    if is_jpeg:
        _require_whole_scans(content)
    return image


def _require_whole_scans(content: bytes) -> None:
    """libjpeg warns where the data runs out."""
    try:
        simplejpeg.decode_jpeg(_bare(content), "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as warning:
        if LOST_DATA.search(str(warning)):
            raise


def _bare(content: bytes) -> bytes:
    """Without metadata or stray bytes, whose harmless warnings would hide any later one."""
    kept, position = [content[:2]], 2
    while (segment := SEGMENT.search(content, position)) and segment[1] != START_OF_SCAN:
        position = segment.start() + 2 + max(int.from_bytes(segment[2]), 2)
        if segment[1] < FIRST_NOTE:
            kept.append(content[segment.start() : position])
    return b"".join([*kept, content[segment.start() :] if segment else b""])


def _load_png(image: Any, content: bytes) -> None:
    """Marks the pixel that is written last. One that keeps two different marks was never written."""
    last = (
        image.width - 1,
        max(image.height // 2 * 2 - 1, 0) if image.info.get("interlace") else image.height - 1,
    )
    ImageFile.ImageFile.load_prepare(image)  # Only makes the canvas. The PNG's own cannot be called twice.
    blank = image.im.getpixel(last)
    image.im.putpixel(last, 1)
    mark = image.im.getpixel(last)
    if (
        image.getpixel(last) == mark
        and Image.open(io.BytesIO(content), formats=["PNG"]).getpixel(last) == blank
    ):
        raise ValueError("its pixels end before its last row")
