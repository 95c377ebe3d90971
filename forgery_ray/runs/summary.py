"""What `run.json` holds."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from forgery_ray.detectors.card import Calibration, Thresholds
from forgery_ray.labels import DetectorName

MIN_FETCH_ERRORS = 10
COUNTED_COLUMNS = {
    "status": "status",
    "errors": "error_code",
    "verdicts": "verdict",
    "labels": "label",
    "model_versions": "model_version",
}


class DetectorSummary(BaseModel):
    bundle: str  # An address, or "packaged".
    architecture: str
    weights_sha256: str
    trained_on: str | None = None
    calibration: Calibration | None
    thresholds: Thresholds


class Counts(BaseModel):
    """Of every row in the output, whichever job wrote it."""

    rows: int = 0
    status: Counter[str] = Field(default_factory=lambda: Counter(ok=0, error=0))
    errors: Counter[str] = Field(default_factory=Counter)
    verdicts: Counter[str] = Field(default_factory=lambda: Counter({"flag": 0, "review": 0, "pass": 0}))
    labels: Counter[str] = Field(default_factory=Counter)
    model_versions: Counter[str] = Field(default_factory=Counter)

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        counts = cls(rows=rows.num_rows)
        for name, column in COUNTED_COLUMNS.items():
            tally = pc.value_counts(rows[column].drop_null()).to_pylist()
            getattr(counts, name).update({each["values"]: each["counts"] for each in tally})
        return counts

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> Self:
        counts = cls()
        for part in parts:
            counts.rows += part.rows
            for name in COUNTED_COLUMNS:
                getattr(counts, name).update(getattr(part, name))
        return counts


class Inputs(BaseModel):
    """What this job did with its inputs. `listed` is the sum of the next six; `gone` is the other rows."""

    listed: int = 0
    new: int = 0
    replaced: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    unchecked: int = 0
    gone: int = 0
    unread_shards: int = 0
    new_unfetched: int = 0
    fetch_errors: Counter[str] = Field(default_factory=Counter)

    def outcomes(self) -> dict[str, int]:
        names = ("new", "replaced", "updated", "unchanged", "deleted", "unchecked", "gone")
        return {name: count for name in names if (count := getattr(self, name))}

    def accounts_for(self, rows: int) -> bool:
        return self.listed + self.gone == sum(self.outcomes().values()) == rows


class Timings(BaseModel):
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    first_rows_seconds: float | None = None
    total_seconds: float | None = None
    images_per_second: float | None = None

    def elapsed(self) -> float:
        return (datetime.now(UTC) - self.started_at).total_seconds()


class Owner(BaseModel):
    """The job that is writing the run, or was when it was killed."""

    host: str
    pid: int = Field(gt=0)
    seen_at: datetime


class RunSummary(BaseModel):
    product: Literal["forgery-ray"] = "forgery-ray"
    format_version: Literal[1] = 1
    complete: bool = False
    failure: str | None = None
    owner: Owner | None = None
    settings: dict[str, Any]
    model_version: str
    detectors: dict[DetectorName, DetectorSummary]
    is_sharded: bool = False
    alteration: str | None = None
    workers: int = 0
    runtimes: list[dict[str, str]] = Field(default_factory=list)
    inputs: Inputs = Field(default_factory=Inputs)
    counts: Counts = Field(default_factory=Counts)
    timings: Timings = Field(default_factory=Timings)


def failure_of(counts: Counts, inputs: Inputs, max_error_rate: float) -> str | None:
    """Why a run that reached the end of its input has still failed."""
    if not inputs.accounts_for(counts.rows):
        return (
            f"{counts.rows:,} rows do not match {inputs.listed:,} inputs and {inputs.gone:,} that have gone."
        )
    if not counts.status["ok"]:
        return f"No image could be scored ({_causes(counts.errors)})."
    unfetched = inputs.fetch_errors.total()
    if unfetched >= MIN_FETCH_ERRORS and unfetched > max_error_rate * inputs.listed:
        causes = _causes(inputs.fetch_errors)
        return f"{unfetched:,} of {inputs.listed:,} inputs could not be fetched ({causes})."
    if inputs.new_unfetched == inputs.new >= MIN_FETCH_ERRORS:  # However many earlier nights went well.
        return f"None of the {inputs.new:,} new inputs could be fetched ({_causes(inputs.fetch_errors)})."
    if inputs.unread_shards:
        return f"{inputs.unread_shards:,} shards could not be read ({_causes(inputs.fetch_errors)})."
    return None


def _causes(errors: Counter[str]) -> str:
    return ", ".join(f"{count:,} {code}" for code, count in errors.most_common())
