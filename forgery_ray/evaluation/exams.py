"""A run's labelled rows, as one test for each detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import classification_report

from forgery_ray import storage
from forgery_ray.evaluation import metrics
from forgery_ray.evaluation.bootstrap import estimates
from forgery_ray.evaluation.pixels import pixel_figures
from forgery_ray.labels import AUTHENTIC, training_positives
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import RunSummary
from forgery_ray.sources.source import group_of

COLUMNS = (*metrics.COLUMNS, "uri", "sha256", "group", "mask", "pixel_counts")


@dataclass(frozen=True)
class Exam:
    detector: str
    model: str  # Its row in the matrix.
    data: str  # Its column.
    has_seen_data: bool
    rows: pa.Table
    forged: np.ndarray
    scores: np.ndarray
    raised: np.ndarray

    def figures(self) -> dict[str, Any]:
        about = self.rows.select(
            [name for name in ("uri", "sha256", "group") if name in self.rows.column_names]
        )
        groups = [group_of(row) or row["sha256"] or row["uri"] for row in about.to_pylist()]
        numbers = pa.array(groups).dictionary_encode().indices.to_numpy()
        labels, names = self.rows["label"].to_numpy(), [AUTHENTIC, "forged"]
        figures = metrics.figures_of(self.forged, self.scores, self.raised)
        intervals = estimates(self.forged, self.scores, self.raised, numbers)
        return {
            "detector": self.detector,
            "model": self.model,
            "data": self.data,
            "has_seen_data": self.has_seen_data,
            "positives": int(self.forged.sum()),
            "negatives": int((~self.forged).sum()),
            "unscored": int((self.scores == metrics.NO_SCORE).sum()),
            "groups": int(numbers.max() + 1),
            **figures,
            **{name: estimate.value for name, estimate in intervals.items()},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in intervals.items()},
            "per_class": classification_report(
                self.forged, self.raised, target_names=names, output_dict=True, zero_division=0
            ),
            "raised_by_label": {
                label: float(self.raised[labels == label].mean()) for label in sorted(set(labels))
            },
            "pixels": self._pixels(),
        }

    def _pixels(self) -> dict[str, Any] | None:
        if "mask" not in self.rows.column_names:
            return None
        counts = pa.Table.from_struct_array(pc.list_flatten(self.rows["pixel_counts"]).combine_chunks())
        own = counts.filter(pc.field("detector") == self.detector)
        if not len(own):
            return None
        figures = pixel_figures(*(np.stack(own[name].to_numpy()) for name in ("inside", "outside")))
        return figures and figures | {
            "masks_not_counted": pc.count(self.rows["mask"]).as_py() - figures["images"]
        }


def exams_of(folder: str, summary: RunSummary, columns: Sequence[str] = COLUMNS) -> Iterator[Exam]:
    """Those with both classes. A detector takes the labels that it learns, and the combination takes all."""
    labelled = RunOutput(folder).labelled_rows(columns, summary.model_version)
    data, detectors = storage.short_name(summary.settings["input"]), summary.detectors
    thresholds = {name: about.thresholds for name, about in detectors.items()}
    origins = {
        name: "packaged"
        if about.bundle == "packaged"
        else f"{about.trained_on or 'adopted'} {about.weights_sha256[:6]}"
        for name, about in detectors.items()
    }
    for name in (*detectors, metrics.COMBINED):
        if name in detectors:
            column, members = f"{name}_score", {name: thresholds[name]}
            rows = labelled.filter(pc.field("label").isin([AUTHENTIC, *training_positives(name)]))
        else:
            column, members, rows = "forgery_score", thresholds, labelled
        forged = pc.not_equal(rows["label"], AUTHENTIC).to_numpy()
        if forged.any() and not forged.all():
            yield Exam(
                detector=name,
                model=f"{name} ({', '.join(dict.fromkeys(origins[member] for member in members))})",
                data=data,
                has_seen_data=any(detectors[member].trained_on == data for member in members),
                rows=rows,
                forged=forged,
                scores=metrics.scores_of(rows, column),
                raised=metrics.raised_and_flagged(rows, members)[0],
            )
