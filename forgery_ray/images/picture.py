"""A decoded image, and the views of it that detectors share."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]


class Picture:
    """Upright RGB pixels and nothing else: no score can depend on a name, a format or metadata."""

    def __init__(self, source: Image.Image | Pixels) -> None:
        self._source = source
        self._squares: dict[tuple[int, str], Pixels] = {}
        self._copies: dict[int, Pixels] = {}
        self.width, self.height = source.size if isinstance(source, Image.Image) else source.shape[1::-1]

    @cached_property
    def image(self) -> Image.Image:
        return as_image(self._source)

    @cached_property
    def pixels(self) -> Pixels:
        return np.asarray(self._source)

    def square(self, side: int, resampling: str = "bilinear") -> Pixels:
        """The whole frame squeezed to `side` by `side`."""
        if (side, resampling) not in self._squares:
            square = self.image.resize((side, side), Image.Resampling[resampling.upper()])
            self._squares[side, resampling] = np.asarray(square)
        return self._squares[side, resampling]

    def centre(self, side: int, share: float, resampling: str) -> tuple[Pixels, tuple[int, int, int, int]]:
        """The middle square, whose side is `share` of the frame's shorter one, and its box."""
        # The grid of resizing and then cropping, as pretrained models were measured.
        frame = np.array([self.width, self.height])
        resized = frame * math.floor(side / share) // frame.min()
        corner = ((resized - side) / 2).round()
        left, top, right, bottom = np.concatenate(
            [corner * frame / resized, (corner + side) * frame / resized]
        ).tolist()
        square = self.image.resize(
            (side, side), Image.Resampling[resampling.upper()], (left, top, right, bottom)
        )
        return np.asarray(square), (int(left), int(top), math.ceil(right), math.ceil(bottom))

    def shrunk(self, most_pixels: int) -> Pixels:
        """The picture's own pixels, or a smaller copy when it has more than `most_pixels`."""
        scale = math.sqrt(most_pixels / (self.width * self.height))
        if scale >= 1:
            return self.pixels
        if most_pixels not in self._copies:
            size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
            self._copies[most_pixels] = np.asarray(
                self.image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
            )
        return self._copies[most_pixels]


def as_image(source: Image.Image | Pixels) -> Image.Image:
    return source if isinstance(source, Image.Image) else Image.fromarray(source)
