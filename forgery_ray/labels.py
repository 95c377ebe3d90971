"""The names of the detectors and of the labels."""

import re
from typing import Literal, get_args

DetectorName = Literal["splice", "copy_move", "ai_generated"]
DETECTORS: tuple[DetectorName, ...] = get_args(DetectorName)

AUTHENTIC = "authentic"
TAMPERED = "tampered"
LABELS = (AUTHENTIC, *DETECTORS, TAMPERED)
EDIT_DETECTORS = ("splice", "copy_move")


def plain_name(text: str) -> str:
    """`Copy-Move`, ` copy move` and `copy_move` are one name."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def training_positives(detector: DetectorName) -> tuple[str, ...]:
    return (detector, TAMPERED) if detector in EDIT_DETECTORS else (detector,)
