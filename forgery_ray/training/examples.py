"""Which rows of the data a detector learns from, and as which class."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from forgery_ray import storage
from forgery_ray.errors import ItemError, UsageError
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.labels import AUTHENTIC, DetectorName, training_positives
from forgery_ray.sources.source import Item

FETCH_THREADS = 16


class Example(NamedTuple):
    uri: str
    forged: bool
    group: str | None = None
    sha256: str = ""


class Inspection(NamedTuple):
    sha256: str
    error_code: str


def select_examples(items: Iterable[Item], detector: DetectorName) -> tuple[list[Example], Counter[str]]:
    """The examples, and a count by label of the rows left out. Another kind of forgery is never authentic."""
    examples, left_out = [], Counter[str]()
    for item in items:
        label, group = item.get("label"), item.get("group")
        if label in (AUTHENTIC, *training_positives(detector)):
            examples.append(
                Example(item["uri"], label != AUTHENTIC, None if group in (None, "") else str(group))
            )
        else:
            left_out[label or "unlabelled"] += 1
    return examples, left_out


def require_both_classes(examples: Sequence[Example], detector: DetectorName, kind: str = "image") -> None:
    for forged, labels in ((False, (AUTHENTIC,)), (True, training_positives(detector))):
        if not any(example.forged == forged for example in examples):
            raise UsageError(
                f"The data has no {kind} labelled {' or '.join(labels)}; "
                "labels come from a manifest's `label` column or from folders named after them."
            )


def inspect(uris: Sequence[str]) -> list[Inspection]:
    """Read every image once before training, so that no worker later comes up short of a batch."""
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(_inspect, uris))


def readable_examples(
    examples: Sequence[Example], inspections: Iterable[Inspection]
) -> tuple[list[Example], Counter[str]]:
    """The examples that could be read, and a count by error code of the others."""
    readable, unreadable = [], Counter[str]()
    for example, (sha256, error_code) in zip(examples, inspections, strict=True):
        if error_code:
            unreadable[error_code] += 1
        else:
            readable.append(example._replace(sha256=sha256))
    return readable, unreadable


def fingerprint(examples: Iterable[Example]) -> str:
    """Follows content, classes and groups, so a dataset that has only moved is the same dataset."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(repr((example.sha256, example.forged, example.group)).encode())
    return digest.hexdigest()


def _inspect(uri: str) -> Inspection:
    try:
        content = storage.read_bytes(uri, MAX_BYTES)
        decode(content)
    except ItemError as error:
        return Inspection("", error.code)
    return Inspection(hashlib.sha256(content).hexdigest(), "")
