"""A decoded image, and the views of it that detectors share."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]


class Picture:
    """Upright RGB pixels and nothing else: no score can depend on a name, a format or metadata."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._squares: dict[int, Pixels] = {}
        self._copies: dict[int, Pixels] = {}
        self.width, self.height = image.size

    @cached_property
    def pixels(self) -> Pixels:
        return np.asarray(self._image)

    def square(self, side: int) -> Pixels:
        """The whole frame squeezed to `side` by `side`."""
        if side not in self._squares:
            self._squares[side] = np.asarray(self._image.resize((side, side), Image.Resampling.BILINEAR))
        return self._squares[side]

    def shrunk(self, most_pixels: int) -> Pixels:
        """The picture's own pixels, or a smaller copy when it has more than `most_pixels`."""
        scale = math.sqrt(most_pixels / (self.width * self.height))
        if scale >= 1:
            return self.pixels
        if most_pixels not in self._copies:
            size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
            self._copies[most_pixels] = np.asarray(
                self._image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
            )
        return self._copies[most_pixels]
