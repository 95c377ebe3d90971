"""Ray Data as the source of a worker's batches. Its tasks decode and augment anywhere in the cluster."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import ray.data

from forgery_ray import cluster
from forgery_ray.iteration import batched
from forgery_ray.training.batches import Batch, Step, make_batch
from forgery_ray.training.examples import Example, Inspection, inspect
from forgery_ray.training.recipe import Recipe

TASK_CPUS = 0.5
PREFETCH_BYTES = 256 * 2**20
INSPECTION_BATCH = 128


def feed_from_ray_data(recipe: Recipe, steps: Sequence[Step]) -> Iterator[Batch]:
    """Each worker has a dataset of its own steps. Ray Train's shared splits drop rows and vary by run."""
    return _map_in_order(functools.partial(_batch_of, recipe), steps)


def inspect_with_ray_data(examples: Sequence[Example]) -> Iterator[Inspection]:
    uris = list(batched((example.uri for example in examples), INSPECTION_BATCH))
    for batch in _map_in_order(_inspections_of, uris):
        yield from map(Inspection, batch["sha256"].tolist(), batch["error_code"].tolist())


def _batch_of(recipe: Recipe, step: list[Any]) -> Batch:
    examples, seed, is_training = step
    return make_batch(recipe, Step([Example(*example) for example in examples], tuple(seed), is_training))


def _inspections_of(uris: list[str]) -> Batch:
    return dict(zip(Inspection._fields, map(np.array, zip(*inspect(uris), strict=True)), strict=True))


def _map_in_order(work: Callable[[Any], Batch], pieces: Sequence[Any]) -> Iterator[Batch]:
    """One task and one batch for each piece, which travels as JSON."""

    def run(block: pa.Table) -> Batch:
        cv2.setNumThreads(1)
        return work(json.loads(block["piece"][0].as_py()))

    if not pieces:
        return
    context = cluster.quiet_data_context()
    context.target_max_block_size = None
    context.execution_options.preserve_order = True
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=PREFETCH_BYTES
    )
    with ray.data.DataContext.current(context):
        blocks = ray.data.from_blocks([pa.table({"piece": [json.dumps(piece)]}) for piece in pieces])
        dataset = blocks.map_batches(run, batch_size=None, batch_format="pyarrow", num_cpus=TASK_CPUS)
    yield from dataset.iter_batches(batch_size=None)
