"""From the detectors' scores to one score and one verdict."""

from collections.abc import Mapping

from forgery_ray.detectors.card import Card


def forgery_score(scores: Mapping[str, float], cards: Mapping[str, Card]) -> float | None:
    """Each score's odds over those of its review threshold, so that an unsure detector drowns no sure one."""
    pairs = [(score, cards[detector].thresholds.review) for detector, score in scores.items()]
    return max(
        (score * (1 - at) / (score * (1 - at) + (1 - score) * at) for score, at in pairs), default=None
    )


def verdict(scores: Mapping[str, float], cards: Mapping[str, Card]) -> str | None:
    """`scores` leaves out the detectors that abstained. Only a calibrated card has a flag threshold."""
    if not scores:
        return None
    pairs = [(score, cards[detector].thresholds) for detector, score in scores.items()]
    if any(at.flag is not None and score >= at.flag for score, at in pairs):
        return "flag"
    return "review" if any(score >= at.review for score, at in pairs) else "pass"
