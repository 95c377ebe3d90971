"""Screen images for splicing, copy-move and AI generation, and train the detectors that do it."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from forgery_ray.errors import ForgeryRayError, JobFailed, UsageError

if TYPE_CHECKING:
    from collections import Counter

    import pyarrow as pa

    from forgery_ray.detectors.card import Card
    from forgery_ray.evaluation.audit import Audit
    from forgery_ray.reporting.explain import Explanation
    from forgery_ray.runs.summary import RunSummary

__all__ = [
    "ForgeryRayError",
    "JobFailed",
    "UsageError",
    "adopt",
    "audit",
    "calibrate",
    "evaluate",
    "explain",
    "manifest",
    "query",
    "report",
    "screen",
    "study",
    "train",
]

Location = str | PathLike[str]


# The jobs are imported on use, so that `--help` and Ray's workers load only what they need.
def screen(
    input: Location, output: Location, *, config: Location | None = None, **options: Any
) -> RunSummary:
    """Write one verdict row for each image of `input` under `output`, and return the run's summary.

    `options` are the fields of `forgery_ray.settings.ScreenSettings`. They override the file `config`.
    """
    from forgery_ray.screening.job import run_screening
    from forgery_ray.settings import ScreenSettings

    return run_screening(ScreenSettings.load(config, input=input, output=output, **options))


def train(data: Location, output: Location, *, config: Location | None = None, **options: Any) -> Card:
    """Train one detector on `data`, add it to the bundle at `output`, and return its card.

    `options` are the fields of `forgery_ray.settings.TrainSettings`. They override the file `config`.
    """
    from forgery_ray.settings import TrainSettings
    from forgery_ray.training.job import run_training

    return run_training(TrainSettings.load(config, data=data, output=output, **options))


def calibrate(
    run: Location, bundle: Location, *, config: Location | None = None, **options: Any
) -> list[Card]:
    """Set the thresholds of `bundle` from the labelled `run`, and return its cards.

    `options` are the fields of `forgery_ray.settings.CalibrateSettings`. They override the file `config`.
    """
    from forgery_ray.calibration.job import run_calibration
    from forgery_ray.settings import CalibrateSettings

    return run_calibration(CalibrateSettings.load(config, run=run, bundle=bundle, **options))


def evaluate(*runs: Location, config: Location | None = None, **options: Any) -> dict[str, Any]:
    """Measure finished labelled runs side by side, and return what `evaluation.json` holds.

    `options` are the fields of `forgery_ray.settings.EvaluateSettings`. They override the file `config`.
    """
    from forgery_ray.evaluation.job import run_evaluation
    from forgery_ray.settings import EvaluateSettings

    return run_evaluation(EvaluateSettings.load(config, runs=list(runs) or None, **options))


def study(
    file: Location, output: Location, *, config: Location | None = None, **options: Any
) -> dict[str, Any]:
    """Run the grid of trainings that `file` describes, and return what `results.json` holds.

    `options` are the fields of `forgery_ray.settings.StudySettings`. They override the file `config`.
    """
    from forgery_ray.settings import StudySettings
    from forgery_ray.studies.job import run_study

    return run_study(StudySettings.load(config, file=file, output=output, **options))


def explain(image: Location, *, config: Location | None = None, **options: Any) -> Explanation:
    """Score one image in this process, and draw its evidence if `output` is given.

    `options` are the fields of `forgery_ray.settings.ExplainSettings`. They override the file `config`.
    """
    from forgery_ray.reporting.explain import explain_image
    from forgery_ray.settings import ExplainSettings

    return explain_image(ExplainSettings.load(config, image=image, **options))


def report(run: Location, *, config: Location | None = None, **options: Any) -> str:
    """Write the HTML report of `run` again, and return its address.

    `options` are the fields of `forgery_ray.settings.ReportSettings`. They override the file `config`.
    """
    from forgery_ray.reporting.report import run_report
    from forgery_ray.settings import ReportSettings

    return run_report(ReportSettings.load(config, run=run, **options))


def query(run: Location, sql: str, *, config: Location | None = None) -> pa.Table:
    """Run DuckDB's `sql` with the rows of `run` as the table `verdicts`, and return the result."""
    from forgery_ray.reporting.query import query_table
    from forgery_ray.settings import QuerySettings

    return query_table(QuerySettings.load(config, run=run, sql=sql))


def manifest(
    folder: Location, file: Location, *, config: Location | None = None, **options: Any
) -> Counter[str]:
    """Write a manifest of a benchmark or of class folders, and return the count of each label.

    `options` are the fields of `forgery_ray.settings.ManifestSettings`. They override the file `config`.
    """
    from forgery_ray.settings import ManifestSettings
    from forgery_ray.sources.cataloguing import make_manifest

    return make_manifest(ManifestSettings.load(config, folder=folder, file=file, **options))


def audit(data: Location, *, config: Location | None = None, **options: Any) -> Audit:
    """Describe a dataset, its leaks and its shortcuts.

    `options` are the fields of `forgery_ray.settings.AuditSettings`. They override the file `config`.
    """
    from forgery_ray.evaluation.audit import run_audit
    from forgery_ray.settings import AuditSettings

    return run_audit(AuditSettings.load(config, data=data, **options))


def adopt(model: Location, bundle: Location, *, config: Location | None = None, **options: Any) -> Card:
    """Add a timm classifier from the Hugging Face hub or a folder to `bundle`, and return its card.

    `options` are the fields of `forgery_ray.settings.AdoptSettings`. They override the file `config`.
    """
    from forgery_ray.detectors.adoption import run_adoption
    from forgery_ray.settings import AdoptSettings

    return run_adoption(AdoptSettings.load(config, model=model, bundle=bundle, **options))
