"""Where in the frame a detector saw something, as a map from 0 to 1."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from forgery_ray.detectors.architectures import detector_class
from forgery_ray.detectors.base import Box
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.panel import Result
from forgery_ray.detectors.whole_image import WholeImageDetector

if TYPE_CHECKING:
    from forgery_ray.detectors.networks.base import Classifier

Map = NDArray[np.float32]


def is_classifier(model: Model) -> bool:
    return issubclass(detector_class(model.card.architecture.name), WholeImageDetector)


class Mapper:
    """A classifier's map is its Grad-CAM, which needs torch. Other detectors give a map or regions."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.classifiers: dict[str, Model] = {
            each.card.detector: each for each in models if is_classifier(each)
        }
        self.network = functools.cache(self._network)

    def __call__(
        self, detector: str, result: Result, frame: tuple[int, int], size: tuple[int, int]
    ) -> Map | None:
        """`frame` is the picture's width and height, and `size` the map's."""
        zoom, finding = np.tile(np.divide(size, frame), 2), result.finding
        if detector in self.classifiers:
            cells = self.network(detector).grad_cam(result.views.inputs)
            return None if cells is None else _placed(cells, result.views.boxes[0], zoom, size)
        if finding.evidence is not None and finding.extent:
            return _placed((1 + np.tanh(finding.evidence / 2)) / 2, finding.extent, zoom, size)
        canvas = np.zeros(size[::-1], np.float32)
        for region in finding.regions:
            left, top, right, bottom = np.rint(region * zoom).astype(int)
            canvas[top:bottom, left:right] = 1
        return canvas

    def _network(self, detector: str) -> "Classifier":
        from forgery_ray.detectors.torch_runtime import load_network

        return load_network(self.classifiers[detector]).requires_grad_(False)  # type: ignore[return-value]


def _placed(cells: np.ndarray, box: Box, zoom: np.ndarray, size: tuple[int, int]) -> Map:
    left, top, right, bottom = np.rint(box * zoom).astype(int).tolist()
    canvas = np.zeros(size[::-1], np.float32)
    if (covered := canvas[top:bottom, left:right]).size:
        covered[...] = cv2.resize(cells, (right - left, bottom - top))[: covered.shape[0], : covered.shape[1]]
    return canvas
