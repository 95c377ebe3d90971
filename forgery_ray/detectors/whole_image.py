"""The papers' method: squeeze the frame into one square and classify it."""

from forgery_ray.detectors.base import Detector, Finding, Logits, Views
from forgery_ray.images.picture import Picture


class WholeImageDetector(Detector[Views]):
    cpu_batch = 4  # Shares each read of the large dense layers' weights.

    def look(self, picture: Picture) -> Views:
        return Views(picture.square(self.size)[None])

    def conclude(self, views: Views, logits: Logits) -> Finding:
        return Finding(float(logits[0]))
