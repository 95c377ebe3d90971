"""Dividing examples into training, validation and test sets."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from forgery_ray.errors import UsageError
from forgery_ray.training.examples import Example
from forgery_ray.training.recipe import Split

log = logging.getLogger(__name__)


class Splits(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[Example]


def split_examples(examples: Sequence[Example], split: Split, seed: int) -> Splits:
    """The data's own division where it has one, and otherwise the recipe's."""
    given = Splits(*([example for example in examples if example.split == name] for name in Splits._fields))
    if len(given.train) in (0, len(examples)) or not (given.validation or given.test):
        return _divided(examples, split, seed)
    if unplaced := [example.uri for example in examples if not example.split]:
        raise UsageError(
            f"The data has its own splits, but {len(unplaced):,} images are in none: {unplaced[0]}"
        )
    if leaks := [unit for unit in _units(examples, split.keep_groups) if len({e.split for e in unit}) > 1]:
        log.warning(
            "%d scenes or files are in more than one of the data's splits: %s", len(leaks), leaks[0][0].uri
        )
    if not given.validation:
        return _divided(given.train, split.model_copy(update={"test": 0}), seed)._replace(test=given.test)
    _require_classes(_class_counts(examples), map(_class_counts, given))
    return given


def _divided(examples: Sequence[Example], split: Split, seed: int) -> Splits:
    """Stratified. A group stays in one set, and so do copies of one file."""
    shares = np.array([1 - split.validation - split.test, split.validation, split.test])
    totals = _class_counts(examples)
    wanted, held = shares[:, None] * totals, np.zeros((3, 2))
    units = _units(examples, split.keep_groups)
    np.random.default_rng(seed).shuffle(units)
    splits = Splits([], [], [])
    # Large units go first, while there is still room to even out what they unbalance.
    for unit in sorted(units, key=lambda unit: -len(unit) if len(unit) > len(examples) / 20 else 0):
        counts = _class_counts(unit)
        filled = held / np.maximum(wanted, 1e-9) @ counts
        emptiest = int(np.argmin(np.where(shares > 0, filled, np.inf)))
        held[emptiest] += counts
        splits[emptiest].extend(unit)
    _require_classes(totals, held)
    return splits


def _require_classes(totals: np.ndarray, held: Iterable[np.ndarray]) -> None:
    for name, counts in zip(("training", "validation"), held, strict=False):
        if not counts[totals > 0].all():
            raise UsageError(f"There are too few images or groups to put every class in the {name} set.")


def oversampled(examples: Sequence[Example], seed: int) -> list[Example]:
    from imblearn.over_sampling import RandomOverSampler  # Slow to import, and few recipes need it.

    positions = np.arange(len(examples))[:, None]
    chosen, _ = RandomOverSampler(random_state=seed).fit_resample(positions, [e.forged for e in examples])
    return [examples[position] for position in chosen[:, 0]]


def _class_counts(examples: Sequence[Example]) -> np.ndarray:
    return np.bincount([example.forged for example in examples], minlength=2)


def _units(examples: Sequence[Example], keep_groups: bool) -> list[list[Example]]:
    files = DisjointSet(example.sha256 or example.uri for example in examples)
    first_of_group: dict[str, str] = {}
    for example in examples:
        if keep_groups and example.group is not None:
            file = example.sha256 or example.uri
            files.merge(first_of_group.setdefault(example.group, file), file)
    units = defaultdict(list)
    for example in examples:
        units[files[example.sha256 or example.uri]].append(example)
    return list(units.values())
