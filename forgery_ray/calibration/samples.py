"""The images that thresholds are set on. A review queue holds only high scores, so it is no sample."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forgery_ray import storage
from forgery_ray.detectors.verdict import PROVENANCE
from forgery_ray.errors import UsageError
from forgery_ray.labels import AUTHENTIC, QUEUE_COLUMN
from forgery_ray.runs.database import verdicts_of
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import RunSummary
from forgery_ray.settings import CalibrateSettings
from forgery_ray.sources.inputs import open_source
from forgery_ray.sources.source import Item

log = logging.getLogger(__name__)


class Sample(NamedTuple):
    summary: RunSummary
    rows: pa.Table  # One for each different file.
    is_assumed: np.ndarray | None = None  # With decisions: which count as authentic for want of one.


def sample_of(settings: CalibrateSettings) -> Sample:
    if settings.decisions:
        return _traffic(settings.run, _decisions_in(settings.decisions))
    if storage.is_file(settings.run):
        decisions = _decisions_in(settings.run)
        return _traffic(_reviewed_run(decisions, settings.run), decisions)
    run = RunOutput(settings.run)
    summary = run.read_finished_summary()
    columns = ["sha256", "label", *_score_columns(summary)]
    rows = run.labelled_rows(
        [*columns, "uri", "forgery_score", "input_sha256", QUEUE_COLUMN], summary.model_version
    )
    if QUEUE_COLUMN in rows.column_names:
        is_queued = pa.array([bool(each) for each in rows[QUEUE_COLUMN].to_pylist()], pa.bool_())
        if 0 < is_queued.true_count == len(rows):
            return _traffic_of_screened_queue(rows.drop_columns("sha256").to_pylist(), summary, run)
        if is_queued.true_count:
            log.warning("%d images came from a review queue, and are left out.", is_queued.true_count)
        rows = rows.filter(pc.invert(is_queued))
    scored = rows.filter(pc.field("forgery_score").is_valid())
    return Sample(summary, scored.group_by(columns, use_threads=False).aggregate([]))


def _decisions_in(manifest: str) -> list[Item]:
    return [item for item in open_source(manifest, manifest).items() if item.get("label")]


def _reviewed_run(decisions: Iterable[Item], origin: str) -> str:
    runs = {str(decision.get(QUEUE_COLUMN) or "") for decision in decisions}
    if len(runs) != 1 or RunOutput(run := runs.pop() or origin).read_summary()[0] is None:
        raise UsageError(
            f"{origin} does not name one existing run in a `{QUEUE_COLUMN}` column. Images chosen by "
            "score are no random sample: give the whole run as RUN, and the decisions as --decisions."
        )
    return run


def _traffic_of_screened_queue(decisions: list[Item], queue: RunSummary, run: RunOutput) -> Sample:
    sample = _traffic(_reviewed_run(decisions, run.folder), decisions)
    weights = [
        {name: d.weights_sha256 for name, d in own.detectors.items()} for own in (queue, sample.summary)
    ]
    if weights[0] != weights[1]:
        raise UsageError(
            f"{run.folder} holds a review queue, which is no random sample, and other models chose it. "
            "Screen all the traffic with these models, and calibrate on that run with --decisions."
        )
    return sample


def _traffic(folder: str, decisions: list[Item]) -> Sample:
    """Every file that nobody called forged counts as authentic. A forgery among them errs high."""
    run = RunOutput(folder)
    summary = run.read_finished_summary()
    scores = ", ".join(f"max({column}) AS {column}" for column in _score_columns(summary))
    # A decision that names its content is not about another file that has taken the address since.
    marks = pa.Table.from_pylist(
        [each | {"sha256": each.get("input_sha256") or each.get("sha256") or None} for each in decisions],
        pa.schema(dict.fromkeys(("uri", "label", "sha256"), pa.string())),
    )
    with verdicts_of(run) as database:
        if QUEUE_COLUMN in database.table("verdicts").columns:
            raise UsageError(
                f"{folder} holds a review queue. With decisions, RUN is the run that they were made on."
            )
        database.register("marks", marks)
        rows = database.sql(
            f"""
            WITH marked AS (
                SELECT coalesce(marks.sha256, verdicts.sha256) AS sha256, marks.label
                FROM marks LEFT JOIN verdicts USING (uri)
            ), labelled AS (
                SELECT verdicts.* REPLACE (coalesce(marked.label, verdicts.label) AS label)
                FROM verdicts LEFT JOIN (SELECT DISTINCT * FROM marked) AS marked USING (sha256)
                WHERE model_version = $1 AND forgery_score IS NOT NULL
                    AND (marked.label IS NOT NULL OR detector IS DISTINCT FROM $3)
            )
            SELECT coalesce(min(nullif(label, $2)), $2) AS label, count(label) = 0 AS is_assumed, {scores}
            FROM labelled GROUP BY sha256 ORDER BY sha256
            """,
            params=[summary.model_version, AUTHENTIC, PROVENANCE],
        ).to_arrow_table()
    is_assumed = rows["is_assumed"].to_numpy()
    if is_assumed.all():
        raise UsageError(f"None of the decisions is about a scored image of {folder}.")
    log.info("Using all of %s, in which %d different files have a decision.", folder, (~is_assumed).sum())
    return Sample(summary, rows, is_assumed)


def _score_columns(summary: RunSummary) -> list[str]:
    return [f"{name}_score" for name in summary.detectors]
