"""Reading a run as its users do, and making one without the seconds that Ray takes to start."""

import json
from collections import deque
from contextlib import closing, contextmanager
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
        self.decoders, self._batches = None, deque()

    def screen(self, *arguments, **options):
        self._batches.clear()
        return forgery_ray.screen(*arguments, **options)

    def start(self, workers):
        from forgery_ray.detectors.panel import Panel
        from forgery_ray.screening.decoders import Decoders
        from forgery_ray.screening.screener import Screener, Timeouts

        cards, settings = [model.card for model in workers._models], workers._settings
        self.decoders = self.decoders or Decoders(cards, 1)
        timeouts = Timeouts(settings.storage_timeout, settings.decode_timeout)
        self._screener = Screener(Panel.compiled(cards, workers._graphs), self.decoders, timeouts)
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

    with (
        closing(WorkerHere()) as worker,
        mock.patch.multiple(Workers, check_cluster=lambda _: None, start=lambda own, _: worker.start(own)),
    ):
        try:
            yield worker
        finally:
            if worker.decoders:
                worker.decoders.close()
