"""Reading a run as its users do, and making one without the seconds that Ray takes to start."""

import json
from collections import deque
from contextlib import contextmanager
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

import forgery_ray
from forgery_ray import storage


def rows_of(output):
    """Every file under `verdicts` must be whole Parquet, with the same columns."""
    files = (storage.read_bytes(uri) for uri in storage.walk(f"{output}/verdicts"))
    tables = [pq.read_table(pa.BufferReader(content)) for content in files]
    return pa.concat_tables(tables).sort_by("uri").to_pylist() if tables else []


def codes(output):
    return {row["uri"].rpartition("/")[2]: row["error_code"] for row in rows_of(output)}


def summary_of(output):
    return json.loads(storage.read_bytes(f"{output}/run.json"))


def outcomes(run):
    return run.inputs.outcomes()


class WorkerHere:
    """Stands where the Ray Data pipeline does. Its screener and its decoder process are the real ones."""

    workers = 1

    def __init__(self):
        self.decoders, self._batches = {}, deque()

    def screen(self, *arguments, **options):
        self._batches.clear()
        return forgery_ray.screen(*arguments, **options)

    def start(self, crew):
        orders = repr([crew.alteration, [card.preprocessing for card in crew.cards]])
        if orders not in self.decoders:
            self.decoders[orders] = crew.decoders(1)
        self._screener = crew.screener(self.decoders[orders])
        return self

    def send(self, batch, requests):
        self._batches.append((batch, requests))

    def receive(self, seconds):
        from forgery_ray.screening.pipeline import Reply

        batch, requests = self._batches.popleft()
        return Reply(batch, self._screener(requests), 60, {"engine": "here"})

    def close(self):
        self._batches.clear()


@contextmanager
def worker_here():
    from forgery_ray.screening.workers import Workers

    worker = WorkerHere()
    with mock.patch.multiple(
        Workers, _gpus=lambda _: 0, _cpus=lambda _: 1, _pipeline=staticmethod(worker.start)
    ):
        try:
            yield worker
        finally:
            for decoders in worker.decoders.values():
                decoders.close()
