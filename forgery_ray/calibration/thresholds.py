"""Thresholds that keep several detectors, together, under one false-alarm rate."""

import bisect
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from forgery_ray.detectors.card import Calibration

CONFIDENCE = 0.95
MARGIN = 0.01  # In logits: keeps a threshold clear of rounding in the score that set it.
FEWEST_FORGERIES = 30

Floats = NDArray[np.float64]


class Rate(NamedTuple):
    """The false-alarm rate to expect on more images of the same kind, and its 90% interval."""

    expected: float
    low: float
    high: float


def rate_of(turns: int, images: int) -> Rate:
    low, high = beta.ppf([1 - CONFIDENCE, CONFIDENCE], turns, images - turns + 1)
    return Rate(turns / (images + 1), float(low), float(high))


def turns_allowed(rate: float, images: int) -> int:
    return bisect.bisect_right(range(1, images + 1), rate, key=lambda turns: rate_of(turns, images).high)


def images_needed(rate: float, detectors: int) -> int:
    counts = range(detectors, 2**40)
    return counts[bisect.bisect_left(counts, -rate, key=lambda images: -rate_of(detectors, images).high)]


def thresholds_after(turns: int, authentic: Floats) -> Floats:
    """`authentic` has a row of logits for each detector, with -inf where it abstained.

    The detectors take turns to remove the image that they score highest, and each one's threshold is just
    above its last. So they share the false alarms evenly, whatever their scales. The share of new images
    above any threshold then follows the beta distribution of `rate_of` (Tukey's equivalent blocks).
    """
    queues = [iter(np.argsort(-logits)) for logits in authentic]
    thresholds, removed = np.full(len(authentic), np.inf), set()
    for detector in itertools.islice(itertools.cycle(range(len(authentic))), turns):
        image = next(image for image in queues[detector] if image not in removed)
        removed.add(image)
        thresholds[detector] = authentic[detector, image] + MARGIN
    return thresholds


def fitted_scale(authentic: Floats, forged: Floats) -> Calibration:
    """Platt scaling, as if half of all images were forged. Too few forgeries leave the scale as it is."""
    authentic, forged = authentic[np.isfinite(authentic)], forged[np.isfinite(forged)]
    if len(forged) < FEWEST_FORGERIES:
        return Calibration()
    truth = np.repeat([False, True], [len(authentic), len(forged)])
    fit = LogisticRegression(class_weight="balanced").fit(np.concatenate([authentic, forged])[:, None], truth)
    slope, intercept = float(fit.coef_[0, 0]), float(fit.intercept_[0])
    return Calibration(slope=slope, intercept=intercept) if slope > 0 else Calibration()
