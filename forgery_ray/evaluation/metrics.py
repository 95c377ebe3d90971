"""Each detector's figures, and the combination's, from a run's labelled rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn import metrics

from forgery_ray.detectors.card import Thresholds
from forgery_ray.labels import AUTHENTIC, DETECTORS, DetectorName

Entry = dict[str, Any]

FORMAT_VERSION = 1
COMBINED = "combined"
NO_SCORE = -1.0  # Errors and abstentions rank below every real score.
COLUMNS = ("label", "shard", "status", "forgery_score", *(f"{name}_score" for name in DETECTORS))

COUNTS = ("images", "positives", "negatives", "errors", "abstentions")
CONFUSION = ("tn", "fp", "fn", "tp")
RATES = ("accuracy", "precision", "recall", "f1", "specificity", "roc_auc", "average_precision")
AT_FLAG = ("flag_threshold", "flag_recall", "flag_false_alarm_rate")
SCHEMA = pa.schema(
    [
        ("shard", pa.string()),
        ("detector", pa.string()),
        ("threshold", pa.float64()),
        *((name, pa.int64()) for name in (*COUNTS, *CONFUSION)),
        *((name, pa.float64()) for name in (*RATES, *AT_FLAG)),
        ("thresholds", pa.map_(pa.string(), pa.float64())),
    ]
)


def measure(labelled: pa.Table, thresholds: Mapping[DetectorName, Thresholds]) -> list[Entry]:
    """Entries for the whole run, whose `shard` is None, and then for each shard."""
    by_shard = labelled.sort_by("shard")
    entries, start = list(_entries(labelled, None, thresholds)), 0
    for shard in pc.value_counts(by_shard["shard"]).to_pylist():
        entries += _entries(by_shard.slice(start, shard["counts"]), shard["values"], thresholds)
        start += shard["counts"]
    return entries


def as_table(entries: Sequence[Entry]) -> pa.Table:
    return pa.Table.from_pylist(list(entries), SCHEMA)


def as_document(entries: Sequence[Entry]) -> dict[str, Any]:
    shards: dict[str | None, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        figures = {
            name: entry[name] for name in SCHEMA.names if name not in ("shard", "detector", *CONFUSION)
        }
        figures["confusion_matrix"] = {name: entry[name] for name in CONFUSION}
        shards[entry["shard"]][entry["detector"]] = figures
    return {"format_version": FORMAT_VERSION, "overall": shards.pop(None), "shards": shards}


def figures_of(forged: NDArray[np.bool_], scores: NDArray[np.float64], raised: NDArray[np.bool_]) -> Entry:
    """A figure that needs a class which is absent is None, never a number that looks measured."""
    figures: Entry = dict.fromkeys(RATES) | dict.fromkeys(CONFUSION, 0)
    if len(forged):
        counts = metrics.confusion_matrix(forged, raised, labels=[False, True]).ravel().tolist()
        figures |= dict(zip(CONFUSION, counts, strict=True))
        figures["accuracy"] = float(metrics.accuracy_score(forged, raised))
        figures["specificity"] = _share(~raised[~forged])
    if forged.any():
        rates = metrics.precision_recall_fscore_support(forged, raised, average="binary", zero_division=0)
        figures |= dict(zip(("precision", "recall", "f1"), map(float, rates[:3]), strict=True))
    if forged.any() and not forged.all():
        figures["roc_auc"] = float(metrics.roc_auc_score(forged, scores))
        figures["average_precision"] = float(metrics.average_precision_score(forged, scores))
    return figures


def _entries(
    rows: pa.Table, shard: str | None, thresholds: Mapping[DetectorName, Thresholds]
) -> Iterator[Entry]:
    for detector, own in thresholds.items():
        own_rows = rows.filter(pc.field("label").isin([AUTHENTIC, detector]))
        yield {"shard": shard, "detector": detector, **_entry(own_rows, f"{detector}_score", {detector: own})}
    yield {"shard": shard, "detector": COMBINED, **_entry(rows, "forgery_score", thresholds)}


def _entry(rows: pa.Table, column: str, thresholds: Mapping[DetectorName, Thresholds]) -> Entry:
    forged = pc.not_equal(rows["label"], AUTHENTIC).to_numpy()
    errors = int(pc.equal(rows["status"], "error").to_numpy().sum())
    raised, flagged = raised_and_flagged(rows, thresholds)
    can_flag = any(at.flag is not None for at in thresholds.values())
    return {
        "threshold": _common([at.review for at in thresholds.values()]),
        "thresholds": {detector: at.review for detector, at in thresholds.items()},
        "images": len(rows),
        "positives": int(forged.sum()),
        "negatives": int((~forged).sum()),
        "errors": errors,
        "abstentions": rows[column].null_count - errors,
        **figures_of(forged, scores_of(rows, column), raised),
        "flag_threshold": _common([at.flag for at in thresholds.values()]),
        "flag_recall": _share(flagged[forged]) if can_flag else None,
        "flag_false_alarm_rate": _share(flagged[~forged]) if can_flag else None,
    }


def raised_and_flagged(rows: pa.Table, thresholds: Mapping[DetectorName, Thresholds]) -> NDArray[np.bool_]:
    raised, flagged = both = np.zeros((2, len(rows)), bool)
    for detector, at in thresholds.items():
        scores = scores_of(rows, f"{detector}_score")
        flagged |= scores >= (np.inf if at.flag is None else at.flag)
        raised |= flagged | (scores >= at.review)
    return both


def scores_of(rows: pa.Table, column: str) -> NDArray[np.float64]:
    return rows[column].fill_null(NO_SCORE).to_numpy()


def _share(hits: NDArray[np.bool_]) -> float | None:
    return float(hits.mean()) if len(hits) else None


def _common(values: list[float | None]) -> float | None:
    return values[0] if len(set(values)) == 1 else None
