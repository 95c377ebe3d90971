"""What a finished training leaves: weights, their card, and curves."""

from dataclasses import dataclass
from typing import Any

import safetensors.torch

from forgery_ray import storage
from forgery_ray.detectors import bundle
from forgery_ray.detectors.card import Calibration, Card, Thresholds
from forgery_ray.labels import DetectorName
from forgery_ray.training.curves import write_picture
from forgery_ray.training.loop import Trainer
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.state import weights_of


@dataclass(frozen=True)
class Outcome:
    weights: bytes
    results: dict[str, Any]
    about: dict[str, Any]

    @classmethod
    def of(cls, trainer: Trainer, results: dict[str, Any]) -> "Outcome":
        about = {
            "workers": trainer.workers,
            "device": trainer.device.type,
            "precision": str(trainer.dtype).removeprefix("torch."),
            "kept_epoch": trainer.state.kept_epoch,
            "history": trainer.state.history,
        }
        return cls(safetensors.torch.save(weights_of(trainer.state.network)), results, about)

    def save(
        self,
        folder: str,
        detector: DetectorName,
        recipe: Recipe,
        data: dict[str, Any],
        start: bundle.Model | None,
    ) -> Card:
        card = Card(
            detector=detector,
            architecture=recipe.architecture,
            preprocessing=recipe.preprocessing,
            weights=bundle.describe_weights(detector, self.weights),
            thresholds=_review_threshold_of(start.card) if start else Thresholds(),
            training={"data": data, "recipe": recipe.model_dump(mode="json"), **self.about},
            results=self.results,
        )
        bundle.save_model(folder, card, self.weights)
        write_picture(
            storage.join(folder, "curves", f"{detector}.png"), self.about["history"], self.about["kept_epoch"]
        )
        return card


def _review_threshold_of(card: Card) -> Thresholds:
    """Where the earlier detector raised review, on the uncalibrated scale. 0.5 can be far too low."""
    return Thresholds(review=Calibration().score(float(card.scale.logits(card.thresholds.review))))
