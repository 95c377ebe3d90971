"""Screen images for splicing, copy-move and AI generation, and train the detectors that do it.

Each function is the command of the same name, and takes its options as keywords.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from forgery_ray import options as keywords
from forgery_ray.errors import ForgeryRayError, JobFailed, UsageError
from forgery_ray.options import Location

if TYPE_CHECKING:
    from collections import Counter

    import pyarrow as pa

    from forgery_ray.detectors.card import Card
    from forgery_ray.evaluation.audit import Audit
    from forgery_ray.reporting.explain import Explanation
    from forgery_ray.runs.summary import RunSummary

__version__ = "0.1.0"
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


# The jobs are imported on use, so that `--help` and Ray's workers load only what they need.
def screen(input: Location, output: Location, **options: Unpack[keywords.Screen]) -> RunSummary:
    """Write one verdict row for each image of `input` under `output`, and return the run's summary."""
    from forgery_ray.screening.job import run_screening
    from forgery_ray.settings import ScreenSettings

    return run_screening(ScreenSettings.load(input=input, output=output, **options))


def train(data: Location, output: Location, **options: Unpack[keywords.Train]) -> Card:
    """Train one detector on `data`, add it to the bundle at `output`, and return its card."""
    from forgery_ray.settings import TrainSettings
    from forgery_ray.training.job import run_training

    return run_training(TrainSettings.load(data=data, output=output, **options))


def calibrate(run: Location, bundle: Location, **options: Unpack[keywords.Calibrate]) -> list[Card]:
    """Set the thresholds of `bundle` from the labelled `run`, and return its cards."""
    from forgery_ray.calibration.job import run_calibration
    from forgery_ray.settings import CalibrateSettings

    return run_calibration(CalibrateSettings.load(run=run, bundle=bundle, **options))


def evaluate(*runs: Location, **options: Unpack[keywords.Evaluate]) -> dict[str, Any]:
    """Measure finished labelled runs side by side, and return what `evaluation.json` holds."""
    from forgery_ray.evaluation.job import run_evaluation
    from forgery_ray.settings import EvaluateSettings

    return run_evaluation(EvaluateSettings.load(runs=list(runs) or None, **options))


def study(file: Location, output: Location, **options: Unpack[keywords.Study]) -> dict[str, Any]:
    """Run the grid of trainings that `file` describes, and return what `results.json` holds."""
    from forgery_ray.settings import StudySettings
    from forgery_ray.studies.job import run_study

    return run_study(StudySettings.load(file=file, output=output, **options))


def explain(image: Location, **options: Unpack[keywords.Explain]) -> Explanation:
    """Score one image in this process, and draw its evidence if `output` is given."""
    from forgery_ray.reporting.explain import explain_image
    from forgery_ray.settings import ExplainSettings

    return explain_image(ExplainSettings.load(image=image, **options))


def report(run: Location, **options: Unpack[keywords.Report]) -> str:
    """Write the HTML report of `run` again, and return its address."""
    from forgery_ray.reporting.report import run_report
    from forgery_ray.settings import ReportSettings

    return run_report(ReportSettings.load(run=run, **options))


def query(run: Location, sql: str, **options: Unpack[keywords.Options]) -> pa.Table:
    """Run DuckDB's `sql` with the rows of `run` as the table `verdicts`, and return the result."""
    from forgery_ray.reporting.query import query_table
    from forgery_ray.settings import QuerySettings

    return query_table(QuerySettings.load(run=run, sql=sql, **options))


def manifest(folder: Location, file: Location, **options: Unpack[keywords.Manifest]) -> Counter[str]:
    """Write a manifest of a benchmark or of class folders, and return the count of each label."""
    from forgery_ray.settings import ManifestSettings
    from forgery_ray.sources.cataloguing import make_manifest

    return make_manifest(ManifestSettings.load(folder=folder, file=file, **options))


def audit(data: Location, **options: Unpack[keywords.Labelled]) -> Audit:
    """Describe a dataset, its leaks and its shortcuts."""
    from forgery_ray.evaluation.audit import run_audit
    from forgery_ray.settings import AuditSettings

    return run_audit(AuditSettings.load(data=data, **options))


def adopt(model: Location, bundle: Location, **options: Unpack[keywords.Adopt]) -> Card:
    """Add a timm classifier from the Hugging Face hub or a folder to `bundle`, and return its card."""
    from forgery_ray.detectors.adoption import run_adoption
    from forgery_ray.settings import AdoptSettings

    return run_adoption(AdoptSettings.load(model=model, bundle=bundle, **options))
