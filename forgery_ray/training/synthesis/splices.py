"""Crops with and without a local edit, and maps of the edit's seam and area."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.splice import CELL
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import processing
from forgery_ray.training.synthesis.edits import edited

SMALLEST_FRAME = 240  # The shorter side that a whole photograph may be shrunk to.
MOST_SHRINK = 3.5
LEAST_CHANGE = 3  # Grey levels. An edit that changes less is not one.


def splice_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[tuple[Pixels, np.ndarray]]:
    photos = [picture.shrunk(2_500_000) for picture, _ in images]
    for photo in photos:
        for _ in range(recipe.samples.per_image):
            donor = photo if rng.random() < 0.25 else photos[rng.integers(len(photos))]
            pixels, mask = edited_square(
                photo, donor if rng.random() < 0.5 else None, recipe.samples.crop, rng
            )
            yield pixels, _maps(mask)


def edited_square(photo: Pixels, donor: Pixels | None, side: int, rng: Generator) -> tuple[Pixels, Pixels]:
    """A square of `photo` as it would be posted, and the mask of its edit. No donor means no edit."""
    working = round(side * processing.log_uniform(rng, 0.85, 1.8)) if rng.random() < 0.3 else side
    pixels, mask = _opened(photo, working, rng), np.zeros((working, working), np.uint8)
    if donor is not None:
        radius = working * processing.log_uniform(rng, 0.11, 0.5)
        forged, area = edited(pixels, _opened(donor, working, rng), radius, rng)
        if max(cv2.mean(cv2.absdiff(forged, pixels), area)) >= LEAST_CHANGE:
            pixels, mask = forged, area
    if rng.random() < 0.08:
        pixels = processing.captioned(pixels, rng)
    if rng.random() < 0.12:
        pixels = processing.developed(pixels, rng)
    if working != side and rng.random() < 0.5:
        pixels = processing.compressed(pixels, rng, lowest=75)
    pixels = processing.resized(pixels, side, side, rng)
    if rng.random() < 0.88:
        pixels = processing.compressed(pixels, rng, lowest=60, webp=0.04)
    return pixels, np.asarray(cv2.resize(mask, (side, side), interpolation=cv2.INTER_NEAREST))


def _opened(photo: Pixels, side: int, rng: Generator) -> Pixels:
    """A part of the photograph with a history of its own, as the editor would find it."""
    most = np.clip(min(photo.shape[:2]) / SMALLEST_FRAME, 1.25, MOST_SHRINK)
    shrink = 1 if rng.random() < 0.35 else rng.uniform(1.1, most)
    crop = max(
        (processing.random_crop(photo, side, rng, shrink) for _ in range(rng.integers(1, 3))), key=_contrast
    )
    crop = processing.developed(np.ascontiguousarray(crop[:, :: rng.choice([1, -1])]), rng)
    return (
        processing.compressed(crop, rng, lowest=65) if rng.random() < (0.15 if shrink == 1 else 0.6) else crop
    )


def _contrast(pixels: Pixels) -> float:
    return float(pixels[::8, ::8].std())


def _maps(mask: Pixels) -> np.ndarray:
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((5, 5)))
    cells = len(mask) // CELL
    seam, area = np.stack([outline, mask]).reshape(2, cells, CELL, cells, CELL).mean((2, 4))
    return np.stack([np.minimum(5 * seam, 1), area])
