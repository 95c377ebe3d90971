"""The `audit` job: what a dataset holds, where it leaks, and what gives its labels away."""

import hashlib
import logging
import posixpath
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from forgery_ray import storage
from forgery_ray.errors import ItemError, UsageError
from forgery_ray.evaluation.shortcuts import Shortcut, find_shortcut
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.images.metadata import describe
from forgery_ray.iteration import batched
from forgery_ray.labels import AUTHENTIC, UNLABELLED
from forgery_ray.progress import Progress
from forgery_ray.settings import AuditSettings
from forgery_ray.sources.inputs import open_files
from forgery_ray.sources.source import group_of, split_of

log = logging.getLogger(__name__)

THREADS = 8
QUICK_IMAGES = 200  # Of each class.
WORRYING = 0.7


class Specimen(NamedTuple):
    uri: str
    label: str | None
    group: str | None
    split: str | None
    error_code: str | None = None
    sha256: str = ""
    likeness: bytes = b""  # Shared by a picture's resized and re-encoded copies.
    metadata: dict[str, Any] = {}  # noqa: RUF012


class Repeats(NamedTuple):
    """Sets of images that share something."""

    sets: int
    images: int
    across_labels: int
    across_splits: int
    example: list[str]


@dataclass(frozen=True)
class Audit:
    labels: Counter[str]
    splits: Counter[str]
    unreadable: Counter[str]
    formats: dict[str, Counter[str]]  # By label, and so are the sizes.
    sizes: dict[str, Counter[tuple[int, int]]]
    identical: Repeats
    alike: Repeats
    scenes: Repeats
    shortcut: Shortcut | None


def run_audit(settings: AuditSettings) -> Audit:
    items = open_files(settings.data, "", settings.labels)
    everything = _examined([Specimen(i["uri"], i.get("label"), group_of(i), split_of(i)) for i in items])
    if not (readable := [each for each in everything if not each.error_code]):
        raise UsageError(f"No image of {settings.data} could be read.")
    formats, sizes = defaultdict[str, Counter](Counter), defaultdict[str, Counter](Counter)
    for each in readable:
        formats[each.label or UNLABELLED][each.metadata["format"]] += 1
        sizes[each.label or UNLABELLED][each.metadata["width"], each.metadata["height"]] += 1
    return Audit(
        labels=Counter(each.label or UNLABELLED for each in everything),
        splits=Counter(each.split for each in everything if each.split),
        unreadable=Counter(each.error_code for each in everything if each.error_code),
        formats=dict(formats),
        sizes=dict(sizes),
        identical=_repeats(readable, lambda each: each.sha256),
        alike=_repeats(readable, lambda each: each.likeness),
        scenes=_repeats(readable, lambda each: each.group),
        shortcut=_shortcut(readable),
    )


def quick_audit(examples: Sequence[Any]) -> float | None:
    """Logs the metadata-only accuracy of a sample of a training's examples, and returns it."""
    classes = [[example for example in examples if example.forged == forged] for forged in (False, True)]
    if not all(classes):
        return None
    sample = [each for own in classes for each in random.Random(0).sample(own, min(len(own), QUICK_IMAGES))]
    found = _examined(
        [Specimen(e.uri, "forged" if e.forged else AUTHENTIC, e.group, e.split) for e in sample]
    )
    if (shortcut := _shortcut(each for each in found if not each.error_code)) is None:
        log.info("Metadata-only accuracy: too few images or groups to tell")
        return None
    for line in shortcut.lines():
        log.info("%s", line)
    if shortcut.accuracy >= WORRYING:
        log.warning("A network can learn that in place of the forgery, so a good score here may not be real.")
    return shortcut.accuracy


def _examined(specimens: Sequence[Specimen]) -> list[Specimen]:
    found: list[Specimen] = []
    with ThreadPoolExecutor(THREADS) as threads, Progress("images") as progress:
        for batch in batched(specimens, 256):
            found += threads.map(_examine, batch)
            progress.advance(len(batch), sum(bool(each.error_code) for each in found[-len(batch) :]))
            progress.show(len(specimens), is_final=True)
    return found


def _examine(specimen: Specimen) -> Specimen:
    try:
        content = storage.read_bytes(specimen.uri, MAX_BYTES)
        grey = decode(content).picture.square(9).mean(2)
    except ItemError as error:
        return specimen._replace(error_code=error.code)
    brighter = grey[:, 1:] > grey[:, :-1]
    is_ramp = not 0.2 < brighter.mean() < 0.8  # Those would all match.
    return specimen._replace(
        sha256=hashlib.sha256(content).hexdigest(),
        likeness=b"" if is_ramp else np.packbits(brighter).tobytes(),
        metadata=describe(content) | {"file suffix": posixpath.splitext(specimen.uri)[1]},
    )


def _repeats(specimens: Iterable[Specimen], key: Callable[[Specimen], Any]) -> Repeats:
    by_key = defaultdict(list)
    for each in specimens:
        by_key[key(each)].append(each)
    sets = [own for shared, own in by_key.items() if shared and len(own) > 1]
    mixed = [own for own in sets if len({each.label for each in own} - {None}) > 1]
    crossing = [own for own in sets if len({each.split for each in own} - {None}) > 1]
    example = next(iter(crossing or mixed or sets), [])
    return Repeats(
        len(sets), sum(map(len, sets)), len(mixed), len(crossing), [each.uri for each in example[:3]]
    )


def _shortcut(specimens: Iterable[Specimen]) -> Shortcut | None:
    labelled = [each for each in specimens if each.label]
    return find_shortcut(
        [each.metadata for each in labelled],
        [each.label != AUTHENTIC for each in labelled],
        [each.group or each.sha256 for each in labelled],
    )
