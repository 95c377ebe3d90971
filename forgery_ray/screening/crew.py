"""A screening's workers, and what each of them needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.card import Card
from forgery_ray.detectors.maps import Mapper
from forgery_ray.detectors.panel import Panel
from forgery_ray.screening.decoders import Decoders
from forgery_ray.screening.scorer import Scorer
from forgery_ray.screening.screener import Screener, Timeouts


@dataclass(frozen=True)
class Crew:
    workers: int
    on_gpu: bool
    cpus_per_gpu: int | None
    cards: Sequence[Card]
    networks: Sequence[Any]  # Models for a GPU, and otherwise compiled graphs.
    mapped: Sequence[Model]  # Empty when the input has no masks.
    precision: str
    timeouts: Timeouts
    alteration: str | None
    model_version: str

    def decoders(self, count: int) -> Decoders:
        return Decoders(self.cards, self.alteration, count)

    def screener(self, decoders: Decoders) -> Screener:
        if self.on_gpu:
            panel = Panel.in_torch(self.networks, "cuda", self.precision)
        else:
            panel = Panel.compiled(self.cards, self.networks, self.precision)
        return Screener(Scorer(panel, Mapper(self.mapped)), decoders, self.timeouts, self.model_version)
