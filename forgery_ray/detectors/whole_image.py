"""The papers' method: make the frame one square, and classify it."""

from forgery_ray.detectors.base import Detector, Finding, Logits, Views
from forgery_ray.images.picture import Picture

# The left and top of each, in quarters of the square. Each is half as wide and half as high as it.
REGIONS = {
    "top left": (0, 0),
    "top right": (2, 0),
    "centre": (1, 1),
    "bottom left": (0, 2),
    "bottom right": (2, 2),
}


class WholeImageDetector(Detector[Views]):
    cpu_stack = 4  # Their weights outgrow the cache, so each reading of them should serve several images.

    def look(self, picture: Picture) -> Views:
        resampling = self.preprocessing.resampling
        if share := self.preprocessing.centre:
            square, box = picture.centre(self.size, share, resampling)
            return Views(square[None], (box,))
        return Views(picture.square(self.size, resampling)[None], ((0, 0, picture.width, picture.height),))

    def conclude(self, views: Views, logits: Logits) -> Finding:
        return Finding(float(logits[0]))


class RegionalDetector(WholeImageDetector):
    def conclude(self, views: Views, logits: Logits) -> Finding:
        whole, *regions = logits[0].tolist()
        return Finding(whole, parts=dict(zip(REGIONS, regions, strict=True)))
