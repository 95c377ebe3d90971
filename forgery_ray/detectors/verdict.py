"""From the detectors' scores and the credentials to one verdict, and the reason for it."""

from collections.abc import Mapping
from dataclasses import dataclass

from forgery_ray.detectors.base import Box
from forgery_ray.detectors.card import Card
from forgery_ray.detectors.panel import Result
from forgery_ray.images.provenance import Credentials

RAISED = ("flag", "review")
PROVENANCE = "provenance"  # Stands where a detector's name does.
REASONS = {
    PROVENANCE: "Its content credentials are intact, and declare that AI generated all or part of it.",
    "splice": "Part of it may have been pasted in or retouched.",
    "copy_move": "One part of it may be a copy of another.",
    "ai_generated": "Its pixels resemble those of AI-generated images.",
}
NOTHING_FOUND = "Nothing was found, which does not show that the image is genuine."
NOT_JUDGED = "The image is too small or too plain to judge."


@dataclass(frozen=True)
class Judgement:
    verdict: str | None
    forgery_score: float | None
    reason: str
    detector: str | None
    regions: tuple[Box, ...]
    provenance: str
    declared_ai: bool


def judgement(
    results: Mapping[str, Result], cards: Mapping[str, Card], credentials: Credentials, xmp_declares_ai: bool
) -> Judgement:
    scores = {detector: result.score for detector, result in results.items()}
    alone = {name: (verdict({name: s}, cards), forgery_score({name: s}, cards)) for name, s in scores.items()}
    fired = sorted(
        (name for name in alone if alone[name][0] in RAISED),
        key=lambda name: (alone[name][0] == "flag", alone[name][1]),
        reverse=True,
    )
    causes = [PROVENANCE] * credentials.prove_ai + fired
    return Judgement(
        verdict="flag" if credentials.prove_ai else verdict(scores, cards),
        forgery_score=forgery_score(scores, cards),
        reason=" ".join(REASONS[cause] for cause in causes) or (NOTHING_FOUND if scores else NOT_JUDGED),
        detector=causes[0] if causes else None,
        regions=results[causes[0]].finding.regions if causes and causes[0] in results else (),
        provenance=credentials.state,
        declared_ai=credentials.declare_ai or xmp_declares_ai,
    )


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
