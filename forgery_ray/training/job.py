"""The `train` job: check everything, train on Ray Train, then add the detector to the bundle."""

import logging
import posixpath
import signal
import tempfile
from collections import Counter
from dataclasses import asdict

import ray
import safetensors.torch
from ray.train import FailureConfig, LoggingConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from forgery_ray import cluster, storage
from forgery_ray.detectors import bundle
from forgery_ray.detectors.card import Calibration, Card, Thresholds
from forgery_ray.errors import JobFailed, UsageError, root_cause
from forgery_ray.settings import TrainSettings
from forgery_ray.sources.inputs import open_source
from forgery_ray.training import examples as data
from forgery_ray.training.ray_feed import inspect_with_ray_data
from forgery_ray.training.recipe import Recipe, load_recipe
from forgery_ray.training.rendezvous import FileRendezvous
from forgery_ray.training.splits import split_examples
from forgery_ray.training.start import first_network, rehearse
from forgery_ray.training.state import Identity, checkpoint_header, weights_of
from forgery_ray.training.worker import Assignment, Outcome, train_on_worker

log = logging.getLogger(__name__)

MAX_WORKER_FAILURES = 3


def run_training(settings: TrainSettings) -> Card:
    detector = settings.detector
    recipe = load_recipe(settings.recipe, detector, settings.epochs)
    labels = data.Labels.of(detector, recipe.samples)
    if (source := open_source(settings.data, settings.output)).is_sharded:
        raise UsageError("Training reads folders and manifests, not shards; unpack the images first.")
    with storage.as_usage_error():
        examples, left_out = data.select_examples(source.items(), labels)
    data.require_classes(examples, labels)
    with storage.as_usage_error():
        storage.check_can_be_folder(settings.output)
        if storage.is_file(bundle.card_uri(settings.output, detector)) and not settings.overwrite:
            raise UsageError(
                f"{settings.output} already has a {detector} detector; pass --overwrite to replace it."
            )
        earlier = bundle.load_model(bundle.locate(recipe.start_from), detector) if recipe.start_from else None
    network = first_network(recipe, earlier)
    checkpoint = storage.join(settings.output, f"{detector}.checkpoint")

    with cluster.connected() as is_local:
        scaling = _scaling(settings, is_local)
        examples, unreadable = data.readable_examples(examples, inspect_with_ray_data(examples))
        examples.sort(key=lambda e: (e.sha256, e.forged, e.group or ""))  # Stores list in different orders.
        _log_counts("Left out for their label", left_out)
        _log_counts("Left out as unreadable", unreadable)
        data.require_classes(examples, labels, "readable image")
        if not any(example.forged for example in examples):
            recipe = recipe.for_photographs_alone()
        splits = split_examples(examples, recipe.split, recipe.seed)
        sizes = {
            name: Counter(_class_name(e) for e in part) for name, part in splits._asdict().items() if part
        }
        for name, counts in sizes.items():
            _log_counts(f"The {name} set", counts)
        identity = Identity.of(recipe, data.fingerprint(examples))
        with storage.as_usage_error():
            _admit_checkpoint(checkpoint, identity, recipe, settings.restart)
        rehearse(network, recipe, splits.train)
        first_weights = safetensors.torch.save(weights_of(network))
        assignment = Assignment(recipe, splits, first_weights, checkpoint, identity, settings.precision)
        outcome = _fit(assignment, scaling, is_local)

    about_data = {
        "name": posixpath.basename(settings.data.rstrip("/")),
        "fingerprint": identity.data,
        "splits": sizes,
    }
    card = Card(
        detector=detector,
        architecture=recipe.architecture,
        preprocessing=recipe.preprocessing,
        weights=bundle.describe_weights(detector, outcome.weights),
        thresholds=_review_threshold_of(earlier.card) if earlier else Thresholds(),
        training={
            "data": about_data | {"left_out": left_out, "unreadable": unreadable},
            "recipe": recipe.model_dump(mode="json"),
            **outcome.about,
        },
        results=outcome.results,
    )
    bundle.save_model(settings.output, card, outcome.weights)
    storage.delete(checkpoint)
    return card


def _review_threshold_of(card: Card) -> Thresholds:
    """Where the earlier detector raised review, on the uncalibrated scale. 0.5 can be far too low."""
    scale = card.calibration or Calibration()
    return Thresholds(review=Calibration().score(float(scale.logits(card.thresholds.review))))


def _scaling(settings: TrainSettings, is_local: bool) -> ScalingConfig:
    gpus = cluster.gpus(settings.device, is_local)
    nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
    workers = settings.workers or gpus or max(nodes, 1)
    if is_local and workers > gpus > 0:
        raise UsageError(f"{workers} workers need as many GPUs, and this machine has {gpus}.")
    # Half the CPUs stay free for Ray Data, or the workers would wait for batches that cannot be made.
    share = min(1, max(cluster.cpus(), 1) * 50 // workers / 100)
    return ScalingConfig(num_workers=workers, use_gpu=bool(gpus), resources_per_worker={"CPU": share})


def _admit_checkpoint(checkpoint: str, identity: Identity, recipe: Recipe, restart: bool) -> None:
    if restart:
        storage.delete(checkpoint)
    if not storage.is_file(checkpoint):
        return
    remedy = "pass --restart to discard it, or choose another output"
    try:
        header = checkpoint_header(storage.read_bytes(checkpoint))
    except ValueError as error:
        raise UsageError(f"{checkpoint} is damaged, or is from a newer forgery-ray; {remedy}.") from error
    for part, name in (("recipe", "recipe"), ("data", "dataset")):
        if header["identity"][part] != asdict(identity)[part]:
            raise UsageError(f"The checkpoint {checkpoint} is from another {name}; {remedy}.")
    if (done := len(header["history"])) > recipe.epochs:
        raise UsageError(f"The checkpoint {checkpoint} is already at epoch {done}; {remedy}.")
    log.info("Resuming after epoch %d.", done)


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
    return outcome


def _class_name(example: data.Example) -> str:
    return "forged" if example.forged else "authentic"


def _log_counts(subject: str, counts: Counter[str]) -> None:
    if counts:
        log.info("%s: %s", subject, ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())))
