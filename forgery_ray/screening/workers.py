"""Where a screening's workers come from. Ray is neither loaded nor started until they are needed."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.screening.screener import Timeouts
from forgery_ray.settings import ScreenSettings

if TYPE_CHECKING:
    from forgery_ray.screening.pipeline import Pipeline

FEWEST_IMAGES_EACH = 8


class Workers(ExitStack):
    def __init__(self, settings: ScreenSettings, models: Sequence[Model]) -> None:
        super().__init__()
        self.count = 0
        self._settings, self._models = settings, models
        self._graphs = [export(model) for model in models]  # Also proves that the weights fit their cards.

    def check_cluster(self) -> None:
        self._gpus()

    def start(self, images: int | None) -> "Pipeline":
        from forgery_ray import cluster
        from forgery_ray.screening.pipeline import Crew, Pipeline

        settings, gpus = self._settings, self._gpus()
        self.count = settings.workers or gpus or max(cluster.cpus(), 1)
        if images:
            self.count = min(self.count, math.ceil(images / FEWEST_IMAGES_EACH))
        cards, networks = [model.card for model in self._models], self._models if gpus else self._graphs
        timeouts = Timeouts(settings.storage_timeout, settings.decode_timeout)
        return Pipeline(Crew(self.count, bool(gpus), cards, networks, settings.precision, timeouts))

    def _gpus(self) -> int:
        from forgery_ray import cluster

        return cluster.gpus(self._settings.device, self._is_local)

    @cached_property
    def _is_local(self) -> bool:
        from forgery_ray import cluster

        return self.enter_context(cluster.connected())
