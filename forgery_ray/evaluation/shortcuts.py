"""How well the label can be told without seeing a pixel."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

FOLDS = 5
MOST_IMAGES = 20_000
TELLING = 0.6


class Shortcut(NamedTuple):
    """Balanced accuracies, so that chance is one half however uneven the classes are."""

    accuracy: float
    giveaways: dict[str, float]  # The features that tell alone, best first.

    def lines(self) -> list[str]:
        named = ", ".join(f"{name} ({accuracy:.1%})" for name, accuracy in self.giveaways.items())
        return [
            f"Metadata-only accuracy: {self.accuracy:.1%}",
            "  (authentic against forged; cross-validated by group and balanced, so chance is 50%)",
            f"Features that give the label away: {named or 'none'}",
        ]


def find_shortcut(
    files: Sequence[dict[str, Any]], forged: Sequence[bool], groups: Sequence[str]
) -> Shortcut | None:
    """None when there are too few images of a class, or too few groups."""
    chosen = np.random.default_rng(0).permutation(len(files))[:MOST_IMAGES]
    truth, numbers = np.array(forged, bool)[chosen], np.unique(groups, return_inverse=True)[1][chosen]
    fewest = min(truth.sum(), (~truth).sum())
    if (
        fewest < FOLDS
        or min(len(set(numbers[part])) for part in (truth, ~truth)) < 2
        or len(set(numbers)) < FOLDS
    ):
        return None
    features = {
        name: np.unique([files[n][name] for n in chosen], return_inverse=True)[1] for name in files[0]
    }
    folds = list(StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(truth, truth, numbers))

    def accuracy(model: Any, *columns: np.ndarray) -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(
                balanced_accuracy_score(
                    truth, cross_val_predict(model, np.stack(columns, 1), truth, cv=folds)
                )
            )

    options = {"min_samples_leaf": 2, "class_weight": "balanced", "random_state": 0}
    alone = {
        name: accuracy(DecisionTreeClassifier(max_leaf_nodes=16, **options), own)
        for name, own in features.items()
    }
    beyond_chance = max(TELLING, 0.5 + 3 * np.sqrt((1 / truth.sum() + 1 / (~truth).sum()) / 16))
    giveaways = {
        name: alone[name]
        for name in sorted(alone, key=lambda name: -alone[name])
        if alone[name] >= beyond_chance
    }
    return Shortcut(
        accuracy(RandomForestClassifier(60, max_features=None, **options), *features.values()), giveaways
    )
