"""The `screen` job: check everything, bring the rows up to date with the input, then account for them."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress

import pyarrow.compute as pc

from forgery_ray import storage
from forgery_ray.detectors.bundle import PACKAGED, Model, load_models, model_version
from forgery_ray.errors import ForgeryRayError, JobFailed, UsageError, root_cause
from forgery_ray.progress import Progress
from forgery_ray.reporting.report import write_report
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import DetectorSummary, RunSummary, Timings, failure_of
from forgery_ray.screening.backlog import Backlog
from forgery_ray.screening.books import Books, identity_of
from forgery_ray.screening.dispatch import Dispatcher
from forgery_ray.screening.lease import Lease
from forgery_ray.screening.parts import PART_ROWS
from forgery_ray.screening.screener import BATCH_SECONDS
from forgery_ray.screening.workers import Workers
from forgery_ray.settings import ScreenSettings
from forgery_ray.sources.inputs import check_apart, open_source

log = logging.getLogger(__name__)

COMMIT_SECONDS = 30


def run_screening(settings: ScreenSettings) -> RunSummary:
    """Each strength of `robustness` is a run of its own inside the output, on the same cluster."""
    timings = Timings()
    check_apart(settings.input, settings.output)
    models = load_models(settings.models, settings.detectors)
    with Workers(settings, models) as workers:
        summary = _run(settings, workers, _new_summary(settings, models, timings, None), settings.output)
        for alteration in settings.robustness:
            log.info("Screening with %s.", alteration)
            own = _new_summary(settings, models, Timings(), alteration)
            _run(settings, workers, own, RunOutput(settings.output).altered(alteration))
    if stale := summary.counts.rows - summary.counts.model_versions[summary.model_version]:
        log.warning(
            "%s rows are from other models, because their images could not be read again.", f"{stale:,}"
        )
    return summary


def _run(settings: ScreenSettings, workers: Workers, summary: RunSummary, folder: str) -> RunSummary:
    output = RunOutput(folder, write_seconds=2 * settings.storage_timeout)
    with storage.as_usage_error():
        output.check_is_ours()
        lease = Lease(output, summary)
    earlier = None if settings.overwrite else lease.earlier
    _refuse_other_models(earlier, summary, settings)
    is_sharded = earlier.is_sharded if earlier and earlier.settings.get("input") == settings.input else None
    source = open_source(settings.input, settings.output, settings.labels, is_sharded)
    summary.is_sharded, identity = source.is_sharded, identity_of(source, settings.id_column)
    workers.check_models()
    if earlier is None:
        workers.check_cluster()
    else:
        summary.counts, summary.runtimes = earlier.counts, earlier.runtimes
    if not summary.alteration:
        _announce(settings, summary)
    with storage.as_usage_error():
        lease.take()
    try:
        storage.remove_partial_files(folder)
        if settings.overwrite:
            output.delete_results()
            output.delete_rows()
        books = Books(output, source, identity, summary.model_version)
        summary.inputs, summary.counts = books.inputs, books.parts.counts()
        _screen(books, workers, lease, summary, settings)
        _write_metrics(output, summary)
        failure = failure_of(summary.counts, summary.inputs, settings.max_error_rate)
        if not summary.alteration:
            write_report(output, summary.model_copy(update={"complete": not failure, "failure": failure}))
        _finish(lease, summary, failure)
    except BaseException as error:
        is_interrupt = not isinstance(error, Exception)
        cause = str(error) if isinstance(error, ForgeryRayError) else root_cause(error)
        with suppress(ForgeryRayError):  # The store may be what failed.
            _finish(lease, summary, "The job was interrupted." if is_interrupt else cause)
        if is_interrupt or isinstance(error, UsageError):
            raise
        raise JobFailed(f"The job could not finish: {cause} Run it again to resume.") from error
    if summary.failure:
        raise JobFailed(f"{summary.failure} The rows are in {folder}.")
    return summary


def _new_summary(
    settings: ScreenSettings, models: Sequence[Model], timings: Timings, alteration: str | None
) -> RunSummary:
    detectors = {
        model.card.detector: DetectorSummary(
            bundle="packaged" if model.bundle == PACKAGED else model.bundle,
            architecture=model.card.architecture.name,
            weights_sha256=model.card.weights.sha256,
            trained_on=model.card.training.get("data", {}).get("name"),
            calibration=model.card.calibration,
            thresholds=model.card.thresholds,
        )
        for model in models
    }
    return RunSummary(
        settings=settings.model_dump(),
        model_version=model_version(model.card for model in models)
        + (f"+{alteration}" if alteration else ""),
        alteration=alteration,
        detectors=detectors,
        timings=timings,
    )


def _announce(settings: ScreenSettings, summary: RunSummary) -> None:
    for detector, about in summary.detectors.items():
        if settings.models and about.bundle == "packaged":
            log.info("%s has no %s detector, so the packaged one is used.", settings.models, detector)
        if about.calibration is None:
            log.info("The %s detector is not calibrated: it can raise review, never flag.", detector)


def _refuse_other_models(earlier: RunSummary | None, summary: RunSummary, settings: ScreenSettings) -> None:
    if earlier and earlier.model_version != summary.model_version and not settings.rescreen:
        raise UsageError(
            f"{settings.output} was screened with other models or thresholds ({earlier.model_version}, "
            f"and these are {summary.model_version}); pass --rescreen to score its images again."
        )


def _screen(
    books: Books, workers: Workers, lease: Lease, summary: RunSummary, settings: ScreenSettings
) -> None:
    def commit() -> None:
        if books.parts.pending_rows:
            lease.renew()
            books.parts.commit()
            summary.counts = books.parts.counts()

    backlog = Backlog(books.work())
    dispatcher = Dispatcher(
        backlog,
        lambda: workers.start(
            backlog.total if backlog.is_listed else None, "mask" in books.parts.schema.names, summary
        ),
        patience=BATCH_SECONDS + max(settings.storage_timeout, settings.decode_timeout),
    )
    timings, commit_at = summary.timings, 0.0
    with closing(backlog), closing(dispatcher), Progress("images") as progress:
        try:
            while not dispatcher.is_done:
                if answered := dispatcher.step():
                    summary.workers = workers.count
                    timings.first_rows_seconds = timings.first_rows_seconds or timings.elapsed()
                    if answered.runtime not in summary.runtimes:
                        summary.runtimes.append(answered.runtime)
                    progress.advance(len(answered.work), pc.count(answered.answers["error_code"]).as_py())
                    books.record(answered.work, answered.answers)
                lease.check()
                progress.show(backlog.total, backlog.is_listed)
                if (pending := books.parts.pending_rows) and (
                    time.monotonic() >= commit_at or pending >= PART_ROWS
                ):
                    commit()
                    # Often at first, so that a job which is killed young still gets further each time.
                    scoring_for = timings.elapsed() - (timings.first_rows_seconds or 0)
                    commit_at = time.monotonic() + min(2 + scoring_for / 2, COMMIT_SECONDS)
        except BaseException:
            with suppress(ForgeryRayError):
                commit()
            raise
    commit()
    books.finish()
    summary.counts = books.parts.counts()


def _write_metrics(output: RunOutput, summary: RunSummary) -> None:
    if not summary.counts.labels:
        output.delete_results()
        return
    from forgery_ray.evaluation import metrics  # scikit-learn takes a second to import.

    labelled = output.labelled_rows(metrics.COLUMNS, summary.model_version)
    entries = metrics.measure(labelled, {name: about.thresholds for name, about in summary.detectors.items()})
    output.write_metrics(metrics.as_document(entries), metrics.as_table(entries))


def _finish(lease: Lease, summary: RunSummary, failure: str | None) -> None:
    summary.complete, summary.failure = failure is None, failure
    timings, inputs = summary.timings, summary.inputs
    timings.total_seconds = timings.elapsed()
    timings.images_per_second = (inputs.new + inputs.replaced) / timings.total_seconds
    lease.release()
