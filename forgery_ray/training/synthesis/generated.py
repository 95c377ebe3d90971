"""Views of photographs and of generated images, made alike in size, sharpness and compression."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.ai_generated import NATIVE_PATCHES, SAY, WORKING_PIXELS
from forgery_ray.detectors.base import joined
from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.detectors.grid_pattern import grid_pattern
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import processing
from forgery_ray.training.synthesis.autoencoders import patch_and_reconstruction

SMALL_PIXELS = 180_000
NATIVE_SIDES = 224, 560
Sample = tuple[np.ndarray, list[bool]]


def generated_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[Sample]:
    side = recipe.preprocessing.size
    for picture, forged in images:
        pair = None if forged else patch_and_reconstruction(picture.pixels, recipe.samples.reconstructed)
        for _ in range(recipe.samples.per_image):
            small = _small_view(picture.shrunk(SMALL_PIXELS), side, rng)
            native = _native_view(picture.shrunk(WORKING_PIXELS), side, forged, rng)
            patches = [processing.detailed_crop(native, side, side, rng) for _ in range(NATIVE_PATCHES)]
            yield _row(small, patches, native, forged)
            if pair:
                yield from _treated_alike(pair, side, int(rng.integers(2**63)))


def _treated_alike(pair: tuple[Pixels, Pixels], side: int, seed: int) -> Iterator[Sample]:
    for patch, is_generated in zip(pair, (False, True), strict=True):
        rng = np.random.default_rng(seed)
        patch = processing.resized(patch, side, side, rng)
        views = [_posted(patch, rng, saved=0.55) for _ in range(NATIVE_PATCHES)]
        yield _row(processing.mirrored(views[0], rng), views, views[0], is_generated)


def _row(small: Pixels, patches: list[Pixels], native: Pixels, forged: bool) -> Sample:
    return joined(small[None], np.stack(patches)[None], grid_pattern(native)[None])[0], [forged] * len(SAY)


def _small_view(pixels: Pixels, side: int, rng: Generator) -> Pixels:
    shorter = min(pixels.shape[:2])
    taken = round(rng.uniform(min(side, shorter), shorter))
    patch = processing.resized(processing.detailed_crop(pixels, taken, taken, rng), side, side, rng)
    return _posted(processing.mirrored(patch, rng), rng, saved=0.25)


def _native_view(pixels: Pixels, side: int, forged: bool, rng: Generator) -> Pixels:
    """Photographs mostly arrive as JPEG and generated images as PNG. The chances here even that out."""
    zoom, chance = 1.0, rng.random()
    if chance < 0.05:
        zoom = rng.uniform(1.05, 2)
    elif chance < (0.25 if forged else 0.5):
        zoom = rng.uniform(np.clip(NATIVE_SIDES[0] / min(pixels.shape[:2]), 0.35, 0.85), 0.9)
    height, width = (round(processing.log_uniform(rng, *NATIVE_SIDES) / zoom) for _ in range(2))
    view = processing.random_crop(pixels, height, width, rng)
    if forged and zoom != 1 and rng.random() < 0.4:
        view = processing.compressed(view, rng, lowest=75, moved=0)
    view = processing.zoomed(np.ascontiguousarray(view), zoom, rng)
    if rng.random() < 0.08 and min(view.shape[:2]) > BLOCK:  # Cropped off its grid.
        view = np.ascontiguousarray(view[rng.integers(BLOCK) :, rng.integers(BLOCK) :])
    view = processing.zoomed(view, 1, rng, least=side)
    if rng.random() < 0.08:
        view = _patterned(view, rng)
    return _posted(view, rng, saved=0.6 if forged or zoom != 1 else 0.35)


def _patterned(pixels: Pixels, rng: Generator) -> Pixels:
    """Scanners, sensors and resizers leave faint patterns too, so not every pattern is a generator's."""
    period = [(2, 2), (4, 4), (1, BLOCK), (BLOCK, 1), (BLOCK, BLOCK)][rng.integers(5)]
    tile = rng.normal(0, processing.log_uniform(rng, 0.1, 0.6), (*period, rng.choice([1, 3])))
    height, width = pixels.shape[:2]
    pattern = np.tile(tile.astype(np.float32), (height // period[0] + 1, width // period[1] + 1, 1))
    dither = rng.random((height, width, 1), np.float32)
    return (pixels + pattern[:height, :width] + dither).clip(0, 255).astype(np.uint8)


def _posted(pixels: Pixels, rng: Generator, saved: float) -> Pixels:
    if rng.random() < 0.05:
        pixels = processing.captioned(pixels, rng)
    if rng.random() < 0.45:
        pixels = processing.developed(pixels, rng)
    return (
        processing.compressed(pixels, rng, lowest=68, webp=0.15, moved=0.05)
        if rng.random() < saved
        else pixels
    )
