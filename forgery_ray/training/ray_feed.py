"""Ray Data as the source of a worker's batches. Its tasks decode and augment anywhere in the cluster."""

import functools
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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
START_SECONDS = 5  # About what Ray Data takes. A small dataset is read sooner without it.


@dataclass
class Loader:
    """Works in this process for `seconds_here` in all, and gives the rest to Ray Data."""

    seconds_here: float = START_SECONDS

    def feed(self, recipe: Recipe, steps: Sequence[Step]) -> Iterator[Batch]:
        """Each worker has a dataset of its own steps. Ray Train's shared splits drop rows and vary by run."""
        return self._map(functools.partial(make_batch, recipe), steps)

    def inspect(self, examples: Sequence[Example]) -> Iterator[Inspection]:
        uris = list(batched((example.uri for example in examples), INSPECTION_BATCH))
        for batch in self._map(_inspections_of, uris):
            yield from map(Inspection, batch["sha256"].tolist(), batch["error_code"].tolist())

    def _map(self, work: Callable[[Any], Batch], pieces: Sequence[Any]) -> Iterator[Batch]:
        for number, piece in enumerate(pieces):
            if self.seconds_here <= 0:
                yield from _map_on_cluster(work, pieces[number:])
                return
            started = time.monotonic()
            batch = work(piece)
            self.seconds_here -= time.monotonic() - started
            yield batch


def _inspections_of(uris: list[str]) -> Batch:
    return dict(zip(Inspection._fields, map(np.array, zip(*inspect(uris), strict=True)), strict=True))


def _map_on_cluster(work: Callable[[Any], Batch], pieces: Sequence[Any]) -> Iterator[Batch]:
    """One task and one batch for each piece, in order."""

    def run(block: pa.Table) -> Batch:
        cv2.setNumThreads(1)
        return work(pickle.loads(block["piece"][0].as_py()))

    context = cluster.quiet_data_context()
    context.target_max_block_size = None
    context.execution_options.preserve_order = True
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=PREFETCH_BYTES
    )
    with ray.data.DataContext.current(context):
        blocks = ray.data.from_blocks([pa.table({"piece": [pickle.dumps(piece)]}) for piece in pieces])
        dataset = blocks.map_batches(run, batch_size=None, batch_format="pyarrow", num_cpus=TASK_CPUS)
    yield from dataset.iter_batches(batch_size=None)
