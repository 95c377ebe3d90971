"""Lining a proposed match up to a fraction of a pixel, which grain needs before it can agree."""

import cv2
import numpy as np

from forgery_ray.detectors.keypoints import Grey, sampled
from forgery_ray.detectors.match_proposals import Warp

MOST_POINTS = 500
SMALLEST_DETERMINANT = 0.1
SETTLED = 0.03  # Pixels.

_STENCIL = np.array([[0.5], [-0.5], [0.5j], [-0.5j]])


def band_passed(grey: Grey) -> Grey:
    """What `aligned` compares: free of both grain and lighting."""
    smooth = cv2.GaussianBlur(grey, (5, 5), 0.9)
    return np.asarray(smooth - cv2.blur(smooth, (9, 9)))


def aligned(band: Grey, warp: Warp, places: np.ndarray, steps: int) -> Warp:
    """Gauss-Newton on `places`, of which those that disagree count for little."""
    places = places[:: len(places) // MOST_POINTS + 1]
    own, slopes = sampled(band, places[None])[0], slopes_at(band, places)
    centre = complex(places.mean())
    offsets = places - centre
    jacobian = np.concatenate([slopes, slopes * offsets.real, slopes * offsets.imag])
    damping = np.diag([1, 1, 100, 100, 100, 100]) * (float(np.square(slopes).mean()) + 1e-3)
    weights = np.ones_like(own)
    for _ in range(steps):
        other = sampled(band, warp(places)[None])[0]
        errors = own - other * np.sqrt((weights @ own**2 + 1e-3) / (weights @ other**2 + 1e-3))
        squares = errors * errors
        weights = 1 / (1 + squares / (2 * (weights @ squares) / weights.sum() + 1e-3))
        weighted = jacobian * weights
        step = np.linalg.solve(weighted @ jacobian.T + damping, weighted @ errors)
        move, by_x, by_y = step.view(complex).tolist()
        direct, mirrored = 1 + (by_x - 1j * by_y) / 2, (by_x + 1j * by_y) / 2
        moved = _after(
            warp, Warp(direct, mirrored, move + centre - direct * centre - mirrored * centre.conjugate())
        )
        if not is_plausible(moved):
            break
        warp = moved
        if abs(move) + 10 * (abs(by_x) + abs(by_y)) < SETTLED:
            break
    return warp


def slopes_at(image: Grey, places: np.ndarray) -> np.ndarray:
    """Across, and down."""
    right, left, below, above = sampled(image, places + _STENCIL)
    return np.stack([right - left, below - above])


def is_plausible(warp: Warp) -> bool:
    return SMALLEST_DETERMINANT < abs(warp.determinant) < 1 / SMALLEST_DETERMINANT


def _after(second: Warp, first: Warp) -> Warp:
    return Warp(
        second.direct * first.direct + second.mirrored * first.mirrored.conjugate(),
        second.direct * first.mirrored + second.mirrored * first.direct.conjugate(),
        second.direct * first.shift + second.mirrored * first.shift.conjugate() + second.shift,
    )
