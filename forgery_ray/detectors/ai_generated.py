"""Looks for a generator's noise in native patches, and for its textures in smaller copies of the frame."""

import math

import numpy as np

from forgery_ray.detectors.base import Box, Detector, Finding, Logits, Views
from forgery_ray.detectors.tiles import can_judge, cut, detail, spread
from forgery_ray.images.picture import Picture, Pixels

WORKING_PIXELS = 2_500_000
GRID = 3
# The most pixels of each copy of the frame, and how many of its most detailed patches are judged.
SCALES = ((WORKING_PIXELS, 3), (110_000, 3), (36_000, 2))


class GeneratedDetector(Detector[Views]):
    cpu_batch = 4

    def look(self, picture: Picture) -> Views | None:
        if not can_judge(picture.shrunk(WORKING_PIXELS)):
            return None
        # A long, thin frame must still hold a patch.
        fewest = math.ceil(self.size**2 * max(picture.width / picture.height, picture.height / picture.width))
        chosen = [
            patch
            for most, count in SCALES
            for patch in self._most_detailed(picture, picture.shrunk(max(most, fewest)))[:count]
        ]
        patches, boxes = zip(*chosen, strict=True)
        return Views(np.stack(patches), boxes)

    def conclude(self, views: Views, logits: Logits) -> Finding:
        suspect = tuple(views.boxes[patch] for patch in np.argsort(-logits) if logits[patch] > 0)
        return Finding(float(logits.mean()), regions=suspect)

    def _most_detailed(self, picture: Picture, pixels: Pixels) -> list[tuple[Pixels, Box]]:
        tops, lefts = (
            spread(length - 7, self.size, min(GRID, math.ceil(length / self.size)), 8)
            for length in pixels.shape[:2]
        )
        tiles = cut(picture, pixels, self.size, [(left, top) for top in tops for left in lefts])
        patches = zip(tiles.inputs, map(tiles.on_picture, tiles.boxes), strict=True)
        return sorted(patches, key=lambda patch: -detail(patch[0]))
