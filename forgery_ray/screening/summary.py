"""What `run.json` holds."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel, Field

from forgery_ray.detectors.card import Calibration, Thresholds
from forgery_ray.labels import DetectorName
from forgery_ray.storage import FETCH_ERROR_CODES

MIN_FETCH_ERRORS = 10


class DetectorSummary(BaseModel):
    bundle: str  # An address, or "packaged".
    architecture: str
    weights_sha256: str
    calibration: Calibration | None
    thresholds: Thresholds


class Counts(BaseModel):
    rows: int = 0
    status: Counter[str] = Field(default_factory=lambda: Counter(ok=0, error=0))
    errors: Counter[str] = Field(default_factory=Counter)
    verdicts: Counter[str] = Field(default_factory=lambda: Counter({"flag": 0, "review": 0, "pass": 0}))
    labels: Counter[str] = Field(default_factory=Counter)

    def add(self, rows: pa.Table) -> None:
        self.rows += rows.num_rows
        counters = {
            "status": self.status,
            "error_code": self.errors,
            "verdict": self.verdicts,
            "label": self.labels,
        }
        for column, counter in counters.items():
            counter.update(rows[column].drop_null().to_pylist())

    def failure(self, max_error_rate: float) -> str | None:
        """Why a run with a row for every input has still failed."""
        unfetched = sum(self.errors[code] for code in FETCH_ERROR_CODES)
        causes = ", ".join(f"{count:,} {code}" for code, count in self.errors.most_common())
        if not self.status["ok"]:
            return f"No image could be scored ({causes})."
        if unfetched >= MIN_FETCH_ERRORS and unfetched > max_error_rate * self.rows:
            return f"{unfetched:,} of {self.rows:,} inputs could not be fetched ({causes})."
        return None


class Timings(BaseModel):
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    first_rows_seconds: float | None = None
    total_seconds: float | None = None
    images_per_second: float | None = None

    def elapsed(self) -> float:
        return (datetime.now(UTC) - self.started_at).total_seconds()


class RunSummary(BaseModel):
    product: Literal["forgery-ray"] = "forgery-ray"
    format_version: Literal[1] = 1
    complete: bool = False
    failure: str | None = None
    settings: dict[str, Any]
    model_version: str
    detectors: dict[DetectorName, DetectorSummary]
    workers: int = 0
    runtimes: list[dict[str, str]] = Field(default_factory=list)
    counts: Counts = Field(default_factory=Counts)
    timings: Timings = Field(default_factory=Timings)
