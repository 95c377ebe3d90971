"""Evidence drawn over a picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from forgery_ray.detectors.base import Box
from forgery_ray.detectors.maps import Map
from forgery_ray.images.picture import Picture

HEAT_OPACITY = 140


def fitted(picture: Picture, longest_side: int) -> Image.Image:
    zoom = longest_side / max(picture.width, picture.height)
    size = max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)
    return picture.image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def overlay(
    size: tuple[int, int], frame: tuple[int, int], detector: str, regions: Sequence[Box], heat: Map | None
) -> Image.Image:
    """A transparent layer of `size`. `regions` are in the pixels of `frame`."""
    layer = Image.new("RGBA", size, (255, 0, 0, 0))
    # A map that is only the regions again would hide what they hold.
    if heat is not None and ((heat > 0) & (heat < 1)).any():
        layer.putalpha(Image.fromarray((heat * HEAT_OPACITY).astype(np.uint8) // 8 * 8))
    pen, boxes = ImageDraw.Draw(layer), np.reshape(regions, (-1, 2, 2)) * np.divide(size, frame)
    for colour, width in (("black", 5), ("cyan", 3)):
        for box in boxes:
            pen.rectangle((box + np.array([[-width], [width]]) / 2).ravel().tolist(), None, colour, width)
        if detector == "copy_move" and len(boxes) == 2:
            pen.line(boxes.mean(1).ravel().tolist(), colour, width)
    return layer
