"""Where a frame breaks the rounding that an earlier JPEG save left in its pixels.

A save rounds each block's frequencies to multiples of some step, and gentler saves after it leave them near
those multiples. Pixels that were pasted in between never went through it.
"""

import cv2
import numpy as np

from forgery_ray.detectors.blocks import BLOCK, COSINES, Floats, blocks_of
from forgery_ray.images.picture import Pixels

PLANES = 6
LOW_FREQUENCIES = COSINES[
    [BLOCK * down + across for down, across in np.ndindex(7, 7) if 0 < down + across < 7]
]
LEAST_SIGNIFICANCE, LEAST_FIT = 4, 0.2
TIGHT_FIT = 0.85  # Above this the step is probably the last save's, which the whole frame went through.

_SIZES = np.arange(128)  # The last one stands for every larger size, and is not used.
_STEPS = np.arange(2, 49)[:, None]
_AGREEMENT = np.cos(2 * np.pi * _SIZES / _STEPS).astype(np.float32)
# Sizes near zero agree with every step.
_TELLING = (_SIZES > _STEPS / 4) & (_SIZES[-1] > _SIZES)
_SMALL = (_SIZES > 1) & (_SIZES <= _STEPS / 4)


def history_planes(pixels: Pixels) -> Floats:
    """Shaped (rows, columns, PLANES): each block's evidence, and how much of it there is."""
    blocks = blocks_of(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    sizes = np.abs(LOW_FREQUENCIES @ blocks.reshape(-1, BLOCK**2).T)
    places = np.minimum(sizes + 0.5, _SIZES[-1]).astype(np.intp)
    places += len(_SIZES) * np.arange(len(sizes))[:, None]
    counts = np.bincount(places.ravel(), minlength=len(sizes) * len(_SIZES)).reshape(len(sizes), -1)
    steps, fits = _coarsest_steps(counts)

    misfit = fits * (fits - _AGREEMENT[steps])
    kinds = np.stack([misfit * _TELLING[steps], misfit * _SMALL[steps], fits * _TELLING[steps]], -1)
    is_tight = fits[..., None] > TIGHT_FIT
    table = np.concatenate([kinds * is_tight, kinds * ~is_tight], -1, dtype=np.float32).reshape(-1, PLANES)
    return np.arcsinh(table.take(places, 0).sum(0)).reshape(*blocks.shape[:2], PLANES)


def _coarsest_steps(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frequency, the largest step that its sizes gather at and how closely, or a fit of 0."""
    telling = counts @ _TELLING.T.astype(np.float32) + 1
    fits = counts @ (_AGREEMENT * _TELLING).T / telling
    fits *= (fits * np.sqrt(2 * telling) > LEAST_SIGNIFICANCE) & (fits > LEAST_FIT)
    steps = len(_STEPS) - 1 - (fits[:, ::-1] > 0).argmax(1)
    return steps, np.take_along_axis(fits, steps[:, None], 1)
