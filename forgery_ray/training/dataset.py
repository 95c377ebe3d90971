"""A dataset as one detector learns from it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from forgery_ray import storage
from forgery_ray.sources.inputs import open_files
from forgery_ray.sources.manifests import write_manifest
from forgery_ray.sources.source import Synonyms
from forgery_ray.training.examples import (
    Example,
    Inspection,
    Labels,
    fingerprint,
    readable_examples,
    require_classes,
    select_examples,
)
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import Splits

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    location: str
    output: str
    synonyms: Synonyms
    labels: Labels
    examples: list[Example]
    left_out: Counter[str]
    unreadable: Counter[str] = field(default_factory=Counter)

    @classmethod
    def listed(cls, location: str, output: str, synonyms: Synonyms, labels: Labels) -> "Dataset":
        examples, left_out = select_examples(open_files(location, output, synonyms), labels)
        require_classes(examples, labels)
        return cls(location, output, synonyms, labels, examples, left_out)

    def inspected(self, inspect: Callable[[Sequence[Example]], Iterable[Inspection]]) -> "Dataset":
        """Without the images that cannot be read."""
        examples, unreadable = readable_examples(self.examples, inspect(self.examples))
        log_counts("Left out for their label", self.left_out)
        log_counts("Left out as unusable", unreadable)
        require_classes(examples, self.labels, "readable image")
        return replace(self, examples=examples, unreadable=unreadable)

    def suited(self, recipe: Recipe) -> Recipe:
        return recipe if any(example.forged for example in self.examples) else recipe.for_photographs_alone()

    def about(self, splits: Splits) -> dict[str, Any]:
        """For the card."""
        sizes = {
            name: Counter("forged" if example.forged else "authentic" for example in part)
            for name, part in splits._asdict().items()
            if part
        }
        return {
            "name": storage.short_name(self.location),
            "fingerprint": fingerprint(self.examples),
            "splits": sizes,
            "left_out": self.left_out,
            "unreadable": self.unreadable,
        }

    def write_held_out(self, uri: str, splits: Splits, overwrite: bool = True) -> None:
        """A manifest of the test set, or of the validation set where there is none."""
        held_out = {example.uri for example in splits.test or splits.validation}
        items = open_files(self.location, self.output, self.synonyms)
        write_manifest(uri, [item | {"split": None} for item in items if item["uri"] in held_out], overwrite)


def log_counts(subject: str, counts: Counter[str]) -> None:
    if counts:
        log.info("%s: %s", subject, ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())))
