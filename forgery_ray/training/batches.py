"""Which examples each worker takes at each step, and the batch that they become."""

import math
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from forgery_ray import storage
from forgery_ray.detectors.base import arguments_of
from forgery_ray.images.alterations import altered
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.iteration import batched
from forgery_ray.training.examples import FETCH_THREADS, Example
from forgery_ray.training.recipe import Recipe

# Each takes a step's (picture, forged) pairs, and yields (input, target) pairs.
SAMPLERS = {
    "whole_images": "augment:whole_image_samples",
    "splices": "synthesis.splices:splice_samples",
    "copy_moves": "synthesis.copy_moves:copy_move_samples",
    "generated_patches": "synthesis.generated:generated_samples",
}


class Step(NamedTuple):
    examples: list[Example]
    seed: tuple[int, ...]
    is_training: bool


Batch = dict[str, np.ndarray]  # The network's arguments in order, and then `targets`.
Feed = Callable[[Recipe, Sequence[Step]], Iterable[Batch]]


def training_steps(
    examples: Sequence[Example], recipe: Recipe, epoch: int, rank: int, workers: int
) -> list[Step]:
    """Every worker gets as many steps, or the others would wait for ever. A few examples may repeat."""
    steps = math.ceil(len(examples) / max(recipe.batch_size, 2 * workers))
    each = max(math.ceil(len(examples) / workers), 2 * steps)  # Batch norm needs two samples.
    order = np.random.default_rng([recipe.seed, epoch]).permutation(len(examples))
    own = np.array_split(np.resize(order, each * workers)[rank::workers], steps)
    return [
        Step([examples[position] for position in positions], (recipe.seed, epoch, rank, number), True)
        for number, positions in enumerate(own)
    ]


def measuring_steps(examples: Sequence[Example], recipe: Recipe, rank: int, workers: int) -> list[Step]:
    """Each example goes to exactly one worker, in the same batch however many workers there are."""
    batches = enumerate(batched(examples, recipe.batch_size))
    return [Step(batch, (recipe.seed, number), False) for number, batch in batches][rank::workers]


def make_batch(recipe: Recipe, step: Step) -> Batch:
    with ThreadPoolExecutor(FETCH_THREADS) as threads:
        contents = threads.map(lambda example: storage.read_bytes(example.uri, MAX_BYTES), step.examples)
        pictures = (altered(decode(content).picture, recipe.samples.alteration) for content in contents)
        images = zip(pictures, (example.forged for example in step.examples), strict=True)
        sampler = pkgutil.resolve_name(f"forgery_ray.training.{SAMPLERS[recipe.samples.kind]}")
        samples = sampler(images, recipe, np.random.default_rng(step.seed), step.is_training)
        inputs, targets = zip(*samples, strict=True)
    batch = {f"input{n}": np.ascontiguousarray(own) for n, own in enumerate(arguments_of(np.array(inputs)))}
    return batch | {"targets": np.array(targets, np.float32)}


def feed_in_process(recipe: Recipe, steps: Sequence[Step]) -> Iterable[Batch]:
    return (make_batch(recipe, step) for step in steps)
