"""Cutting a picture into squares, and placing what is found in them back on the picture."""

import math
from dataclasses import dataclass

import numpy as np

from forgery_ray.detectors.base import Box, Views
from forgery_ray.images.picture import Picture, Pixels

SMALLEST_SIDE = 128  # Below this a picture is an icon or a thumbnail.
LEAST_DETAIL = 0.25  # Mean grey levels between neighbours. Below this there is nothing to judge.


@dataclass(frozen=True, kw_only=True)
class Tiles(Views):
    """`boxes` are in the working copy, whose size is `working`. `frame` is the picture's own size."""

    working: tuple[int, int]
    frame: tuple[int, int]

    def on_picture(self, box: Box) -> Box:
        across, down = np.divide(self.frame, self.working)
        left, top, right, bottom = np.minimum(np.multiply(box, [across, down] * 2).round(), self.frame * 2)
        return int(left), int(top), int(right), int(bottom)


def cut(picture: Picture, pixels: Pixels, side: int, corners: list[tuple[int, int]]) -> Tiles:
    """Squares of `pixels`, a working copy of `picture`. What they need beyond its edges is mirrored."""
    height, width = pixels.shape[:2]
    right, bottom = np.max(corners, 0) + side
    if right > width or bottom > height:
        pixels = np.pad(pixels, ((0, max(bottom - height, 0)), (0, max(right - width, 0)), (0, 0)), "reflect")
    return Tiles(
        inputs=np.stack([pixels[top : top + side, left : left + side] for left, top in corners]),
        boxes=tuple((left, top, left + side, top + side) for left, top in corners),
        working=(width, height),
        frame=(picture.width, picture.height),
    )


def spread(length: int, side: int, count: int, step: int) -> list[int]:
    """Where `count` squares start, on multiples of `step`, to reach from one end of `length` to the other."""
    last = max(math.ceil((length - side) / step), 0)
    return sorted({step * round(place) for place in np.linspace(0, last, count)})


def detail(pixels: Pixels) -> float:
    green = pixels[::4, :, 1].astype(np.int16)
    return float(np.abs(np.diff(green)).mean())


def can_judge(pixels: Pixels) -> bool:
    return min(pixels.shape[:2]) >= SMALLEST_SIDE and detail(pixels) >= LEAST_DETAIL
