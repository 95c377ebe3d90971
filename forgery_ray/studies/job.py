"""The `study` job: each training is one Ray task, and what has a result is not trained again."""

import csv
import functools
import io
import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import ray

from forgery_ray import cluster, storage
from forgery_ray.errors import JobFailed, UsageError, root_cause
from forgery_ray.progress import Progress
from forgery_ray.settings import StudySettings
from forgery_ray.studies.plan import DATA, Run, Study, read_study
from forgery_ray.studies.statistics import Entry, summarise
from forgery_ray.studies.trial import Trial
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.examples import Labels, fingerprint
from forgery_ray.training.ray_feed import Loader
from forgery_ray.training.splits import split_examples
from forgery_ray.training.start import first_network, starting_model
from forgery_ray.training.state import Identity

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULT_FILES = ("results.json", "results.csv", "tests.csv")
MOST_THREADS = 8


class _Work(NamedTuple):
    trial: Trial
    data: ray.ObjectRef
    others: dict[str, ray.ObjectRef]
    stops: set[int]


def run_study(settings: StudySettings) -> dict[str, Any]:
    study, locations, runs = read_study(settings)
    _check_output(settings.output)
    different = {run.recipe.model_dump_json(exclude={"epochs", "seed"}): run.recipe for run in runs}
    for recipe in different.values():  # Refuses one that cannot be built, before Ray starts.
        first_network(recipe, starting_model(recipe, study.detector))
    labels = [Labels.of(study.detector, run.recipe.samples) for run in runs]
    listed = {
        (name, own): Dataset.listed(location, settings.output, {}, own)
        for own in dict.fromkeys(labels)
        for name, location in locations.items()
    }

    with cluster.connected() as is_local:
        gpus, loader = cluster.gpus(settings.device, is_local), Loader()
        datasets = {key: dataset.inspected(loader.inspect) for key, dataset in listed.items()}
        trials, work = _plan(settings, study, runs, datasets)
        trainings = len({trial.folder for trial in trials})
        log.info("%d runs, in %d trainings of which %d are to do.", len(runs), trainings, len(work))
        _train(work, settings.workers, gpus)
    return _write_results(settings.output, runs, trials)


def _plan(
    settings: StudySettings, study: Study, runs: Sequence[Run], datasets: dict[tuple[str, Labels], Dataset]
) -> tuple[list[Trial], list[_Work]]:
    """Each run's trial, and the trainings that still lack a result."""
    prints = {key: fingerprint(dataset.examples) for key, dataset in datasets.items()}
    shared = functools.cache(lambda key: ray.put(datasets[key]))
    trials, work = [], dict[str, _Work]()
    for run in runs:
        recipe, own = run.recipe, (run.cell[DATA], Labels.of(study.detector, run.recipe.samples))
        others = [key for key in datasets if study.cross_dataset and key[0] != own[0] and key[1] == own[1]]
        identity = Identity.of(recipe, prints[own])
        # A cosine schedule depends on the run's length, so its shorter runs are not stops of the longer.
        rest = [recipe.cosine and recipe.epochs, [(key[0], prints[key]) for key in others]]
        folder = storage.join(
            settings.output, "trials", Identity(identity.recipe, repr([prints[own], rest])).digest
        )
        trials.append(trial := Trial(folder, study.detector, recipe, identity, settings.precision))
        if not storage.is_file(trial.result_uri(recipe.epochs)):
            if folder not in work:
                split_examples(datasets[own].examples, recipe.split, recipe.seed)  # Refuses early.
                work[folder] = _Work(trial, shared(own), {key[0]: shared(key) for key in others}, set())
            work[folder].stops.add(recipe.epochs)
    return trials, list(work.values())


def _check_output(output: str) -> None:
    with storage.as_usage_error():
        storage.check_can_be_folder(output)
        named = [uri for name in RESULT_FILES if storage.is_file(uri := storage.join(output, name))]
        if named and not next(storage.walk(storage.join(output, "trials")), None):
            raise UsageError(f"{named[0]} is not part of a forgery-ray study; choose another output folder.")


def _run_trial(
    trial: Trial, data: Dataset, others: dict[str, Any], stops: set[int], threads: int, gpu: bool
) -> None:
    trial.run(sorted(stops), data, {name: ray.get(other) for name, other in others.items()}, threads, gpu)


def _train(work: list[_Work], workers: int | None, gpus: int) -> None:
    at_once = min(workers or gpus or max(cluster.cpus(), 1), len(work))
    largest_node = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    threads = int(max(min(cluster.cpus() // max(at_once, 1), largest_node, MOST_THREADS), 1))
    task: Any = ray.remote(_run_trial).options(
        max_retries=10,
        num_cpus=1 if gpus else threads,
        num_gpus=int(bool(gpus)),
        runtime_env=None if gpus else cluster.KEEP_FREED_MEMORY,
    )
    waiting, running = work[::-1], list[ray.ObjectRef]()
    try:
        with Progress("trainings", line_seconds=60) as progress:
            progress.advance(0)
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.append(task.remote(*waiting.pop(), threads, bool(gpus)))
                done, running = ray.wait(running, timeout=1)
                progress.advance(len(ray.get(done)))
                progress.show(len(work), is_final=True)
    except ray.exceptions.RayError as error:
        raise JobFailed(f"The study could not finish: {root_cause(error)} Run it again to resume.") from error
    finally:
        for each in running:
            ray.cancel(each, force=True)


def _write_results(output: str, runs: Sequence[Run], trials: Sequence[Trial]) -> dict[str, Any]:
    results = [json.loads(storage.read_bytes(trial.result_uri(trial.recipe.epochs))) for trial in trials]
    means, tests = summarise(runs, results)
    listed = [
        {"cell": run.cell, "repeat": run.repeat, "trial": trial.folder.removeprefix(f"{output}/"), **result}
        for run, trial, result in zip(runs, trials, results, strict=True)
    ]
    document = {"format_version": FORMAT_VERSION, "means": means, "tests": tests, "runs": listed}
    contents = (json.dumps(document, indent=2), _as_csv(means), _as_csv(tests))
    for name, content in zip(RESULT_FILES, contents, strict=True):
        storage.write_bytes(storage.join(output, name), content.encode())
    if failures := [result["failure"] for result in results if "failure" in result]:
        if len(failures) == len(results):
            raise JobFailed(f"Every run failed. The first: {failures[0]}")
        log.warning(
            "%d runs failed, and are left out of the means. The first: %s", len(failures), failures[0]
        )
    return document


def _as_csv(entries: Sequence[Entry]) -> str:
    text = io.StringIO()
    table = csv.DictWriter(text, list(entries[0]) if entries else [])
    table.writeheader()
    table.writerows(entries)
    return text.getvalue()
