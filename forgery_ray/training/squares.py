"""Whole-image recipes decode each image once. Its square waits on the worker's disk for the later epochs."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from forgery_ray.images.picture import Pixels
from forgery_ray.training.augment import augment
from forgery_ray.training.batches import Batch, Feed, Step
from forgery_ray.training.recipe import Recipe

MOST_BYTES, MOST_OF_FREE_DISK = 32 * 2**30, 0.1
STEPS_AHEAD = 6  # Augmented on threads, so that a GPU does not wait for one.


class CachingFeed:
    """Gives the same batches as `feed`."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  It has no name, so not even a kill leaves it.
        self._room = min(MOST_BYTES, MOST_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free)
        self._numbers: dict[str, int] = {}

    def __del__(self) -> None:
        self._file.close()

    def __call__(self, recipe: Recipe, steps: Sequence[Step]) -> Iterator[Batch]:
        size = recipe.preprocessing.size**2 * 3
        uris = self._numbers.keys() | {example.uri for step in steps for example in step.examples}
        if recipe.samples.kind != "whole_images" or len(uris) * size > self._room:
            yield from self._feed(recipe, steps)
            return
        missing = [[e for e in step.examples if e.uri not in self._numbers] for step in steps]
        plain = iter(self._feed(recipe, [Step(own, (0,), is_training=False) for own in missing if own]))
        ahead = deque[Future[Batch]]()
        with ThreadPoolExecutor(STEPS_AHEAD) as threads:
            for step, own in zip(steps, missing, strict=True):
                for example, square in zip(own, next(plain)["input0"] if own else (), strict=True):
                    if example.uri not in self._numbers:
                        os.pwrite(self._file.fileno(), square.tobytes(), len(self._numbers) * size)
                        self._numbers[example.uri] = len(self._numbers)
                ahead.append(threads.submit(self._batch, recipe, step))
                if len(ahead) > STEPS_AHEAD:
                    yield ahead.popleft().result()
            next(plain, None)  # Lets it finish.
            while ahead:
                yield ahead.popleft().result()

    def _batch(self, recipe: Recipe, step: Step) -> Batch:
        side, rng, squares = recipe.preprocessing.size, np.random.default_rng(step.seed), list[Pixels]()
        for example in step.examples:
            stored = os.pread(
                self._file.fileno(), side * side * 3, self._numbers[example.uri] * side * side * 3
            )
            square = np.frombuffer(stored, np.uint8).reshape(side, side, 3)
            squares.append(augment(square, recipe.augmentation, rng) if step.is_training else square)
        return {
            "input0": np.stack(squares),
            "targets": np.array([e.forged for e in step.examples], np.float32),
        }
