"""A worker holds two batches at once."""

import hashlib
import io
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest
from making import small, write_files

from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.maps import Mapper
from forgery_ray.detectors.openvino_runtime import OpenVinoRunner, export
from forgery_ray.detectors.panel import Panel
from forgery_ray.runs.rows import EARLIER
from forgery_ray.screening.decoders import Decoders
from forgery_ray.screening.scorer import Scorer
from forgery_ray.screening.screener import Screener, Timeouts
from forgery_ray.sources import contents
from forgery_ray.sources.inputs import open_source

FILES = {f"{n:03}.jpg": small(n) for n in range(120)}


@pytest.fixture(scope="module")
def screener(small_bundle):
    models = load_models(str(small_bundle), ["copy_move"])
    panel = Panel.compiled([models[0].card], [export(models[0])])
    with closing(Decoders([models[0].card], None, 1)) as decoders:
        yield Screener(Scorer(panel, Mapper([])), decoders, Timeouts(30, 60), "")


def batches_of(location, size):
    tables = open_source(str(location), "").tables(size)
    return [table.append_column(EARLIER, pa.nulls(len(table), EARLIER.type)) for table in tables]


def test_the_next_batch_is_fetched_while_the_last_image_of_one_is_awaited(screener, tmp_path, monkeypatch):
    first, second, *_ = batches_of(write_files(tmp_path, FILES), 4)
    fetch, is_waiting, has_overlapped = contents.fetch, threading.Event(), threading.Event()

    def held(uri, *arguments):
        if uri.endswith("003.jpg"):
            is_waiting.set()
            assert has_overlapped.wait(60)
        elif uri.endswith("007.jpg"):
            has_overlapped.set()
        return fetch(uri, *arguments)

    monkeypatch.setattr(contents, "fetch", held)
    with ThreadPoolExecutor(1) as thread:
        earlier = thread.submit(screener, first)
        assert is_waiting.wait(60)
        statuses = [answers["status"].to_pylist() for answers in (screener(second), earlier.result())]
    assert statuses == [["ok"] * 4] * 2


def test_batches_that_share_a_streamed_shard_each_get_their_own_members(screener, tmp_path, monkeypatch):
    def one_at_a_time(owner, name, seconds):
        call, lock = getattr(owner, name), threading.Lock()

        def guarded(*arguments):
            assert lock.acquire(blocking=False), f"Two threads are in {owner.__name__}.{name}"
            try:
                time.sleep(seconds)
                return call(*arguments)
            finally:
                lock.release()

        monkeypatch.setattr(owner, name, guarded)

    one_at_a_time(contents.StreamedShards, "fetch", 0.002)
    one_at_a_time(OpenVinoRunner, "__call__", 0.1)
    with tarfile.open(tmp_path / "shard.tar.gz", "w:gz") as tar:
        for name, content in FILES.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    batches = batches_of(tmp_path / "shard.tar.gz", 20)
    with ThreadPoolExecutor(2) as threads:
        answers = pa.concat_tables(own.sort_by("Index") for own in threads.map(screener, batches))
    assert answers["sha256"].to_pylist() == [
        hashlib.sha256(content).hexdigest() for content in FILES.values()
    ]
    alone = pa.concat_tables(screener(batch).sort_by("Index") for batch in batches)
    assert answers["copy_move_score"].to_pylist() == pytest.approx(
        alone["copy_move_score"].to_pylist(), abs=1e-4
    )
