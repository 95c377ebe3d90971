"""Hashes that survive re-encoding: Meta's PDQ, and a finer one that most local edits do not survive.

PDQ is tested against `pdqhash`, which needs a C++ compiler to install and 30 bytes for each pixel.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from forgery_ray.images.picture import Picture, Pixels

SAMPLES, FREQUENCIES = 64, 16
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
VALUES_AT_ONCE = 2**17  # As floats, they stay in the processor's cache.
CELLS, STEP, LEVELS = 32, 3, 16
HALVED_FROM = 1024
PDQ_MATCH = 31  # Meta's advice for two hashes of one picture, in differing bits.


class Hashes(NamedTuple):
    pdq: str
    fine: str


def hashes_of(picture: Picture) -> Hashes:
    return Hashes(_pdq(picture.pixels), _fine_hash(picture.pixels))


def fine_hashes_agree(first: str, second: str) -> bool:
    """No digit is more than one from the other's, either way round."""
    pairs = np.frombuffer(bytes.fromhex(first + second), np.uint8).reshape(2, -1)
    ours, theirs = np.hstack(np.divmod(pairs, LEVELS))
    return bool(((ours - theirs + 1) % LEVELS <= 2).all())


def _pdq(pixels: Pixels) -> str:
    """Its blurs, its sampling and its cosine transform are all linear, so each side needs one matrix."""
    height, width = pixels.shape[:2]
    rows, down, step = pixels.reshape(height, -1), _transform(height), math.ceil(VALUES_AT_ONCE / (3 * width))
    columns = sum(
        down[:, top : top + step] @ rows[top : top + step].astype(np.float32)
        for top in range(0, height, step)
    )
    spectrum = np.reshape(columns, (FREQUENCIES, width, 3)) @ LUMA @ _transform(width).T
    return np.packbits(spectrum.ravel()[::-1] > np.median(spectrum)).tobytes().hex()


@functools.lru_cache(maxsize=256)
def _transform(length: int) -> np.ndarray:
    window = math.ceil(length / (2 * SAMPLES))
    before, after = (window - 1) // 2, window // 2
    sampled = ((np.arange(SAMPLES) + 0.5) * length / SAMPLES).astype(int)
    cosines = np.cos(np.pi / SAMPLES * np.outer(np.arange(1, FREQUENCIES + 1), np.arange(SAMPLES) + 0.5))
    weights = np.zeros((FREQUENCIES, length), np.float32)
    np.add.at(weights.T, sampled, cosines.T)
    places = np.arange(length)
    counts = np.minimum(places + after, length - 1) - np.maximum(places - before, 0) + 1
    for _ in range(2):  # Each box blur, transposed. A box is cut short at the edges.
        spread = weights / counts.astype(np.float32)
        weights = np.asarray(
            cv2.boxFilter(spread, -1, (window, 1), None, (after, 0), False, cv2.BORDER_CONSTANT)
        )
    return weights


def _fine_hash(pixels: Pixels) -> str:
    """Each cell's brightness and colour, as a hex digit. The digits wrap round, so it is no thumbnail."""
    while min(pixels.shape[:2]) >= HALVED_FROM:  # OpenCV averages by twos several times as fast.
        pixels = np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    cells = cv2.resize(pixels, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    planes = cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb)
    colour = cv2.resize(planes, (CELLS // 2, CELLS // 2), interpolation=cv2.INTER_AREA)[..., 1:]
    digits = np.append(planes[..., 0], colour) // STEP % LEVELS
    return (digits[::2] * LEVELS + digits[1::2]).tobytes().hex()
