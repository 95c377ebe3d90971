"""Which examples each worker takes at each step, and the batch that they become."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from forgery_ray import storage
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.sources.source import batched
from forgery_ray.training.augment import augment
from forgery_ray.training.examples import FETCH_THREADS, Example
from forgery_ray.training.recipe import Recipe


class Step(NamedTuple):
    examples: list[Example]
    seed: tuple[int, ...]
    is_training: bool


Batch = dict[str, np.ndarray]  # `squares`, and the `targets` for them.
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
    rng = np.random.default_rng(step.seed)
    with ThreadPoolExecutor(FETCH_THREADS) as threads:
        contents = threads.map(lambda example: storage.read_bytes(example.uri, MAX_BYTES), step.examples)
        squares = [decode(content)[0].square(recipe.preprocessing.size) for content in contents]
    if step.is_training:
        squares = [augment(square, recipe.augmentation, rng) for square in squares]
    return {
        "squares": np.stack(squares),
        "targets": np.array([example.forged for example in step.examples], np.float32),
    }


def feed_in_process(recipe: Recipe, steps: Sequence[Step]) -> Iterable[Batch]:
    return (make_batch(recipe, step) for step in steps)
