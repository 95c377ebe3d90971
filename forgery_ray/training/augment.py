"""The papers' augmentations, on one square."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from forgery_ray.detectors.whole_image import WholeImageDetector
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Augmentation, Recipe


def whole_image_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: np.random.Generator, is_training: bool
) -> Iterator[tuple[Pixels, bool]]:
    detector = WholeImageDetector(recipe.preprocessing)
    for picture, forged in images:
        square = detector.look(picture).inputs[0]
        yield augment(square, recipe.augmentation, rng) if is_training else square, forged


def augment(square: Pixels, limits: Augmentation, rng: np.random.Generator) -> Pixels:
    def either_way(most: float) -> float:
        return rng.uniform(-most, most)

    if limits.mirror and rng.random() < 0.5:
        square = square[:, ::-1]
    if limits.flip and rng.random() < 0.5:
        square = square[::-1]
    result: np.ndarray = np.ascontiguousarray(square)
    if limits.rotation or limits.zoom or limits.translation:
        side = len(result)
        centre = (side - 1) / 2
        warp: np.ndarray = cv2.getRotationMatrix2D(
            (centre, centre), either_way(limits.rotation), 1 + either_way(limits.zoom)
        )
        warp[:, 2] += side * rng.uniform(-limits.translation, limits.translation, 2)
        result = cv2.warpAffine(result, warp, (side, side), borderMode=cv2.BORDER_REFLECT_101)
    if limits.brightness or limits.contrast:
        mean = float(np.mean(cv2.mean(result)[:3]))
        levels = (np.arange(256) - mean) * (1 + either_way(limits.contrast)) + mean
        levels *= 1 + either_way(limits.brightness)
        result = cv2.LUT(result, levels.round().clip(0, 255).astype(np.uint8))
    if limits.blur and rng.random() < 0.5:
        result = cv2.blur(result, (limits.blur, limits.blur))
    return result
