"""Keypoints at several scales, described so that a turned or mirrored copy is recognised.

A place is a complex number, x + iy, so that turning and scaling are one multiplication.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.float32]

LEVELS = 4
LEVEL_STEP = 2 ** (1 / 3)
RINGS = {1.5: 2, 3.0: 4, 4.8: 5, 6.8: 6}  # Each ring's radius, and its highest harmonic.
SPOKES = 16
MARGIN = 6
FAINTEST = 0.02  # Determinant of the Hessian. Anything less is rounding.
TONE_WEIGHT = 0.3  # Brightness and contrast only break ties, as a copy may be relit.
IDENTICAL = 1 + 2 * TONE_WEIGHT**2  # A descriptor's product with itself.

_RADII = np.array(list(RINGS))
_SAMPLES = np.outer(_RADII, np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)).ravel().astype(np.complex64)
_RING_OF, _HARMONIC_OF = np.array(
    [(ring, harmonic) for ring, highest in enumerate(RINGS.values()) for harmonic in range(highest + 1)]
).T
_FOURIER = (
    np.exp(-1j * np.outer(np.angle(_SAMPLES), _HARMONIC_OF))
    * (np.arange(len(_SAMPLES))[:, None] // SPOKES == _RING_OF)
).astype(np.complex64, order="C")


class Keypoints(NamedTuple):
    """Sorted from the top down. A mirror keeps the `even` half of a descriptor and negates the `odd` half."""

    places: np.ndarray
    frames: np.ndarray  # Scale and direction.
    even: np.ndarray
    odd: np.ndarray


def find_keypoints(grey: Grey, most: int) -> Keypoints:
    shares = LEVEL_STEP ** (-2.0 * np.arange(LEVELS))
    places, scales, rings = [], [], []
    level = grey
    for number, share in enumerate(shares / shares.sum()):
        scale = LEVEL_STEP**number
        smooth = np.asarray(cv2.GaussianBlur(level, (7, 7), 1.0 if number == 0 else 0.8), np.float32)
        found = _blobs(smooth, round(most * share))
        places.append((found + 0.5 + 0.5j) * scale - 0.5 - 0.5j)
        scales.append(np.full(len(found), scale))
        rings.append(sampled(smooth, found[:, None] + _SAMPLES))
        level = np.asarray(cv2.resize(smooth, None, fx=1 / LEVEL_STEP, fy=1 / LEVEL_STEP))
    order = np.argsort(np.concatenate(places).imag, kind="stable")
    directions, even, odd = _described(np.concatenate(rings)[order])
    return Keypoints(np.concatenate(places)[order], np.concatenate(scales)[order] * directions, even, odd)


def sampled(image: Grey, places: np.ndarray) -> Grey:
    """The image's values at a table of places."""
    if not places.size:
        return np.empty(places.shape, np.float32)
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _blobs(smooth: Grey, most: int) -> np.ndarray:
    softer = cv2.GaussianBlur(smooth, (7, 7), 1.0)
    xx, yy, xy = (cv2.Sobel(softer, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    strength = np.abs(xx * yy - xy * xy)
    is_peak = (strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > FAINTEST)
    inner = is_peak[MARGIN:-MARGIN, MARGIN:-MARGIN]
    y, x = np.add(np.divmod(np.flatnonzero(inner), inner.shape[1]), MARGIN)
    # Judged against their surroundings, or foliage would take every keypoint from smoother things.
    kept = np.argsort(-strength[y, x] / cv2.blur(strength, (31, 31))[y, x].clip(FAINTEST) ** 0.5)[:most]
    y, x = y[kept], x[kept]
    across = _summit(strength[y, x - 1], strength[y, x], strength[y, x + 1])
    down = _summit(strength[y - 1, x], strength[y, x], strength[y + 1, x])
    return (x + across + 1j * (y + down)).astype(np.complex64)


def _summit(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    return (after - before) / (2 * (2 * peak - before - after) + 1e-6)


def _described(rings: Grey) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ring's harmonics, turned so that the first points one way."""
    brightness = rings.mean(1, keepdims=True)
    centred = rings - brightness
    contrast = np.sqrt(np.square(centred).mean(1, keepdims=True)) + 1e-3
    harmonics = (centred / contrast @ _FOURIER.view(np.float32)).view(np.complex64)
    directions = np.exp(-1j * np.angle(harmonics[:, _HARMONIC_OF == 1].sum(1)))
    harmonics *= np.vander(directions, _HARMONIC_OF.max() + 1, increasing=True)[:, _HARMONIC_OF]
    even, odd = harmonics.real, harmonics.imag[:, _HARMONIC_OF > 0]
    shape = np.hstack([_whitened(even - even.sum(0) / max(len(even), 1)), _whitened(odd)])
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-6
    tone = np.hstack([brightness / 50, np.log(contrast)])
    even, odd = np.hsplit(shape, [len(_HARMONIC_OF)])
    return directions, np.hstack([even, TONE_WEIGHT * np.cos(tone), TONE_WEIGHT * np.sin(tone)]), odd


def _whitened(rows: np.ndarray) -> np.ndarray:
    """Plays down what this picture's patches have in common, which tells none apart."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    return rows @ (axes * (variances + 0.003 * variances.max() + 1e-6) ** -0.45)
