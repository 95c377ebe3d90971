"""The `train` job: check everything, train on Ray Train, then add the detector to the bundle."""

import logging
import random
import signal
import tempfile
from typing import Any

import ray
import safetensors.torch
from ray.train import FailureConfig, LoggingConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from forgery_ray import cluster, storage
from forgery_ray.detectors import bundle, quantisation
from forgery_ray.detectors.card import Card
from forgery_ray.errors import JobFailed, UsageError, root_cause
from forgery_ray.evaluation.audit import quick_audit
from forgery_ray.images.decode import decode
from forgery_ray.settings import TrainSettings
from forgery_ray.training.checkpoint import Checkpoint
from forgery_ray.training.dataset import Dataset, log_counts
from forgery_ray.training.examples import Example, Labels
from forgery_ray.training.outcome import Outcome
from forgery_ray.training.ray_feed import Loader
from forgery_ray.training.recipe import load_recipe
from forgery_ray.training.rendezvous import FileRendezvous
from forgery_ray.training.splits import split_examples
from forgery_ray.training.start import first_network, rehearse, starting_model
from forgery_ray.training.state import Identity, weights_of
from forgery_ray.training.worker import Assignment, train_on_worker

log = logging.getLogger(__name__)

MAX_WORKER_FAILURES = 10


def run_training(settings: TrainSettings) -> Card:
    detector = settings.detector
    recipe = load_recipe(settings.recipe, detector, settings.epochs)
    data = Dataset.listed(
        settings.data, settings.output, settings.labels, Labels.of(detector, recipe.samples)
    )
    bundle.check_can_add(settings.output, detector, settings.overwrite)
    if settings.held_out and (settings.held_out == settings.data or not settings.held_out.endswith(".csv")):
        raise UsageError("`held_out` must name a .csv file other than the data.")
    start = starting_model(recipe, detector)
    network = first_network(recipe, start)

    with cluster.connected() as is_local:
        scaling = _scaling(settings, is_local)
        shortcut = quick_audit(data.examples)
        data = data.inspected(Loader().inspect)
        recipe = data.suited(recipe)
        splits = split_examples(data.examples, recipe.split, recipe.seed)
        about_data: dict[str, Any] = data.about(splits) | {"metadata_only_accuracy": shortcut}
        for name, counts in about_data["splits"].items():
            log_counts(f"The {name} set", counts)
        identity = Identity.of(recipe, about_data["fingerprint"])
        checkpoint = Checkpoint(
            storage.join(settings.output, f"{detector}.checkpoint"),
            storage.join(settings.output, "curves", f"{detector}-{identity.digest}"),
            identity,
        )
        with storage.as_usage_error():
            if settings.restart:
                checkpoint.delete()
            checkpoint.admit(recipe.epochs)
        rehearse(network, recipe, splits.train)
        if settings.held_out:
            data.write_held_out(settings.held_out, splits, settings.overwrite)
        assignment = Assignment(
            recipe=recipe,
            splits=splits,
            first_weights=safetensors.torch.save(weights_of(network)),
            checkpoint=checkpoint,
            precision=settings.precision,
            cpus_each=scaling.resources_per_worker["CPU"],
        )
        outcome = _fit(assignment, scaling, is_local)

    card = outcome.save(settings.output, detector, recipe, about_data, start)
    checkpoint.delete()
    return _with_int8(bundle.Model(card, outcome.weights, settings.output), splits.train)


def _with_int8(model: bundle.Model, examples: list[Example]) -> Card:
    chosen = random.Random(0).sample(examples, min(quantisation.IMAGES, len(examples)))
    try:
        card = quantisation.quantised_card(
            model, (decode(storage.read_bytes(each.uri)).picture for each in chosen)
        )
    except Exception as error:  # The detector is saved, and works without it.
        log.warning("It could not be tried in 8 bits: %s", root_cause(error))
        return model.card
    if card.int8:
        bundle.save_model(model.bundle, card, model.weights)
    return card


def _scaling(settings: TrainSettings, is_local: bool) -> ScalingConfig:
    gpus = cluster.gpus(settings.device, is_local)
    nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
    workers = settings.workers or gpus or max(nodes, 1)
    if is_local and workers > gpus > 0:
        raise UsageError(f"{workers} workers need as many GPUs, and this machine has {gpus}.")
    # Half the CPUs stay free for Ray Data, or the workers would wait for batches that cannot be made.
    share = min(1, cluster.cpus() * 50 // workers / 100) if cluster.cpus() else 1
    if (fewest := settings.min_workers or workers) > workers:
        raise UsageError(f"`min_workers` is {fewest}, which is more than the {workers} workers.")
    return ScalingConfig(
        num_workers=workers if fewest == workers else (fewest, workers),
        use_gpu=bool(gpus),
        resources_per_worker={"CPU": share},
        placement_strategy="PACK" if gpus else "SPREAD",  # A worker without a GPU uses its node's every core.
    )


def _fit(assignment: Assignment, scaling: ScalingConfig, is_local: bool) -> Outcome:
    # The checkpoint lives in the output, so Ray Train's own folder holds nothing that must last.
    with tempfile.TemporaryDirectory(prefix="forgery-ray-") as folder, cluster.log_relay() as lines:
        trainer = TorchTrainer(
            train_on_worker,
            train_loop_config={"assignment": ray.put(assignment), "lines": lines},
            torch_config=FileRendezvous(folder=folder) if is_local else None,
            scaling_config=scaling,
            run_config=RunConfig(
                name="train",
                storage_path=folder,
                failure_config=FailureConfig(max_failures=MAX_WORKER_FAILURES),
                worker_runtime_env=None if scaling.use_gpu else cluster.KEEP_FREED_MEMORY,
                logging_config=LoggingConfig(log_level="ERROR"),
            ),
        )
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            outcome = trainer.fit().return_value
        except SystemExit as error:  # Ray Train's handler for Ctrl-C exits as if all were well.
            raise KeyboardInterrupt from error
        except ray.train.TrainingFailedError as error:
            raise JobFailed(f"Training could not finish: {root_cause(error)}") from error
        finally:
            if signal.getsignal(signal.SIGINT) is not on_interrupt:
                signal.signal(signal.SIGINT, on_interrupt)
    if isinstance(outcome, JobFailed):
        raise outcome
    if outcome is None:
        raise JobFailed("Training was stopped before it finished.")
    return Outcome(**outcome)
