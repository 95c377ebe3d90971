"""Gets one answer for each item of the backlog, whatever happens to the workers."""

import itertools
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from forgery_ray.errors import JobFailed, root_cause
from forgery_ray.screening.backlog import Backlog
from forgery_ray.screening.screener import INDEX, REQUEST_COLUMNS

if TYPE_CHECKING:
    from forgery_ray.screening.pipeline import Pipeline, Reply

log = logging.getLogger(__name__)

BATCHES_PER_WORKER = 3
AIM_SECONDS = 4  # For one batch: long enough to hide Ray's cost.
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 4, 16, 2048
POLL_SECONDS = 0.05
MOST_RESTARTS = 3  # Without an answer in between.
GIVE_UP_SECONDS = 1800


class Answered(NamedTuple):
    work: pa.Table
    answers: pa.Table
    runtime: dict[str, str]


@dataclass
class _Batch:
    work: pa.Table
    first_sent: float
    last_sent: float = 0
    times_sent: int = 0


class Dispatcher:
    """The first reply to a batch counts. So a batch that is overdue can simply be sent again."""

    def __init__(self, backlog: Backlog, start: Callable[[], "Pipeline"], patience: float) -> None:
        self._backlog, self._start, self._patience = backlog, start, patience
        self._pipeline: Pipeline | None = None
        self._waiting: dict[int, _Batch] = {}
        self._numbers = itertools.count()
        self._size, self._restarts = FIRST_BATCH, 0
        self._working_since = math.inf

    @property
    def is_done(self) -> bool:
        return self._backlog.is_listed and not self._backlog and not self._waiting

    def step(self) -> Answered | None:
        """Keep the workers supplied, and wait a moment for a reply. Ray starts only when there is work."""
        if not (self._backlog or self._waiting):
            time.sleep(POLL_SECONDS)
            return None
        pipeline = self._pipeline = self._pipeline or self._start()
        self._supply(pipeline)
        try:
            reply = pipeline.receive(POLL_SECONDS)
        except Exception as error:
            self._restart(error)
            return None
        return self._accept(reply) if reply and reply.batch in self._waiting else None

    def close(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            pipeline.close()

    def _supply(self, pipeline: "Pipeline") -> None:
        now, backlog = time.monotonic(), self._backlog
        while backlog and len(self._waiting) < BATCHES_PER_WORKER * pipeline.workers:
            # Smaller towards the end, so that the workers finish together. Each still waits for the store.
            share = len(backlog) / (2 * pipeline.workers) if backlog.is_listed else math.inf
            size = math.ceil(np.clip(share, self._size / 4, self._size) / SMALLEST_BATCH) * SMALLEST_BATCH
            self._waiting[next(self._numbers)] = _Batch(backlog.take(size), now)
        for number, batch in self._waiting.items():
            if now - batch.first_sent > GIVE_UP_SECONDS:
                raise JobFailed(f"No worker has answered for {GIVE_UP_SECONDS // 60} minutes.")
            waited = now - max(batch.last_sent, self._working_since)
            if not batch.times_sent or waited > self._patience * 2 ** (batch.times_sent - 1):
                pipeline.send(
                    number, batch.work.select([c for c in REQUEST_COLUMNS if c in batch.work.schema.names])
                )
                batch.last_sent, batch.times_sent = now, batch.times_sent + 1

    def _accept(self, reply: "Reply") -> Answered:
        work, answered = self._waiting.pop(reply.batch).work, reply.answers[INDEX.name].to_numpy()
        if len(answered) < len(work):
            self._backlog.give_back(work.take(np.setdiff1d(np.arange(len(work)), answered)))
        fitting = AIM_SECONDS * len(answered) / max(reply.seconds, 1e-3)
        self._size = int(np.clip(min(fitting, 2 * self._size), FIRST_BATCH, LARGEST_BATCH))
        self._restarts, self._working_since = 0, min(self._working_since, time.monotonic())
        return Answered(work.take(answered), reply.answers, reply.runtime)

    def _restart(self, error: Exception) -> None:
        self.close()
        self._restarts, self._working_since = self._restarts + 1, math.inf
        if self._restarts > MOST_RESTARTS:
            raise error
        log.warning("Starting the workers again, after: %s", root_cause(error))
        for batch in self._waiting.values():
            batch.times_sent = 0
