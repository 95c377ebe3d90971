"""Patches of photographs and of generated images, made alike in size, sharpness and compression."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.ai_generated import WORKING_PIXELS
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import processing
from forgery_ray.training.synthesis.autoencoders import PATCH, PATCHES_PER_PHOTO, patch_and_reconstruction

SMALL_PIXELS = 180_000


def generated_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[tuple[Pixels, bool]]:
    side = recipe.samples.crop
    seen_generated = False
    for picture, forged in images:
        seen_generated |= forged
        remaining = recipe.samples.per_image
        # Reconstructions are the harder lesson, so they thin out where there are generated images too.
        if (
            not forged
            and min(picture.width, picture.height) >= PATCH
            and not (seen_generated and rng.random() < 0.6)
        ):
            pair = patch_and_reconstruction(picture.pixels, int(rng.integers(PATCHES_PER_PHOTO)))
            same_treatment = rng.integers(2**63)
            for patch, is_generated in zip(pair, (False, True), strict=True):
                yield _posted(patch, side, 1, np.random.default_rng(same_treatment), 0.1), is_generated
            remaining -= len(pair)
        native, small = picture.shrunk(WORKING_PIXELS), picture.shrunk(SMALL_PIXELS)
        for _ in range(remaining):
            if rng.random() < 0.4:
                # Photographs mostly arrive as JPEG and generated images as PNG. Even that out.
                yield _posted(native, side, 1, rng, saved_before=0.35 if forged else 0.05), forged
            else:
                whole = max(min(small.shape[:2]) / side, 1)
                yield _posted(small, side, rng.uniform(1, whole), rng, saved_before=0), forged


def _posted(pixels: Pixels, side: int, shrink: float, rng: Generator, saved_before: float) -> Pixels:
    taken = min(round(side * shrink), *pixels.shape[:2])
    # A flat patch says little, and the detector passes over those too.
    patch = max(
        (processing.random_crop(pixels, taken, rng) for _ in range(2)), key=lambda p: p[::4, ::4].std()
    )
    if rng.random() < saved_before:
        patch = processing.compressed(patch, rng, lowest=75)
    patch = processing.resized(patch, side, side, rng)
    patch = np.ascontiguousarray(patch[:, :: rng.choice([1, -1])])
    if rng.random() < 0.05:
        patch = processing.captioned(patch, rng)
    if rng.random() < 0.5:
        patch = processing.developed(patch, rng)
    return (
        processing.compressed(patch, rng, lowest=70, webp=0.2)
        if rng.random() < (0.55 if shrink == 1 else 0.25)
        else patch
    )
