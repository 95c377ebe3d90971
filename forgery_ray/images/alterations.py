"""What happens to pictures on their way round the web, at a chosen strength."""

import io

import numpy as np
from PIL import Image, ImageFilter

from forgery_ray.images.picture import Picture


def altered(picture: Picture, alteration: str | None) -> Picture:
    """`alteration` is a kind and a strength, such as `jpeg:85`."""
    if alteration is None:
        return picture
    kind, _, text = alteration.partition(":")
    image, strength = picture.image, float(text)
    if kind == "resize":
        size = max(round(image.width * strength), 1), max(round(image.height * strength), 1)
        return Picture(image.resize(size, Image.Resampling.BICUBIC))
    if kind == "blur":
        return Picture(image.filter(ImageFilter.GaussianBlur(strength)))
    if kind == "noise":
        # Seeded by the picture, so that a run repeats and no two pictures share a pattern.
        rng = np.random.default_rng(int(picture.pixels.sum()))
        noisy = picture.pixels + strength * rng.standard_normal(picture.pixels.shape, np.float32)
        return Picture(noisy.round().clip(0, 255).astype(np.uint8))
    saved = io.BytesIO()
    Image.fromarray(picture.pixels).save(saved, kind, quality=round(strength))
    return Picture(Image.open(saved).convert("RGB"))
