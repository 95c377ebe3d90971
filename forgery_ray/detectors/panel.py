"""A bundle's detectors, ready to run: pictures in, scores out, in one process."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from forgery_ray.detectors.architectures import detector_class
from forgery_ray.detectors.base import Detector, Finding, Logits, Views
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.card import Card
from forgery_ray.errors import ItemError
from forgery_ray.images.picture import Picture

Looks = dict[str, Views | None]

FLOAT_ERRORS = {"bf16": 0.025, "fp16": 0.025}  # How far these usually move a logit.
CLOSE_CALL = 3  # In such errors.


class Runner(Protocol):
    runtime: dict[str, str]

    def __call__(self, inputs: np.ndarray) -> Logits: ...


@dataclass(frozen=True)
class Result:
    score: float
    finding: Finding
    views: Views


class Panel:
    def __init__(
        self, cards: Sequence[Card], runners: Sequence[Runner], exact: Callable[[str], Runner]
    ) -> None:
        """`exact` gives a detector's network in fp32, which has the last word near a threshold."""
        self.cards: dict[str, Card] = {card.detector: card for card in cards}
        precisions = sorted({runner.runtime["precision"] for runner in runners})
        self.runtime = runners[0].runtime | {"precision": "+".join(precisions)}
        self._runners, self._exact = dict(zip(self.cards, runners, strict=True)), exact
        self._detectors = detectors_of(cards)

    @classmethod
    def compiled(cls, cards: Sequence[Card], graphs: Sequence[dict], precision: str = "auto") -> Self:
        from forgery_ray.detectors.openvino_runtime import OpenVinoRunner

        by_name = {str(card.detector): graph for card, graph in zip(cards, graphs, strict=True)}
        exact = functools.cache(lambda name: OpenVinoRunner(by_name[name], "fp32"))
        return cls(cards, [OpenVinoRunner(graph, precision, is_stacked=True) for graph in graphs], exact)

    @classmethod
    def in_torch(cls, models: Sequence[Model], device: str, precision: str = "auto") -> Self:
        from forgery_ray.detectors.torch_runtime import TorchRunner

        by_name = {str(model.card.detector): model for model in models}
        exact = functools.cache(lambda name: TorchRunner(by_name[name], device, "fp32"))
        runners = [TorchRunner(model, device, precision) for model in models]
        return cls([model.card for model in models], runners, exact)

    def look(self, picture: Picture) -> Looks:
        return look(self._detectors, picture)

    def judge(self, looks: Sequence[Mapping[str, Views | None]]) -> list[dict[str, Result]]:
        """Each picture's results by detector. A detector that abstains has none."""
        results: list[dict[str, Result]] = [{} for _ in looks]
        for name, detector in self._detectors.items():
            card = self.cards[name]
            seen = {index: views for index, own in enumerate(looks) if (views := own[name]) is not None}
            logits = self._run(name, [views.inputs for views in seen.values()])
            for (index, views), own_logits in zip(seen.items(), logits, strict=True):
                finding = detector.conclude(views, own_logits)
                if self._is_close_call(name, finding.logit):
                    finding = detector.conclude(views, self._exact(name)(views.inputs))
                if math.isnan(finding.logit):
                    raise ItemError(
                        "detector_failed",
                        f"The {name} detector's output is not a number; try --precision fp32.",
                    )
                if (score := card.scale.score(finding.logit)) >= card.thresholds.review:
                    finding = replace(finding, regions=finding.regions or finding.likeliest)
                results[index][name] = Result(score, finding, views)
        return results

    def _is_close_call(self, name: str, logit: float) -> bool:
        card, precision = self.cards[name], self._runners[name].runtime["precision"]
        error = card.int8.error if card.int8 and precision == "int8" else FLOAT_ERRORS.get(precision, 0)
        low, high = (card.scale.score(logit + sign * CLOSE_CALL * error) for sign in (-1, 1))
        levels = card.thresholds.review, card.thresholds.flag
        return any(low < level < high for level in levels if level is not None)

    def _run(self, name: str, inputs: list[np.ndarray]) -> list[Logits]:
        if not any(map(len, inputs)):
            return [np.empty(0, np.float32)] * len(inputs)
        logits = self._runners[name](np.concatenate(inputs))
        return np.split(logits, np.cumsum([len(own) for own in inputs])[:-1])


def detectors_of(cards: Sequence[Card]) -> dict[str, Detector]:
    return {card.detector: detector_class(card.architecture.name)(card.preprocessing) for card in cards}


def look(detectors: Mapping[str, Detector], picture: Picture) -> Looks:
    """All that the detectors need of a picture, so that its full-size pixels can be freed."""
    return {name: detector.look(picture) for name, detector in detectors.items()}
