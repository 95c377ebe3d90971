"""Ground-truth masks: which pixels of an image were edited."""

import numpy as np
from numpy.typing import NDArray

from forgery_ray.errors import ItemError
from forgery_ray.images.decode import decode

Mask = NDArray[np.bool_]

MOST_PIXELS = 2**20
SHAPE_TOLERANCE = 0.1  # Published masks are often a few pixels off.


def read_mask(content: bytes, width: int, height: int, max_pixels: int) -> Mask | None:
    """None when it is unreadable, or cannot be of an image of this shape."""
    try:
        picture = decode(content, max_pixels).picture
    except ItemError:
        return None
    if abs(picture.width * height / (picture.height * width) - 1) > SHAPE_TOLERANCE:
        return None
    pixels = picture.shrunk(MOST_PIXELS)
    red, green, blue = (pixels[..., channel].astype(int) for channel in range(3))
    # Columbia paints the host red, and the splice green.
    if np.mean(np.maximum(red, green) - blue > 100) > 0.9:
        return green > red
    level = pixels.max(2)
    return level > level.max() / 2
