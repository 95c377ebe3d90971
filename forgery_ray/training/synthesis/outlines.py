"""The selections that an editor makes."""

import cv2
import numpy as np
from numpy.random import Generator

from forgery_ray.images.picture import Pixels
from forgery_ray.training.synthesis.processing import blurred, log_uniform


def selection(pixels: Pixels, radius: float, rng: Generator, stray: float = 0.35) -> Pixels:
    """A 0-or-1 mask of about this radius. Most follow the photograph's own edges, as a cut-out does."""
    height, width = pixels.shape[:2]
    centre = rng.uniform(0.5 - stray, 0.5 + stray, 2) * (width, height)
    kind = rng.random()
    if kind < 0.07:
        corners = centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * radius * rng.uniform(0.5, 1.1, 2)
        return _filled([corners], height, width)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    waves = np.arange(2, 8)[:, None]
    wobble = (
        rng.normal(0, rng.uniform(0.1, 0.5), (6, 1))
        / waves
        * np.sin(waves * angles + rng.uniform(0, 7, (6, 1)))
    )
    reach = radius * np.exp(wobble.sum(0))
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * reach[:, None] * rng.uniform(0.6, 1.3, 2)
    if kind < 0.25:
        return _filled([centre + points], height, width)
    seeds = 1 - _filled([centre + 1.45 * points], height, width).astype(np.int32)
    seeds[_filled([centre + 0.5 * points], height, width) > 0] = 2
    # Watershed claims the outermost pixels, so give it some to spare.
    frame = ((1, 1), (1, 1))
    basins = cv2.watershed(
        np.pad(blurred(pixels, 1.2), (*frame, (0, 0)), "edge"), np.pad(seeds, frame, "edge")
    )
    mask = cv2.medianBlur((basins[1:-1, 1:-1] != 1).astype(np.uint8), 5)
    if rng.random() < 0.4:  # A lasso, clicked around the object.
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        mask = _filled(
            [cv2.approxPolyDP(contour, rng.uniform(0.8, 3), True) for contour in contours], height, width
        )
    slip = int(rng.choice([-1, 0, 0, 1]))
    return np.asarray((cv2.dilate if slip > 0 else cv2.erode)(mask, np.ones((3, 3)), iterations=abs(slip)))


def feathered(mask: Pixels, rng: Generator, soft: bool = False) -> np.ndarray:
    """How much of each pixel is replaced, shaped to multiply an image."""
    alpha = mask.astype(np.float32)
    if soft or rng.random() < 0.75:
        alpha = blurred(alpha, log_uniform(rng, 1, 4) if soft else log_uniform(rng, 0.35, 1.2))
    return alpha[..., None]


def blended(under: Pixels, over: np.ndarray, alpha: np.ndarray) -> Pixels:
    return (under + alpha * (over.astype(np.float32) - under)).round().clip(0, 255).astype(np.uint8)


def _filled(polygons: list[np.ndarray], height: int, width: int) -> Pixels:
    canvas = np.zeros((height, width), np.uint8)
    for polygon in polygons:
        cv2.fillPoly(canvas, [polygon.round().astype(np.int32)], 1)
    return canvas
