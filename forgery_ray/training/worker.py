"""What each Ray Train worker runs: the plain loop, with a checkpoint after every epoch."""

import math
import os
import time
from dataclasses import dataclass
from typing import Any

import cv2
import ray
import ray.train
import ray.train.torch
import safetensors.torch
import torch

from forgery_ray import cluster
from forgery_ray.detectors.torch_runtime import build_network
from forgery_ray.errors import JobFailed
from forgery_ray.progress import LINE_SECONDS
from forgery_ray.training.checkpoint import Checkpoint
from forgery_ray.training.loop import Trainer
from forgery_ray.training.outcome import Outcome
from forgery_ray.training.ray_feed import TASK_CPUS, Loader
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import Splits


@dataclass(frozen=True)
class Assignment:
    recipe: Recipe
    splits: Splits
    first_weights: bytes
    checkpoint: Checkpoint
    precision: str
    cpus_each: float


def train_on_worker(config: dict[str, Any]) -> dict[str, Any] | JobFailed | None:
    """Returns an outcome's fields, which Ray Train's controller can unpickle without seconds of imports.

    A failure that a retry would only repeat is returned too, so that Ray Train does not retry it.
    """
    job: Assignment = ray.get(config["assignment"])
    context = ray.train.get_context()
    is_first = context.get_world_rank() == 0
    node = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
    cores = min(int(node["Resources"].get("CPU", 1)), len(os.sched_getaffinity(0)))
    torch.set_num_threads(max(1, cores // context.get_local_world_size()))

    cv2.setNumThreads(1)
    network = build_network(job.recipe.architecture, job.recipe.preprocessing)
    network.load_state_dict(safetensors.torch.load(job.first_weights))
    device = ray.train.torch.get_device()
    trainer = Trainer(network, job.recipe, device, job.precision, _loader(job, context.get_world_size()).feed)
    state = trainer.state
    job.checkpoint.resume(state, job.recipe.epochs)
    started = said_at = time.monotonic()

    def say(line: str) -> None:
        nonlocal said_at
        said_at = time.monotonic()
        if is_first:
            config["lines"].put(line)

    def after_step(done: int, steps: int) -> None:
        if time.monotonic() - said_at >= LINE_SECONDS:
            say(f"Step {done:,} of {steps:,} in epoch {len(state.history) + 1}")

    def after_epoch() -> None:
        record = state.history[-1]
        if is_first:
            job.checkpoint.save(state)
        say(_progress(record, job.recipe.epochs, time.monotonic() - started))
        ray.train.report(record)

    say(f"Training from epoch {len(state.history) + 1} on {context.get_world_size()} workers.")
    trainer.after_step = after_step
    try:
        results = trainer.fit(job.splits, after_epoch)
    except JobFailed as failure:
        return failure
    return vars(Outcome.of(trainer, results)) if is_first else None


def _loader(job: Assignment, workers: int) -> Loader:
    # On a cluster that has shrunk, the workers may hold every CPU, and Ray Data would wait for ever.
    if cluster.cpus() - job.cpus_each * workers < TASK_CPUS:
        return Loader(seconds_here=math.inf)
    # Whole images are read once, but forgeries are made anew in every epoch.
    return Loader() if job.recipe.samples.kind == "whole_images" else Loader(seconds_here=0)


def _progress(record: dict[str, Any], epochs: int, seconds: float) -> str:
    validation = record["validation"]
    auc = "undefined" if validation["auc"] is None else f"{validation['auc']:.3f}"
    return (
        f"Epoch {record['epoch']}/{epochs} at {seconds:.0f} s: loss {record['loss']:.4f}, "
        f"validation loss {validation['loss']:.4f}, validation AUC {auc}"
    )
