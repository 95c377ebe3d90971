"""From what a decoder saw of each image to the cells of its row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from forgery_ray.detectors.maps import Mapper
from forgery_ray.detectors.panel import Panel, Result
from forgery_ray.detectors.verdict import RAISED, judgement
from forgery_ray.evaluation.pixels import pixel_counts
from forgery_ray.images.masks import Mask
from forgery_ray.screening.decoders import Seen

Cells = dict[str, Any]


@dataclass(frozen=True)
class Scorer:
    panel: Panel
    mapper: Mapper

    def __call__(self, images: Sequence[Seen]) -> list[Cells]:
        return list(map(self._cells, images, self.panel.judge([seen.looks for seen in images])))

    def _cells(self, seen: Seen, results: dict[str, Result]) -> Cells:
        found = judgement(results, self.panel.cards, seen.credentials, seen.xmp_declares_ai)
        zoom = np.tile(np.divide((seen.cells["width"], seen.cells["height"]), seen.frame), 2)
        counts = None if seen.mask is None else list(self._pixel_counts(results, seen.frame, seen.mask))
        return {
            **seen.cells,
            **vars(found),
            **{f"{detector}_score": result.score for detector, result in results.items()},
            "regions": [tuple(np.rint(box * zoom).astype(int).tolist()) for box in found.regions],
            "fine_hash": seen.fine_hash if found.verdict in RAISED else None,
            "pixel_counts": counts,
        }

    def _pixel_counts(self, results: dict[str, Result], frame: tuple[int, int], mask: Mask) -> Iterator[dict]:
        nothing = np.zeros(mask.shape, np.float32)  # An abstention is a miss.
        for detector in self.panel.cards:
            result = results.get(detector)
            heat = self.mapper(detector, result, frame, (mask.shape[1], mask.shape[0])) if result else nothing
            if heat is not None:
                yield {"detector": detector, **pixel_counts(heat, mask)}
