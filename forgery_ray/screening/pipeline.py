"""The Ray Data pipeline: one task relays the driver's batches, and one stage of actors screens them."""

import json
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from typing import Any, NamedTuple

import cv2
import pyarrow as pa
import ray
import ray.data
from ray.data.block import BlockMetadata

from forgery_ray import cluster
from forgery_ray.screening.crew import Crew
from forgery_ray.screening.packing import pack, unpack

MAX_DECODERS_PER_GPU = 16
BATCHES_AT_ONCE = 2


class Reply(NamedTuple):
    batch: int
    answers: pa.Table
    seconds: float
    runtime: dict[str, str]


class Pipeline:
    """Batches go in, and replies come out in any order. Ray may lose a batch, or answer one twice."""

    def __init__(self, crew: Crew) -> None:
        self.workers = crew.workers
        self._batches = queue.SimpleQueue[tuple[int, bytes] | None]()
        self._replies = queue.SimpleQueue[Reply | Exception]()
        self._listener = Listener(family="AF_UNIX")
        self._address = str(self._listener.address)
        self._dataset = _dataset(crew, self._address)
        # A dataset gives out its executor only with its first row, and a job may have to stop before that.
        self._executor = self._dataset._create_executor()
        self._dataset._create_executor = lambda: self._executor  # type: ignore[method-assign]
        self._threads = [threading.Thread(target=run, daemon=True) for run in (self._feed, self._collect)]
        for thread in self._threads:
            thread.start()

    def send(self, batch: int, requests: pa.Table) -> None:
        self._batches.put((batch, pack(requests)))

    def receive(self, seconds: float) -> Reply | None:
        """Raises whatever has stopped Ray Data."""
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._batches.put(None)
        with suppress(OSError):
            Client(self._address).close()  # Wakes `_feed`, if the relay never came.
        self._executor.shutdown(force=True)
        for thread in self._threads:
            thread.join(5)
        self._listener.close()

    def _feed(self) -> None:
        with suppress(OSError), self._listener.accept() as relay:
            # Ray's retry of the relay must fail: it would drop as many batches as the first had sent.
            self._listener.close()
            for batch in iter(self._batches.get, None):
                relay.send(batch)

    def _collect(self) -> None:
        try:
            for block in self._dataset.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                for row in pa.table(block).to_pylist():
                    reply = Reply(
                        row["batch"], unpack(row["answers"]), row["seconds"], json.loads(row["runtime"])
                    )
                    self._replies.put(reply)
            self._replies.put(ConnectionError("Ray Data ended before its input did."))
        except Exception as error:
            self._replies.put(error)


def _dataset(crew: Crew, address: str) -> ray.data.Dataset:
    cpus = (crew.cpus_per_gpu or _cpus_per_gpu()) if crew.on_gpu else 1
    context = cluster.quiet_data_context()
    # Ray Data makes a task of each block, and merges small blocks up to this size. So each batch
    # travels as one row of its own block.
    context.target_max_block_size = 1
    with ray.data.DataContext.current(context):
        batches = ray.data.read_datasource(
            _Relay(address),
            override_num_blocks=1,
            num_cpus=0,
            label_selector=cluster.this_node(),
        )
        return batches.map_batches(
            ScreeningActor,
            fn_constructor_args=(ray.put(crew), cpus),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=1,
                initial_size=crew.workers,
                max_size=crew.workers,
                max_concurrent_calls_per_actor=BATCHES_AT_ONCE,
                max_tasks_in_flight_per_actor=BATCHES_AT_ONCE,
                enable_true_multi_threading=True,
            ),
            num_cpus=cpus,
            num_gpus=int(crew.on_gpu),
        )


def _cpus_per_gpu() -> int:
    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    fewest = min((node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")), default=4)
    return int(min(MAX_DECODERS_PER_GPU, max(1, fewest)))


class ScreeningActor:
    def __init__(self, shared: ray.ObjectRef, cpus: int) -> None:
        cv2.setNumThreads(1)
        crew: Crew = ray.get(shared)
        self._screen = crew.screener(crew.decoders(cpus))  # The decoders start while the networks compile.
        self._runtime = json.dumps(self._screen.runtime)
        self._last_answered = 0.0

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        for row in block.to_pylist():
            started = time.monotonic()
            answers = pack(self._screen(unpack(row["requests"])))
            # Not the time that it waited for the batch before it.
            started, self._last_answered = max(started, self._last_answered), time.monotonic()
            about = {"seconds": self._last_answered - started, "runtime": self._runtime}
            yield pa.Table.from_pylist([{"batch": row["batch"], "answers": answers, **about}])


class _Relay(ray.data.Datasource):
    """Ray's own readers list everything first, and know nothing of the rows that a run already has."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *args: Any, **kwargs: Any) -> list[ray.data.ReadTask]:
        address = self._address

        def blocks() -> Iterator[pa.Table]:  # Nested, so that its process need not import the detectors.
            with suppress(EOFError), Client(address) as driver:
                while True:
                    batch, requests = driver.recv()
                    yield pa.table({"batch": [batch], "requests": [requests]})

        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ray.data.ReadTask(blocks, unknown)]
