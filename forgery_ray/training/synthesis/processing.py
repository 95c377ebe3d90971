"""What honest photographs go through. Both classes get all of it, so none of it can give a label away."""

import io
import math
import string

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.images.picture import Pixels

FILTERS = (
    Image.Resampling.LANCZOS,
    Image.Resampling.BICUBIC,
    Image.Resampling.BILINEAR,
    Image.Resampling.BOX,
)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def resized(pixels: Pixels, width: int, height: int, rng: Generator) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    if rng.random() < 0.15 and len(pixels) < 2 * height:  # Programs that do not filter before they shrink.
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC))
    choices = len(FILTERS) if height < len(pixels) else len(FILTERS) - 1
    return np.asarray(Image.fromarray(pixels).resize((width, height), FILTERS[rng.integers(choices)]))


def zoomed(pixels: Pixels, zoom: float, rng: Generator, least: int = 1) -> Pixels:
    """No side ends shorter than `least`."""
    height, width = (max(round(length * zoom), least) for length in pixels.shape[:2])
    return resized(pixels, width, height, rng)


def mirrored(pixels: Pixels, rng: Generator) -> Pixels:
    return np.asarray(cv2.flip(pixels, 1)) if rng.random() < 0.5 else pixels


def random_crop(pixels: Pixels, height: int, width: int, rng: Generator) -> Pixels:
    """It starts on the block grid, so it keeps whatever traces lie on that."""
    room = np.maximum(np.subtract(pixels.shape[:2], (height, width)), 0)
    top, left = BLOCK * rng.integers(0, room // BLOCK + 1)
    return pixels[top : top + height, left : left + width]


def detailed_crop(pixels: Pixels, height: int, width: int, rng: Generator, tries: int = 2) -> Pixels:
    crops = (random_crop(pixels, height, width, rng) for _ in range(tries))
    return np.ascontiguousarray(max(crops, key=lambda crop: crop[::8, ::8, 1].std()))


def compressed(pixels: Pixels, rng: Generator, lowest: int = 55, webp: float = 0, moved: float = 1) -> Pixels:
    """Saved and opened again. `moved` is the chance that the grid then lies anywhere, as after a crop."""
    quality = round(100 - (100 - lowest) * rng.random() ** 1.3)
    top, left = (int(offset) for offset in rng.integers(0, BLOCK, 2) * (rng.random() < moved))
    image = Image.fromarray(cv2.copyMakeBorder(pixels, top, 0, left, 0, cv2.BORDER_REFLECT))
    content, subsampling = io.BytesIO(), 0 if rng.random() < 0.35 else 2
    if rng.random() < webp:
        image.save(content, "WEBP", quality=quality, method=0)
    elif rng.random() < 0.25:
        image.save(content, "JPEG", qtables=_editor_tables(quality, rng), subsampling=subsampling)
    else:
        image.save(content, "JPEG", quality=quality, subsampling=subsampling)
    return np.array(Image.open(content))[top:, left:]


def _editor_tables(quality: int, rng: Generator) -> list[list[int]]:
    """Image editors have tables of their own, which level off where libjpeg's go on rising."""
    rise = np.minimum(np.add.outer(range(BLOCK), range(BLOCK)), rng.integers(5, 10)).ravel()
    steps = 1 + (100 - quality) / 100 * (12 + rng.uniform(3, 7) * rise) * rng.uniform(0.85, 1.15, BLOCK**2)
    return [(steps * scale).round().astype(int).tolist() for scale in (1, rng.uniform(1, 1.5))]


def blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def sharpened(pixels: Pixels, rng: Generator) -> Pixels:
    amount = rng.uniform(0.2, 1.3)
    return np.asarray(cv2.addWeighted(pixels, 1 + amount, blurred(pixels, rng.uniform(0.6, 1.5)), -amount, 0))


def noisy(pixels: Pixels, rng: Generator, most: float = 5) -> Pixels:
    grain = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32) * rng.uniform(0.7, most)
    return (pixels + grain).round().clip(0, 255).astype(np.uint8)


def toned(pixels: Pixels, rng: Generator) -> Pixels:
    saturation = 0 if rng.random() < 0.08 else rng.uniform(0.7, 1.5)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([[0.3, 0.59, 0.11]])
    gamma, contrast = log_uniform(rng, 0.75, 1.35), rng.uniform(0.85, 1.25)
    curve = (255 * (np.arange(256) / 255) ** gamma - 128) * contrast + 128
    return np.asarray(cv2.LUT(cv2.transform(pixels, mixing), curve.round().clip(0, 255).astype(np.uint8)))


def developed(pixels: Pixels, rng: Generator) -> Pixels:
    """Another camera, or another photographer's taste."""
    if rng.random() < 0.35:
        pixels = toned(pixels, rng)
    if rng.random() < 0.08:
        pixels = blurred(pixels, rng.uniform(0.4, 1.1))
    if rng.random() < 0.1:
        pixels = noisy(pixels, rng)
    return sharpened(pixels, rng) if rng.random() < 0.3 else pixels


def captioned(pixels: Pixels, rng: Generator) -> Pixels:
    """A border or a line of text."""
    drawn, (height, width) = pixels.copy(), pixels.shape[:2]
    colour = [(255, 255, 255), (0, 0, 0), tuple(rng.integers(0, 256, 3).tolist())][rng.integers(3)]
    if rng.random() < 0.5:
        np.rot90(drawn, int(rng.integers(4)))[: rng.integers(2, min(height, width) // 3)] = colour
        return drawn
    text = "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 8), rng.integers(4, 20)))
    origin = (int(rng.integers(-20, width // 2)), int(rng.integers(12, height)))
    font, scale, weight = int(rng.integers(5)), rng.uniform(0.35, 1.3), int(rng.integers(1, 3))
    cv2.putText(drawn, text, origin, font, scale, colour, weight, cv2.LINE_AA)
    return drawn
