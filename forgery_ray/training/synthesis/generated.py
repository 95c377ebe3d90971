"""Patches of photographs and of generated images, made alike in size, sharpness and compression."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.ai_generated import WORKING_PIXELS
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import processing
from forgery_ray.training.synthesis.autoencoders import PATCH, PATCHES_PER_PHOTO, patch_and_reconstruction


def generated_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[tuple[Pixels, bool]]:
    side = recipe.samples.crop
    for picture, forged in images:
        remaining = recipe.samples.per_image
        if not forged and min(picture.width, picture.height) >= PATCH:
            pair = patch_and_reconstruction(picture.pixels, int(rng.integers(PATCHES_PER_PHOTO)))
            same_treatment = rng.integers(2**63)
            for patch, is_generated in zip(pair, (False, True), strict=True):
                yield (
                    _posted(patch, side, np.random.default_rng(same_treatment), saved_before=0.15),
                    is_generated,
                )
            remaining -= len(pair)
        pixels = picture.shrunk(WORKING_PIXELS)
        for _ in range(remaining):
            # Photographs mostly arrive as JPEG and generated images as PNG. Even that out.
            yield _posted(pixels, side, rng, saved_before=0.35 if forged else 0.05), forged


def _posted(pixels: Pixels, side: int, rng: Generator, saved_before: float) -> Pixels:
    most = np.clip(min(pixels.shape[:2]) / 300, 1.33, 3)
    shrink = rng.choice([1, rng.uniform(1.05, most), rng.uniform(0.65, 1)], p=[0.6, 0.33, 0.07])
    taken = min(round(side * shrink), *pixels.shape[:2])
    # A flat patch says little, and the detector passes over those too.
    patch = max(
        (processing.random_crop(pixels, taken, rng) for _ in range(2)), key=lambda p: p[::4, ::4].std()
    )
    if rng.random() < saved_before:
        patch = processing.compressed(patch, rng, lowest=75)
    patch = processing.resized(patch, side, side, rng)
    patch = np.ascontiguousarray(
        np.rot90(patch, int(rng.choice(4, p=[0.7, 0.1, 0.1, 0.1])))[:, :: rng.choice([1, -1])]
    )
    if rng.random() < 0.05:
        patch = processing.captioned(patch, rng)
    if rng.random() < 0.6:
        patch = processing.developed(patch, rng)
    return processing.compressed(patch, rng, lowest=65, webp=0.2) if rng.random() < 0.6 else patch
