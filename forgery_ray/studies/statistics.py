"""Means, deviations and paired tests over a study's repeats."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from forgery_ray.studies.plan import DATA, Run

Entry = dict[str, Any]
Cell = tuple[tuple[str, str], ...]

FIGURES = ("accuracy", "auc", "f1", "recall", "specificity", "loss")
TESTED = ("accuracy", "auc")


def summarise(runs: Sequence[Run], results: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """An entry for each cell on each dataset, and one for each test."""
    by_repeat = defaultdict[tuple[Cell, str], dict[int, Entry]](dict)
    for run, result in zip(runs, results, strict=True):
        cell, own = tuple(run.cell.items()), run.cell[DATA]
        by_repeat[cell, own] |= {} if "failure" in result else {run.repeat: result["held_out"]}
        for name, figures in result.get("other_data", {}).items():
            by_repeat[cell, name][run.repeat] = figures
    means = [
        {**dict(cell), "measured_on": name, "repeats": len(own), **dict(_spread(list(own.values())))}
        for (cell, name), own in by_repeat.items()
    ]
    held_out = {cell: own for (cell, name), own in by_repeat.items() if name == dict(cell)[DATA]}
    return means, [test for figure in TESTED for test in _corrected(list(_tests(held_out, figure)))]


def _spread(repeats: Sequence[Entry]) -> Iterator[tuple[str, float | None]]:
    for name in FIGURES:
        values = [figures[name] for figures in repeats if figures[name] is not None]
        yield f"{name}_mean", float(np.mean(values)) if values else None
        yield f"{name}_std", float(np.std(values, ddof=1)) if len(values) > 1 else None


def _tests(cells: dict[Cell, dict[int, Entry]], figure: str) -> Iterator[Entry]:
    """Each pair of cells that differ on one axis alone."""
    lines = defaultdict[tuple[str, Cell], list[Cell]](list)
    for cell in cells:
        for axis, _ in cell:
            lines[axis, tuple(each for each in cell if each[0] != axis)].append(cell)
    for (axis, _), line in lines.items():
        for first, second in itertools.combinations(line, 2):
            pairs = [
                (own[figure], cells[second][n][figure])
                for n, own in cells[first].items()
                if n in cells[second]
            ]
            if len(pairs) > 1 and None not in itertools.chain(*pairs):
                differences = np.array([theirs - ours for ours, theirs in pairs], float)
                # With no spread there is no t, and equal differences from so few repeats prove nothing.
                test = stats.ttest_1samp(differences, 0) if np.ptp(differences) > 1e-12 else None
                yield {
                    **dict(first),
                    "axis": axis,
                    "against": dict(second)[axis],
                    "figure": figure,
                    "pairs": len(pairs),
                    "difference": float(differences.mean()),
                    "t": float(test.statistic) if test else None,
                    "p": float(test.pvalue) if test else None,
                }


def _corrected(tests: list[Entry]) -> list[Entry]:
    """Holm's correction: among many tests, some pass by chance."""
    ranked, least = sorted((test for test in tests if test["p"] is not None), key=lambda test: test["p"]), 0.0
    for rank, test in enumerate(ranked):
        test["p_holm"] = least = min(max(least, (len(ranked) - rank) * test["p"]), 1)
    return [test | {"p_holm": test.get("p_holm")} for test in tests]
