"""The `calibrate` job: thresholds for a chosen false-alarm rate, written to a bundle's cards."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa

from forgery_ray import storage
from forgery_ray.calibration import thresholds
from forgery_ray.calibration.samples import sample_of
from forgery_ray.detectors import bundle
from forgery_ray.detectors.card import Calibration, Card, Thresholds
from forgery_ray.errors import UsageError
from forgery_ray.labels import AUTHENTIC, DETECTORS, DetectorName, training_positives
from forgery_ray.runs.summary import DetectorSummary
from forgery_ray.settings import CalibrateSettings

log = logging.getLogger(__name__)


def run_calibration(settings: CalibrateSettings) -> list[Card]:
    with storage.as_usage_error():
        summary, rows, is_assumed = sample_of(settings)
        detectors = summary.detectors
        storage.check_can_be_folder(settings.bundle)
        models = [_model(name, about, settings.bundle) for name, about in detectors.items()]
    labels = rows["label"].to_numpy()
    logits = np.stack(
        [_logits(rows[f"{name}_score"], about.calibration) for name, about in detectors.items()]
    )
    authentic = logits[:, labels == AUTHENTIC]

    needed = thresholds.images_needed(settings.false_alarm_rate, len(models))
    if (judged := int(np.isfinite(authentic).sum(1).min())) < needed:
        raise UsageError(
            f"A false-alarm rate of {100 * settings.false_alarm_rate:g}% needs {needed:,} different "
            f"scored images labelled authentic, and {settings.run} has {judged:,}."
        )
    if absent := [name for name in DETECTORS if name not in detectors]:
        log.warning("The run lacks %s. Screening with more detectors raises the rate.", " and ".join(absent))
    images = authentic.shape[1]
    basis: dict[str, Any] = {"authentic_images": images, "detectors": list(detectors)}
    levels = {}
    for level, rate in settings.rates().items():
        turns = thresholds.turns_allowed(rate, images)
        levels[level] = thresholds.thresholds_after(turns, authentic)
        basis[level] = {"asked": rate, **thresholds.rate_of(turns, images)._asdict()}
    if is_assumed is not None:
        basis["assumed_authentic"] = int(is_assumed.sum())
        if unseen := int(
            (logits[:, is_assumed] >= levels["review"][:, None] - 2 * thresholds.MARGIN).any(0).sum()
        ):
            log.warning(
                "%d undecided images with high scores counted as authentic. If some are forged, the "
                "thresholds are too high and will miss others: decide more, and calibrate again.",
                unseen,
            )

    cards = []
    for index, (model, (name, about)) in enumerate(zip(models, detectors.items(), strict=True)):
        # A scale that exists is kept, so that scores stay comparable with earlier runs.
        # A queue's forgeries are the highest-scoring ones, so no scale is fitted to them.
        forged = logits[index, np.isin(labels, training_positives(name)) & (is_assumed is None)]
        scale = about.calibration or thresholds.fitted_scale(authentic[index], forged)
        at = Thresholds(**{level: scale.threshold(own[index]) for level, own in levels.items()})
        calibration = scale.model_copy(update={"basis": basis})
        cards.append(model.card.model_copy(update={"calibration": calibration, "thresholds": at}))
    for model, card in zip(models, cards, strict=True):
        bundle.save_model(settings.bundle, card, model.weights)
    return cards


def _model(name: DetectorName, about: DetectorSummary, target: str) -> bundle.Model:
    """The detector that made the run: from the target bundle, or else from where the run took it."""
    home = target if name in bundle.detectors_in(target) else bundle.locate(about.bundle)
    model = bundle.load_model(home, name)
    if model.card.weights.sha256 != about.weights_sha256:
        raise UsageError(f"{home} has other {name} weights than those that made the run.")
    return model


def _logits(scores: pa.ChunkedArray, scale: Calibration | None) -> thresholds.Floats:
    return (scale or Calibration()).logits(scores.fill_null(0).to_numpy())
