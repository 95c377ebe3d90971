"""The `screen` job: check everything, stream the rows, then account for them."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from forgery_ray import cluster, storage
from forgery_ray.detectors.bundle import PACKAGED, Model, load_models, model_version
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.errors import JobFailed, root_cause
from forgery_ray.screening.output import RunOutput
from forgery_ray.screening.pipeline import Layout, stream_rows
from forgery_ray.screening.summary import DetectorSummary, RunSummary, Timings
from forgery_ray.settings import ScreenSettings
from forgery_ray.sources.inputs import open_source

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 10


def run_screening(settings: ScreenSettings) -> RunSummary:
    timings = Timings()
    source = open_source(settings.input, settings.output)
    output = RunOutput(settings.output)
    with storage.as_usage_error():
        output.check(settings.overwrite)
    models = load_models(settings.models, settings.detectors)
    graphs = [export(model) for model in models]  # Also proves that the weights fit their cards.
    summary = _new_summary(settings, models, timings)

    with cluster.connected() as is_local:
        gpus = cluster.gpus(settings.device, is_local)
        layout = Layout.choose(source, settings.workers, cluster.cpus(), gpus)
        summary.workers = layout.workers
        with storage.as_usage_error():
            output.start(summary)
        try:
            _collect(stream_rows(source, models, graphs, layout, settings.precision), output, summary)
            if summary.counts.labels:
                _write_metrics(output, summary)
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            with suppress(storage.StorageError):  # The store may be what failed.
                _finish(output, summary, "The job was interrupted." if interrupted else root_cause(error))
            if interrupted:
                raise
            raise JobFailed(f"The job could not finish: {root_cause(error)}") from error

    _finish(output, summary, summary.counts.failure(settings.max_error_rate))
    if summary.failure:
        raise JobFailed(f"{summary.failure} The rows are in {settings.output}.")
    return summary


def _new_summary(settings: ScreenSettings, models: Sequence[Model], timings: Timings) -> RunSummary:
    detectors = {}
    for model in models:
        card = model.card
        if settings.models and model.bundle == PACKAGED:
            log.info("%s has no %s detector, so the packaged one is used.", settings.models, card.detector)
        if card.calibration is None:
            log.info("The %s detector is not calibrated: it can raise review, never flag.", card.detector)
        detectors[card.detector] = DetectorSummary(
            bundle="packaged" if model.bundle == PACKAGED else model.bundle,
            architecture=card.architecture.name,
            weights_sha256=card.weights.sha256,
            calibration=card.calibration,
            thresholds=card.thresholds,
        )
    version = model_version(model.card for model in models)
    return RunSummary(
        settings=settings.model_dump(), model_version=version, detectors=detectors, timings=timings
    )


def _collect(
    tables: Iterable[tuple[pa.Table, dict[str, str]]], output: RunOutput, summary: RunSummary
) -> None:
    counts, timings = summary.counts, summary.timings
    reported_at = timings.elapsed()
    try:
        for rows, runtime in tables:
            output.append(rows)
            counts.add(rows)
            if runtime not in summary.runtimes:
                summary.runtimes.append(runtime)
            now = timings.elapsed()
            timings.first_rows_seconds = timings.first_rows_seconds or now
            if now - reported_at >= PROGRESS_SECONDS:
                log.info("%s images done, %s errors", f"{counts.rows:,}", f"{counts.status['error']:,}")
                reported_at = now
    finally:
        output.commit()


def _write_metrics(output: RunOutput, summary: RunSummary) -> None:
    from forgery_ray.evaluation import metrics  # scikit-learn takes a second to import.

    labelled = pa.concat_tables(
        part.filter(pc.field("label").is_valid()) for part in output.read(metrics.COLUMNS)
    )
    entries = metrics.measure(labelled, {name: about.thresholds for name, about in summary.detectors.items()})
    output.write_metrics(metrics.as_document(entries), metrics.as_table(entries))


def _finish(output: RunOutput, summary: RunSummary, failure: str | None) -> None:
    summary.complete, summary.failure = failure is None, failure
    summary.timings.total_seconds = summary.timings.elapsed()
    summary.timings.images_per_second = summary.counts.rows / summary.timings.total_seconds
    output.write_summary(summary)
