"""Edits in the middle of a window: pasting, removal and retouching. Each returns pixels and a mask."""

import cv2
import numpy as np
from numpy.random import Generator

from forgery_ray.images.picture import Pixels
from forgery_ray.training.synthesis import processing
from forgery_ray.training.synthesis.outlines import blended, feathered, selection

Edit = tuple[Pixels, Pixels]
STRAY = 0.05


def pasted(scene: Pixels, donor: Pixels, radius: float, rng: Generator) -> Edit:
    """`donor` is as large as `scene`."""
    if rng.random() < 0.35:
        height, width = donor.shape[:2]
        warp = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 15), rng.uniform(0.8, 1.4))
        flags = cv2.INTER_CUBIC if rng.random() < 0.7 else cv2.INTER_LINEAR
        donor = np.asarray(
            cv2.warpAffine(donor, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)
        )
    mask = selection(donor, radius, rng, STRAY)
    layer = donor.astype(np.float32)
    if rng.random() < 0.35:  # The editor matches the colours.
        difference = np.subtract(cv2.mean(scene, mask), cv2.mean(donor, mask))[:3]
        layer += np.float32(rng.uniform(0.3, 0.9)) * difference.astype(np.float32)
    return blended(scene, layer, feathered(mask, rng, soft=rng.random() < 0.1)), mask


def removed(scene: Pixels, radius: float, rng: Generator) -> Edit:
    """Something is painted out: by a clone stamp, a healing brush, or inpainting."""
    mask, tool = selection(scene, radius, rng, STRAY), rng.random()
    if tool < 0.3:
        height, width = mask.shape
        small = [
            cv2.resize(part, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
            for part in (scene, mask)
        ]
        layer = cv2.resize(cv2.inpaint(small[0], small[1], 2, cv2.INPAINT_TELEA), (width, height))
    else:
        reach = int(2 * radius)
        top, left = rng.choice([0, 2 * reach]), rng.integers(2 * reach + 1)
        padded = cv2.copyMakeBorder(scene, reach, reach, reach, reach, cv2.BORDER_REFLECT)
        layer = padded[top : top + len(scene), left : left + scene.shape[1]].astype(np.float32)
        if tool < 0.65:  # Healing keeps the source's texture under the destination's light.
            layer += processing.blurred(scene - layer, min(radius / 4, 8))
    return blended(scene, layer, feathered(mask, rng, soft=rng.random() < 0.7)), mask


def retouched(scene: Pixels, radius: float, rng: Generator) -> Edit:
    """A region is smoothed, reshaped or recoloured."""
    mask, tool = selection(scene, radius, rng, STRAY), rng.random()
    if tool < 0.4:
        layer = cv2.bilateralFilter(scene, 7, rng.uniform(30, 80), 3)
    elif tool < 0.75:
        height, width = mask.shape
        rows, columns = np.nonzero(mask) if mask.any() else ([0], [0])
        centre = (float(np.mean(columns)), float(np.mean(rows)))
        warp = cv2.getRotationMatrix2D(centre, rng.normal(0, 5), rng.uniform(1.15, 1.6))
        layer = cv2.warpAffine(scene, warp, (width, height), borderMode=cv2.BORDER_REFLECT)
    else:
        layer = scene * rng.uniform(0.55, 1.45, 3).astype(np.float32)
    return blended(scene, layer, feathered(mask, rng, soft=tool < 0.75)), mask


def reworked(scene: Pixels, radius: float, rng: Generator) -> Edit:
    """An edit that needs no second photograph."""
    return removed(scene, radius * 0.8, rng) if rng.random() < 0.7 else retouched(scene, radius, rng)
