"""Which rows of the data a detector learns from, and as which class."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from forgery_ray import storage
from forgery_ray.errors import ItemError, JobFailed, UsageError
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.iteration import batched
from forgery_ray.labels import AUTHENTIC, QUEUE_COLUMN, UNLABELLED, DetectorName, training_positives
from forgery_ray.sources.source import Item, group_of, split_of
from forgery_ray.training.recipe import Samples

FETCH_THREADS = 16


class Example(NamedTuple):
    uri: str
    forged: bool
    group: str | None = None
    sha256: str = ""
    split: str | None = None  # Where the data itself says so.


class Labels(NamedTuple):
    """The labels that stand for each class, and the classes that the data itself must hold."""

    authentic: tuple[str, ...]
    forged: tuple[str, ...]
    needed: tuple[bool, ...]

    @classmethod
    def of(cls, detector: DetectorName, samples: Samples) -> "Labels":
        if samples.kind == "whole_images":
            return cls((AUTHENTIC,), tuple(samples.positives or training_positives(detector)), (False, True))
        # A crop of a real splice may miss the edit, and a `tampered` image may hold no copy.
        return cls((AUTHENTIC, UNLABELLED), () if samples.kind == "splices" else (detector,), (False,))


class Inspection(NamedTuple):
    sha256: str
    error_code: str


def select_examples(items: Iterable[Item], labels: Labels) -> tuple[list[Example], Counter[str]]:
    """The examples, and a count by label of the rows left out. Another kind of forgery is never authentic."""
    examples, left_out = [], Counter[str]()
    for item in items:
        label = item.get("label") or UNLABELLED
        if label in (*labels.authentic, *labels.forged):
            # A moderator's decision is about content, and another file may have taken its address since.
            decided = (item.get("sha256") or "") if item.get(QUEUE_COLUMN) else ""
            examples.append(
                Example(item["uri"], label in labels.forged, group_of(item), decided, split_of(item))
            )
        else:
            left_out[label] += 1
    return examples, left_out


def require_classes(examples: Sequence[Example], labels: Labels, kind: str = "image") -> None:
    for forged in labels.needed:
        if not any(example.forged == forged for example in examples):
            raise UsageError(
                f"The data has no {kind} labelled {' or '.join(labels.forged if forged else [AUTHENTIC])}; "
                "labels come from a manifest's `label` column or from folders named after them."
            )


def inspect(uris: Sequence[str]) -> list[Inspection]:
    """Read every image once before training, so that no worker later comes up short of a batch."""
    inspections = list[Inspection]()
    with ThreadPoolExecutor(FETCH_THREADS) as threads:
        for batch in batched(uris, FETCH_THREADS):
            # Decoded on this thread, or each of the others would keep the memory of its largest image.
            inspections += map(
                _inspect, [threads.submit(storage.read_bytes, uri, MAX_BYTES) for uri in batch]
            )
    return inspections


def readable_examples(
    examples: Sequence[Example], inspections: Iterable[Inspection]
) -> tuple[list[Example], Counter[str]]:
    """The examples that could be read, and a count by error code of the others."""
    readable, unreadable = [], Counter[str]()
    for example, (sha256, error_code) in zip(examples, inspections, strict=True):
        if error_code == "storage_error":  # It may pass, and leaving the image out would change the dataset.
            raise JobFailed(f"The store failed while {example.uri} was read; run the command again.")
        if error_code:
            unreadable[error_code] += 1
        elif example.sha256 not in ("", sha256):
            unreadable["changed_since_the_decision"] += 1
        else:
            readable.append(example._replace(sha256=sha256))
    readable.sort(key=lambda example: repr(example[:0:-1]))  # Stores list in different orders.
    return readable, unreadable


def fingerprint(examples: Iterable[Example]) -> str:
    """Follows content, classes, groups and splits, so a dataset that has only moved is the same dataset."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(repr(example[1:]).encode())
    return digest.hexdigest()


def _inspect(fetch: Future[bytes]) -> Inspection:
    try:
        decode(content := fetch.result())
    except ItemError as error:
        return Inspection("", error.code)
    return Inspection(hashlib.sha256(content).hexdigest(), "")
