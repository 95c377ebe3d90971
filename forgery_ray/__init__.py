"""Screen images for splicing, copy-move and AI generation, and train the detectors that do it."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from forgery_ray.errors import ForgeryRayError, JobFailed, UsageError

if TYPE_CHECKING:
    from forgery_ray.detectors.card import Card
    from forgery_ray.screening.summary import RunSummary

__all__ = ["ForgeryRayError", "JobFailed", "UsageError", "calibrate", "screen", "train"]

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
