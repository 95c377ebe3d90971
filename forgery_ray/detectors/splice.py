"""Finds the seam of a local edit anywhere in the frame."""

import math
from dataclasses import replace

import cv2
import numpy as np

from forgery_ray.detectors.base import Box, Detector, Finding, Logits, joined
from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.detectors.jpeg_history import history_planes
from forgery_ray.detectors.tiles import Tiles, can_judge, cut, spread, squares
from forgery_ray.images.picture import Picture

CELL = 16
WORKING_PIXELS = 2_500_000  # Shrinking erases the JPEG history, so frames up to about 1080p keep their size.
SEAM_CELLS = 4
# The highest of more cells is higher by chance. This is the rise on held-out photographs for each e-fold.
CHANCE_RISE, USUAL_CELLS = 0.7, 750


class SpliceDetector(Detector[Tiles]):
    def look(self, picture: Picture) -> Tiles | None:
        pixels = picture.shrunk(WORKING_PIXELS)
        if not can_judge(pixels):
            return None
        tops, lefts = (
            spread(length, self.size, math.ceil(length / self.size), CELL) for length in pixels.shape[:2]
        )
        tiles = cut(picture, pixels, self.size, [(left, top) for top in tops for left in lefts])
        boxes = np.floor_divide(tiles.boxes, BLOCK)
        return replace(tiles, inputs=joined(tiles.inputs, squares(history_planes(pixels), boxes)))

    def conclude(self, views: Tiles, logits: Logits) -> Finding:
        seam, area = _stitched(views, logits)
        seam -= CHANCE_RISE * math.log(seam.size / USUAL_CELLS)
        logit = float(np.sort(seam, axis=None)[-SEAM_CELLS:].mean())
        right, bottom = np.multiply(area.shape[::-1], CELL) * views.frame // views.working
        regions = tuple(map(views.on_picture, _strongest_seams(seam)))
        likeliest = regions or tuple(map(views.on_picture, _strongest_seams(seam - logit + 1, 1)))
        return Finding(logit, area, (0, 0, int(right), int(bottom)), regions, likeliest=likeliest)


def _stitched(views: Tiles, logits: Logits) -> Logits:
    right, bottom = np.max(views.boxes, 0)[2:] // CELL
    sums, counts = np.zeros((2, bottom, right), np.float32), np.zeros((bottom, right), np.float32)
    for box, maps in zip(views.boxes, logits, strict=True):
        left, top, right, bottom = (edge // CELL for edge in box)
        sums[:, top:bottom, left:right] += maps
        counts[top:bottom, left:right] += 1
    columns, rows = (math.ceil(length / CELL) for length in views.working)
    return (sums / counts)[:, :rows, :columns].astype(np.float32)


def _strongest_seams(seam: Logits, most: int = 3) -> list[Box]:
    count, parts, boxes, _ = cv2.connectedComponentsWithStats((seam > 0).astype(np.uint8))
    strongest = sorted(range(1, count), key=lambda part: -seam[parts == part].sum())[:most]
    return [(x, y, x + width, y + height) for x, y, width, height in (CELL * boxes[strongest, :4]).tolist()]
