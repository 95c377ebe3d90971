"""Cutting a picture into squares, and placing what is found in them back on the picture."""

import math
from dataclasses import dataclass

import cv2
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
    """Squares of `pixels`, a working copy of `picture`."""
    height, width = pixels.shape[:2]
    boxes = tuple((left, top, left + side, top + side) for left, top in corners)
    frame = picture.width, picture.height
    return Tiles(inputs=squares(pixels, np.array(boxes)), boxes=boxes, working=(width, height), frame=frame)


def squares(planes: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """What a box needs beyond the edges is mirrored."""
    across, down = np.maximum(boxes.max(0)[2:] - planes.shape[1::-1], 0)
    if across or down:
        planes = np.pad(planes, ((0, down), (0, across), (0, 0)), "reflect")
    return np.stack([planes[top:bottom, left:right] for left, top, right, bottom in boxes])


def spread(length: int, side: int, count: int, step: int) -> list[int]:
    """Where `count` squares start, on multiples of `step`, to reach from one end of `length` to the other."""
    last = max(math.ceil((length - side) / step), 0)
    return sorted({step * round(place) for place in np.linspace(0, last, count)})


def detail(pixels: Pixels) -> float:
    rows, below = pixels[:-1:4], pixels[1::4]
    steps = cv2.norm(rows[:, 1:], rows[:, :-1], cv2.NORM_L1) + cv2.norm(rows, below, cv2.NORM_L1)
    return steps / (2 * rows.size)


def can_judge(pixels: Pixels) -> bool:
    return min(pixels.shape[:2]) >= SMALLEST_SIDE and detail(pixels) >= LEAST_DETAIL
