"""Streams in pieces, and streams made on several threads."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Told whether threads are spare, a step returns some values and the steps that follow from it.
Step = Callable[[bool], tuple[list[Any], list[Any]]]


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def explored(first_steps: Iterable[Step], threads: int) -> Iterator[Any]:
    """Every step's values, in a repeatable order. Only `threads` steps run ahead of the reader."""
    fresh, following, running = iter(first_steps), deque[Step](), deque[Future]()
    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            while len(running) < threads and (
                step := following.popleft() if following else next(fresh, None)
            ):
                running.append(pool.submit(step, len(following) + len(running) < 2 * threads))
            if not running:
                return
            values, steps = running.popleft().result()
            following.extend(steps)
            yield from values
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
