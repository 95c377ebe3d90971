"""Where a screening's workers come from. Ray is neither loaded nor started until they are needed."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.openvino_runtime import Graph, export
from forgery_ray.runs.summary import RunSummary
from forgery_ray.screening.crew import Crew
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
        self._graphs: list[Graph] = []

    def check_models(self) -> None:
        """Compiling proves that the weights fit their cards."""
        self._graphs = self._graphs or [export(model) for model in self._models]

    def check_cluster(self) -> None:
        self._gpus()

    def start(self, images: int | None, has_masks: bool, summary: RunSummary) -> "Pipeline":
        gpus = self._gpus()
        self.count = self._settings.workers or gpus or self._cpus()
        if images:
            self.count = min(self.count, math.ceil(images / FEWEST_IMAGES_EACH))
        crew = Crew(
            workers=self.count,
            on_gpu=bool(gpus),
            cpus_per_gpu=self._settings.cpus_per_gpu,
            cards=[model.card for model in self._models],
            networks=self._models if gpus else self._graphs,
            mapped=self._models if has_masks else [],
            precision=self._settings.precision,
            timeouts=Timeouts(self._settings.storage_timeout, self._settings.decode_timeout),
            alteration=summary.alteration,
            model_version=summary.model_version,
        )
        return self._pipeline(crew)

    def _pipeline(self, crew: Crew) -> "Pipeline":
        from forgery_ray.screening.pipeline import Pipeline

        return Pipeline(crew)

    def _cpus(self) -> int:
        from forgery_ray import cluster

        return max(cluster.cpus(), 1)

    def _gpus(self) -> int:
        from forgery_ray import cluster

        return cluster.gpus(self._settings.device, self._is_local)

    @cached_property
    def _is_local(self) -> bool:
        from forgery_ray import cluster

        return self.enter_context(cluster.connected())
