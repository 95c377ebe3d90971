"""Trying a trained detector in 8 bits, on real images. Its card gets the ranges only if its scores hold."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from forgery_ray.detectors import int8
from forgery_ray.detectors.architectures import ARCHITECTURES
from forgery_ray.detectors.base import arguments_of
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.card import Card, Int8
from forgery_ray.detectors.openvino_runtime import OpenVinoRunner, export, int8_form, read_network
from forgery_ray.detectors.panel import detectors_of
from forgery_ray.images.picture import Picture
from forgery_ray.iteration import batched

log = logging.getLogger(__name__)

IMAGES = 64  # Half give the ranges, and the others the error.
MOST_NOISE = 0.1  # As a share of the logits' spread.
MOST_INPUTS_EACH = 8
# The share of inputs whose every value must fit. Clipping the rest rounds more finely, but errs further.
COVERAGES = (1, 0.6)


def quantised_card(model: Model, pictures: Iterable[Picture]) -> Card:
    card = model.card.model_copy(update={"int8": None})
    if not (int8.IS_SUPPORTED and ARCHITECTURES[card.architecture.name].gains_from_int8):
        return card
    detector = detectors_of([card])[card.detector]
    looks = list(filter(None, map(detector.look, pictures)))
    if len(looks) < IMAGES / 2:
        return card
    graph = export(replace(model, card=card))
    inputs = np.concatenate([views.inputs[:MOST_INPUTS_EACH] for views in looks[::2]])
    batches = [arguments_of(np.array(own)) for own in batched(inputs, detector.cpu_batch)]
    batches = [batch for batch in batches if len(batch[0]) == detector.cpu_batch]

    def logits(runner: OpenVinoRunner) -> np.ndarray:
        return np.array([detector.conclude(views, runner(views.inputs)).logit for views in looks[1::2]])

    exact = logits(OpenVinoRunner(graph, "fp32"))
    choices = [int8.measured_ranges(read_network(graph), batches, coverage) for coverage in COVERAGES]
    trials = [(own, logits(OpenVinoRunner(int8_form(graph, own), "auto"))) for own in choices]
    # By the worst image, because it is a rare large error that escapes the check near a threshold.
    ranges, fast = min(trials, key=lambda trial: np.abs(trial[1] - exact).max())
    if not (fast - exact).std() <= MOST_NOISE * exact.std():
        log.info("In 8 bits its scores would move too far, so it will be run in floats.")
        return card
    error = float(np.sqrt(np.mean(np.square(fast - exact))))
    return card.model_copy(update={"int8": Int8(ranges=ranges, error=error)})
