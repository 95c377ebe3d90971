"""Hashes that survive re-encoding: Meta's PDQ, and a finer one that a local edit does not survive."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import pdqhash

from forgery_ray.images.picture import Picture, Pixels

MOST_PIXELS = 2_500_000  # pdqhash takes some 30 bytes for each.
CELLS, STEP, LEVELS = 32, 3, 16


class Hashes(NamedTuple):
    pdq: str
    fine: str


def hashes_of(picture: Picture) -> Hashes:
    factor = math.ceil(math.sqrt(picture.width * picture.height / MOST_PIXELS))
    pixels = picture.pixels if factor == 1 else np.asarray(picture.image.reduce(factor))
    bits, _ = pdqhash.compute(pixels)
    return Hashes(np.packbits(bits).tobytes().hex(), _fine_hash(pixels))


def _fine_hash(pixels: Pixels) -> str:
    """Each cell's brightness and colour, as a hex digit. The digits wrap round, so it is no thumbnail."""
    cells = cv2.resize(pixels, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    planes = cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb)
    colour = cv2.resize(planes, (CELLS // 2, CELLS // 2), interpolation=cv2.INTER_AREA)[..., 1:]
    digits = np.append(planes[..., 0], colour) // STEP % LEVELS
    return (digits[::2] * LEVELS + digits[1::2]).tobytes().hex()
