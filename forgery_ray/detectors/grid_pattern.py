"""The faint pattern that a generator's decoder repeats in every block.

It is a fraction of a grey level deep, but a scene averages out over thousands of blocks and the pattern does
not. JPEG's own blocks average out too, because it rounds up as often as down.
"""

import cv2
import numpy as np

from forgery_ray.detectors.blocks import BLOCK, COSINES, Floats, blocks_of
from forgery_ray.images.picture import Pixels

PATTERN_SHAPE = (2, 3, BLOCK**2)
MOST_SIDE = 512  # A pattern grows surer with size, so this stays within what training shows.
_OPPONENTS = np.array([[0.299, 0.587, 0.114], [0.5, -0.4187, -0.0813], [-0.1687, -0.3313, 0.5]], np.float32)
_FLOORS = (1, 0.3, 0.3)  # Variances that rounding alone explains.


def grid_pattern(pixels: Pixels) -> Floats:
    """For each channel and frequency: the blocks' mean in standard errors, and their spread."""
    top, left = (max(length - MOST_SIDE, 0) // (2 * BLOCK) * BLOCK for length in pixels.shape[:2])
    middle = pixels[top : top + MOST_SIDE, left : left + MOST_SIDE].astype(np.float32)
    pattern = np.empty(PATTERN_SHAPE, np.float32)
    for channel, plane in enumerate(cv2.split(cv2.transform(middle, _OPPONENTS))):
        blocks = blocks_of(plane - cv2.blur(plane, (5, 5))).reshape(-1, BLOCK**2)
        # Quiet blocks show the pattern best.
        weights = 1 / (np.einsum("ij,ij->i", blocks, blocks) / BLOCK**2 + _FLOORS[channel])
        spectra = blocks @ COSINES.T
        total = weights @ spectra
        power = np.square(weights) @ np.square(spectra, out=spectra) + 1e-3 * len(blocks)
        pattern[:, channel] = np.arcsinh(total / np.sqrt(power)), np.log(power / len(blocks)) / 2 + 2
    return pattern
