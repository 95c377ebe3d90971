"""Figures that depend on ranks, and how far they would move on another sample of scenes."""

from typing import NamedTuple

import numpy as np

FALSE_ALARM_RATES = {"recall_at_0.1%": 0.001, "recall_at_1%": 0.01}
MOST_DRAWS, FEWEST_DRAWS, ROWS_IN_ALL_DRAWS = 1000, 200, 10**8


class Estimate(NamedTuple):
    """With its 95% interval, which is None when there are too few groups for one."""

    value: float
    low: float | None
    high: float | None


def estimates(
    forged: np.ndarray, scores: np.ndarray, raised: np.ndarray, groups: np.ndarray
) -> dict[str, Estimate]:
    """Whole groups are drawn, because the forgeries of one scene are not separate pieces of evidence."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    numbers = np.unique(groups, return_inverse=True)[1]
    count, rng, is_right = numbers.max() + 1, np.random.default_rng(0), forged == raised

    def figures(weights: np.ndarray) -> list[float] | None:
        positives, negatives = (np.bincount(ranks, weights * part) for part in (forged, ~forged))
        if not (positives.any() and negatives.any()):
            return None
        recall, alarms = (np.append(0, part.cumsum() / part.sum()) for part in (positives, negatives))
        at_rates = [recall[alarms.searchsorted(rate + 1e-12) - 1] for rate in FALSE_ALARM_RATES.values()]
        return [np.trapezoid(recall, alarms), np.average(is_right, weights=weights), *at_rates]

    values, names = figures(np.ones(len(scores))) or [], ("roc_auc", "accuracy", *FALSE_ALARM_RATES)
    if min(len(np.unique(numbers[part])) for part in (forged, ~forged)) < 2:
        return {name: Estimate(float(value), None, None) for name, value in zip(names, values, strict=True)}
    draws = range(np.clip(ROWS_IN_ALL_DRAWS // len(scores), FEWEST_DRAWS, MOST_DRAWS))
    drawn = (figures(np.bincount(rng.integers(count, size=count), minlength=count)[numbers]) for _ in draws)
    ends = np.percentile(list(filter(None, drawn)), [2.5, 97.5], axis=0).T.tolist()
    return {name: Estimate(float(value), *own) for name, value, own in zip(names, values, ends, strict=True)}
