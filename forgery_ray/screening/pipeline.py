"""The Ray Data pipeline: one task that lists, and one stage of actors that does everything else."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import pyarrow as pa
import ray
import ray.data
from ray.data.block import BlockMetadata

from forgery_ray import cluster
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.card import Card
from forgery_ray.detectors.panel import Panel
from forgery_ray.screening.screener import Screener
from forgery_ray.sources.source import Source

CPU_BATCH, GPU_BATCH, SMALLEST_BATCH = 64, 256, 8
PEEK = 4096
MAX_DECODERS_PER_GPU = 16


@dataclass(frozen=True)
class Layout:
    """How the work is spread over the cluster."""

    workers: int
    on_gpu: bool
    cpus_each: float
    batch: int

    @classmethod
    def choose(cls, source: Source, workers: int | None, cpus: int, gpus: int) -> "Layout":
        workers = workers or gpus or max(cpus, 1)
        batch = GPU_BATCH if gpus else CPU_BATCH
        if (count := next(source.tables(PEEK)).num_rows) < PEEK:
            # A small job needs small batches to keep every worker busy, and may need fewer workers.
            batch = min(batch, max(SMALLEST_BATCH, count // (8 * workers) // SMALLEST_BATCH * SMALLEST_BATCH))
            workers = min(workers, math.ceil(count / batch))
        cpus_each = min(MAX_DECODERS_PER_GPU, max(1, _fewest_cpus_per_gpu())) if gpus else 1
        return cls(workers, bool(gpus), cpus_each, batch)


def stream_rows(
    source: Source, models: Sequence[Model], graphs: Sequence[Any], layout: Layout, precision: str
) -> Iterator[tuple[pa.Table, dict[str, str]]]:
    """Verdict rows as the workers finish them, each table with the runtime that scored it."""
    context = cluster.quiet_data_context()
    # Ray Data makes a task of each block, and merges small blocks up to this size. So each of our
    # tables travels as one row of its own block, which also keeps the input's column types exact.
    context.target_max_block_size = 1
    with ray.data.DataContext.current(context):
        cards = [model.card for model in models]
        networks = ray.put(models if layout.on_gpu else graphs)
        dataset = ray.data.read_datasource(
            _Listing(source, layout.batch), override_num_blocks=1, num_cpus=0
        ).map_batches(
            ScreeningActor,
            fn_constructor_args=(cards, networks, layout, precision),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=layout.workers, max_size=layout.workers
            ),
            num_cpus=layout.cpus_each,
            num_gpus=int(layout.on_gpu),
        )
        for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for table, runtime in zip(_unpack(block), block["runtime"].to_pylist(), strict=True):
                yield table, json.loads(runtime)


class ScreeningActor:
    def __init__(
        self, cards: Sequence[Card], networks: ray.ObjectRef, layout: Layout, precision: str
    ) -> None:
        cv2.setNumThreads(1)
        if layout.on_gpu:
            panel = Panel.in_torch(ray.get(networks), "cuda", precision)
        else:
            panel = Panel.compiled(cards, ray.get(networks), precision)
        self._screen = Screener(panel, decoders=int(layout.cpus_each))
        self._runtime = pa.array([json.dumps(panel.runtime)])

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        for items in _unpack(block):
            yield _pack(self._screen(items)).append_column("runtime", self._runtime)


class _Listing(ray.data.Datasource):
    """Streams, where Ray's own readers list everything first and skip names that start with `_`."""

    def __init__(self, source: Source, batch: int) -> None:
        super().__init__()
        self._source, self._batch = source, batch

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *args: Any, **kwargs: Any) -> list[ray.data.ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ray.data.ReadTask(lambda: map(_pack, self._source.tables(self._batch)), unknown)]


def _fewest_cpus_per_gpu() -> int:
    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return int(min((node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")), default=4))


def _pack(table: pa.Table) -> pa.Table:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.table({"table": [sink.getvalue().to_pybytes()]})


def _unpack(block: pa.Table) -> list[pa.Table]:
    return [pa.ipc.open_stream(packed).read_all() for packed in block["table"].to_pylist()]
