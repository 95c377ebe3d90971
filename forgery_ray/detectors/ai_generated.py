"""Three witnesses to a generator: textures in a small copy, noise in native patches, and its grid pattern."""

import math
from itertools import cycle, islice

import numpy as np

from forgery_ray.detectors.base import Box, Detector, Finding, Logits, Views, joined
from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.detectors.grid_pattern import PATTERN_SHAPE, grid_pattern
from forgery_ray.detectors.tiles import can_judge, cut, detail, spread
from forgery_ray.images.picture import Picture, Pixels

WORKING_PIXELS = 4_500_000  # Generators make up to 2048 px a side, and shrinking would erase their traces.
SMALL_COPIES = ((110_000, 2), (36_000, 1))  # The most pixels of each, and how many of its patches are judged.
ROWS = sum(count for _, count in SMALL_COPIES)
NATIVE_PATCHES = 2  # In each row.
GRID = 3
# For the network's outputs: texture, pattern, and the noise of each native patch. A fit on held-out sources
# gives the three witnesses an equal say.
SAY = np.array([1, 1, 0.5, 0.5], np.float32)


class GeneratedDetector(Detector[Views]):
    cpu_batch, has_map = ROWS, False

    def look(self, picture: Picture) -> Views | None:
        pixels = picture.shrunk(WORKING_PIXELS)
        if not can_judge(pixels):
            return None
        # A long, thin frame must still hold a patch.
        fewest = math.ceil(self.size**2 * max(picture.width / picture.height, picture.height / picture.width))
        small = [
            self._most_detailed(picture, picture.shrunk(max(most, fewest)), count)[0]
            for most, count in SMALL_COPIES
        ]
        native, boxes = self._most_detailed(picture, pixels, ROWS * NATIVE_PATCHES)
        patterns = np.broadcast_to(grid_pattern(pixels), (ROWS, *PATTERN_SHAPE))
        return Views(
            joined(np.concatenate(small), native.reshape(ROWS, -1, *native.shape[1:]), patterns), boxes
        )

    def conclude(self, views: Views, logits: Logits) -> Finding:
        noise = logits[:, -NATIVE_PATCHES:].ravel()
        suspect = dict.fromkeys(views.boxes[patch] for patch in np.argsort(-noise) if noise[patch] > 0)
        return Finding(float(logits.mean(0) @ SAY), regions=tuple(suspect))

    def _most_detailed(self, picture: Picture, pixels: Pixels, count: int) -> tuple[Pixels, tuple[Box, ...]]:
        """Patches repeat in a frame that has too few."""
        side = self.size
        tops, lefts = (
            spread(length - BLOCK + 1, side, min(GRID, math.ceil(length / side)), BLOCK)
            for length in pixels.shape[:2]
        )
        details = {(x, y): detail(pixels[y : y + side, x : x + side]) for y in tops for x in lefts}
        ranked = sorted(details, key=lambda corner: -details[corner])
        tiles = cut(picture, pixels, side, list(islice(cycle(ranked), count)))
        return tiles.inputs, tuple(map(tiles.on_picture, tiles.boxes))
