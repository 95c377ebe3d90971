"""The names of the detectors and of the labels."""

import functools
import re
from collections.abc import Mapping
from typing import Literal, get_args

DetectorName = Literal["splice", "copy_move", "ai_generated"]
DETECTORS: tuple[DetectorName, ...] = get_args(DetectorName)

AUTHENTIC = "authentic"
TAMPERED = "tampered"
UNLABELLED = "unlabelled"  # In counts; it is not a label.
Label = Literal["authentic", DetectorName, "tampered"]
LABELS: tuple[Label, ...] = get_args(Label)
QUEUE_COLUMN = "from_queue_of"  # In exported decisions: the run whose scores chose these images.
EDIT_DETECTORS = ("splice", "copy_move")
# What datasets often call them. Not `fake`, which some use for edits and some for generated images.
COMMON_SYNONYMS = {
    **dict.fromkeys(
        ("real", "0_real", "original", "pristine", "genuine", "nature", "human", "au"), AUTHENTIC
    ),
    **dict.fromkeys(("ai", "generated", "synthetic"), "ai_generated"),
    **dict.fromkeys(("forged", "manipulated", "tp"), TAMPERED),
    "spliced": "splice",
    "splicing": "splice",
    "copymove": "copy_move",
}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@functools.lru_cache(maxsize=1024)
def plain_name(text: str) -> str:
    """`Copy-Move`, ` copy move` and `copy_move` are one name."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def label_named(name: str, synonyms: Mapping[str, str]) -> str | None:
    name = plain_name(name)
    return synonyms.get(name, name if name in LABELS else None)


def training_positives(detector: DetectorName) -> tuple[str, ...]:
    return (detector, TAMPERED) if detector in EDIT_DETECTORS else (detector,)
