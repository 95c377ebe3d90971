"""Frames with and without local edits, and maps of the edits' seams and areas."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.base import joined
from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.detectors.jpeg_history import history_planes
from forgery_ray.detectors.splice import CELL
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import edits, processing

MOST_PIXELS = 4_500_000
SMALL_FRAME = 90_000, 400_000  # Photographs are mostly posted smaller than they were taken, and sharper.
EDIT_COUNTS = (0.25, 0.3, 0.3, 0.15)  # The chance of none, of one, and so on.
LEAST_CHANGE = 3  # Grey levels. An edit that changes less is not one.


class Photo:
    """A photograph at its own size and at a small one, so that its many crops share one resize."""

    def __init__(self, picture: Picture, rng: Generator) -> None:
        self._own = picture.shrunk(MOST_PIXELS)
        zoom = min((processing.log_uniform(rng, *SMALL_FRAME) / self._own[..., 0].size) ** 0.5, 0.9)
        self._small = processing.zoomed(self._own, zoom, rng)

    def opened(self, height: int, width: int, rng: Generator, moved: float) -> Pixels:
        """A part of it with a history of its own, as an editor would find it."""
        is_own = rng.random() < 0.35
        source = self._own if is_own else self._small
        zoom = min(source.shape[0] / height, source.shape[1] / width, 1)
        taken = max(round(height * zoom), 1), max(round(width * zoom), 1)
        crop = processing.detailed_crop(source, *taken, rng, tries=int(rng.integers(1, 4)))
        crop = processing.mirrored(processing.resized(crop, width, height, rng), rng)
        if is_own and rng.random() < 0.75:
            return crop
        crop = processing.developed(crop, rng)
        return processing.compressed(crop, rng, lowest=55, moved=moved) if rng.random() < 0.7 else crop


def splice_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    photos, side = [Photo(picture, rng) for picture, _ in images], recipe.preprocessing.size
    for photo in photos:
        for _ in range(recipe.samples.per_image):
            count = rng.choice(len(EDIT_COUNTS), p=EDIT_COUNTS)
            donors = [
                photo if rng.random() < 0.2 else photos[rng.integers(len(photos))] for _ in range(count)
            ]
            pixels, layers = edited_frame(photo, donors, side, side, rng)
            yield joined(pixels[None], history_planes(pixels)[None])[0], _maps(layers)


def edited_frame(
    photo: Photo, donors: Sequence[Photo], height: int, width: int, rng: Generator
) -> tuple[Pixels, Pixels]:
    """A part of `photo` as it would be posted, with an edit for each donor, and each pixel's edit number."""
    zoom = processing.log_uniform(rng, 0.85, 1.6) if rng.random() < 0.22 else 1
    pixels = photo.opened(round(height * zoom), round(width * zoom), rng, moved=0.15).copy()
    layers = np.zeros(pixels.shape[:2], np.uint8)
    for number, donor in enumerate(donors, 1):
        radius = min(layers.shape) * processing.log_uniform(rng, 0.07, 0.36)
        centre = rng.uniform(0.05, 0.95, 2) * layers.shape
        window = tuple(slice(max(round(at - 1.8 * radius), 0), round(at + 1.8 * radius)) for at in centre)
        scene = pixels[window].copy()
        if rng.random() < 0.78:
            part = _cut_from(donor, len(scene), scene.shape[1], rng)
            forged, area = edits.pasted(scene, part, radius, rng)
        else:
            forged, area = edits.reworked(scene, radius, rng)
        if max(cv2.mean(cv2.absdiff(forged, scene), area)) >= LEAST_CHANGE:
            pixels[window], layers[window][area > 0] = forged, number
    layers = np.asarray(cv2.resize(layers, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))
    return _posted(pixels, height, width, rng), layers


def _cut_from(donor: Photo, height: int, width: int, rng: Generator) -> Pixels:
    """Off the block grid, and often shrunk to fit."""
    zoom = rng.uniform(1, 1.8) if rng.random() < 0.25 else 1
    top, left = rng.integers(0, BLOCK, 2)
    part = donor.opened(round(height * zoom) + top, round(width * zoom) + left, rng, moved=0)[top:, left:]
    return processing.resized(np.ascontiguousarray(part), width, height, rng)


def _posted(pixels: Pixels, height: int, width: int, rng: Generator) -> Pixels:
    """The editor saves it, and then a platform may resize it and save it again."""
    if rng.random() < 0.08:
        pixels = processing.captioned(pixels, rng)
    if rng.random() < 0.1:
        pixels = processing.developed(pixels, rng)
    is_resized = pixels.shape[:2] != (height, width)
    if rng.random() < (0.5 if is_resized else 0.75):
        pixels = processing.compressed(pixels, rng, lowest=72, moved=0.05)
    pixels = processing.resized(pixels, width, height, rng)
    if rng.random() < (0.9 if is_resized else 0.45):
        pixels = processing.compressed(pixels, rng, lowest=62, webp=0.05, moved=0.05)
    return pixels


def _maps(layers: Pixels) -> np.ndarray:
    outline = cv2.morphologyEx(layers, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    cells = np.floor_divide(layers.shape[::-1], CELL).tolist()
    seam, area = (
        cv2.resize((mask > 0).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
        for mask in (outline, layers)
    )
    return np.stack([np.minimum(5 * seam, 1), area])
