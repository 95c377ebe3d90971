"""Looks for a generator's traces in patches from across the frame."""

import dataclasses

import numpy as np

from forgery_ray.detectors.base import Detector, Finding, Logits
from forgery_ray.detectors.tiles import Tiles, can_judge, cut, detail, spread
from forgery_ray.images.picture import Picture

WORKING_PIXELS = 2_500_000
GRID = 4
PATCHES = 12


class GeneratedDetector(Detector[Tiles]):
    cpu_batch = 4

    def look(self, picture: Picture) -> Tiles | None:
        pixels = picture.shrunk(WORKING_PIXELS)
        if not can_judge(pixels):
            return None
        tops, lefts = (
            spread(length - 7, self.size, min(GRID, length // self.size), 8) for length in pixels.shape[:2]
        )
        tiles = cut(picture, pixels, self.size, [(left, top) for top in tops for left in lefts])
        detailed = np.argsort([-detail(patch) for patch in tiles.inputs], kind="stable")[:PATCHES]
        return dataclasses.replace(
            tiles, inputs=tiles.inputs[detailed], boxes=tuple(tiles.boxes[n] for n in detailed)
        )

    def conclude(self, views: Tiles, logits: Logits) -> Finding:
        suspect = [views.on_picture(views.boxes[patch]) for patch in np.argsort(-logits) if logits[patch] > 0]
        return Finding(float(logits.mean()), regions=tuple(suspect))
