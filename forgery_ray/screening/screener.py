"""What one worker does with a batch: fetch, decode once, and score."""

import hashlib
import queue
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.errors import ItemError
from forgery_ray.images.decode import MAX_BYTES, MAX_PIXELS
from forgery_ray.runs.rows import ANSWER, EARLIER, UNCHANGED
from forgery_ray.screening.decoders import Decoders, Seen
from forgery_ray.screening.scorer import Scorer
from forgery_ray.sources import contents
from forgery_ray.sources.source import PLACE, as_text

REQUEST_COLUMNS = ("uri", "mask", PLACE.name, EARLIER.name)
INDEX = pa.field("Index", pa.int32())  # An input's own columns are in lower case.

MAX_MASK_BYTES = 32 * 2**20
FETCHES_PER_DECODER, MOST_FETCHES = 16, 128
GROUP_IMAGES, GROUP_BYTES = 16, 32 * 2**20  # For each decoder: how much is scored together.
BATCH_SECONDS = 10  # A batch then hands back what it has not begun, so that a kill loses little.
# Errors that say nothing lasting about the file. Their rows have no version, so the next run tries again.
RETRIED_CODES = (*storage.FETCH_ERROR_CODES, "decoder_crashed", "timed_out", "detector_failed")


class Timeouts(NamedTuple):
    storage: float
    decode: float


class Limits(NamedTuple):
    bytes: int
    pixels: int
    timeouts: int


ORDINARY, GIANT = Limits(16 * 2**20, 52_000_000, 1), Limits(MAX_BYTES, MAX_PIXELS, 4)


@dataclass
class _Clock:
    """One batch's time."""

    started: float
    has_answered: bool = False

    @property
    def has_run_out(self) -> bool:
        return self.has_answered and time.monotonic() - self.started > BATCH_SECONDS


@dataclass
class _Task:
    clock: _Clock
    uri: str
    place: contents.Place
    mask_uri: str | None
    known_version: str | None
    known_sha256: str | None
    answer: dict[str, Any]
    fetched: storage.Fetched | None = None
    mask: bytes | None = None
    seen: Seen | None = None

    @classmethod
    def of(cls, clock: _Clock, index: int, request: dict[str, Any]) -> "_Task":
        earlier = request[EARLIER.name]
        known = earlier if earlier and earlier["same_model"] and earlier["file_version"] else {}
        place, answer = request[PLACE.name] or {}, {INDEX.name: index}
        mask = request.get("mask") if isinstance(request.get("mask"), str) else None
        return cls(clock, request["uri"], place, mask, known.get("file_version"), known.get("sha256"), answer)

    def read_mask(self, seconds: float) -> str:
        """Returns what the mask adds to the row's version. A row counted against another is redone."""
        if self.mask_uri:
            with suppress(ItemError):  # The image still gets its row.
                self.mask = storage.fetch(self.mask_uri, MAX_MASK_BYTES, seconds=seconds).content
        ending = f"+{hashlib.sha256(self.mask).hexdigest()[:16]}" if self.mask else ""
        version, plus, known_mask = (self.known_version or "").partition("+")
        holds = bool(version) and plus + known_mask == ending
        self.known_version, self.known_sha256 = (version, self.known_sha256) if holds else (None, None)
        return ending

    def fail(self, error: ItemError) -> None:
        self.answer |= {"status": "error", "error_code": error.code, "error": as_text(str(error))}
        if error.code in RETRIED_CODES:
            self.answer["file_version"] = None


class Screener:
    """Two threads may call it, so that one batch is being fetched while the last of another is scored."""

    def __init__(self, scorer: Scorer, decoders: Decoders, timeouts: Timeouts, version: str) -> None:
        self._scorer, self._decoders, self.runtime = scorer, decoders, scorer.panel.runtime
        self._timeouts, self._version = timeouts, version
        self._window = min(FETCHES_PER_DECODER * decoders.count, MOST_FETCHES)
        self._threads = ThreadPoolExecutor(self._window)
        self._one_giant, self._starting, self._scoring = threading.Lock(), threading.Lock(), threading.Lock()
        self._shards = contents.StreamedShards(timeouts.storage)

    def __call__(self, requests: pa.Table) -> pa.Table:
        """Answers to at least one of the requests, each with its request's index."""
        answers, group, size = [], [], 0
        with closing(self._prepared(requests)) as tasks:
            for task in tasks:
                answers.append(task.answer)
                if task.seen:
                    group.append(task)
                    size += sum(views.inputs.nbytes for views in task.seen.looks.values() if views)
                if max(len(group) / GROUP_IMAGES, size / GROUP_BYTES) >= self._decoders.count:
                    self._score(group)
                    group, size = [], 0
        self._score(group)
        stamp = {"model_version": self._version, "screened_at": datetime.now(UTC)}
        return pa.Table.from_pylist(
            [each | stamp for each in answers if "status" in each], ANSWER.append(INDEX)
        )

    def _prepared(self, requests: pa.Table) -> Generator[_Task, None, None]:
        """In the order that they finish, with few enough under way to bound the memory."""
        finished, running = queue.SimpleQueue[Future](), 0
        with self._starting:  # One batch after another, because a streamed shard is read in order.
            clock = _Clock(time.monotonic())
            for index, request in enumerate(requests.to_pylist()):
                if clock.has_run_out:
                    break
                task = _Task.of(clock, index, request)
                if self._settle_in_order(task):
                    clock.has_answered = True
                    yield task
                    continue
                window = 1 if task.fetched and task.fetched.size > ORDINARY.bytes else self._window
                self._threads.submit(self._prepare, task).add_done_callback(finished.put)
                running += 1
                while running >= window:
                    yield finished.get().result()
                    running -= 1
        for _ in range(running):
            yield finished.get().result()

    def _settle_in_order(self, task: _Task) -> bool:
        """What the listing has already decided, and the reads that must keep their order."""
        place = task.place
        task.answer["file_version"] = place.get("version")
        if task.known_version and task.known_version == place.get("version"):
            task.answer["status"] = UNCHANGED
        elif place.get("error_code"):
            task.fail(ItemError(place["error_code"], place["error"]))
        elif contents.is_streamed(place):
            try:
                task.fetched = self._shards.fetch(place, MAX_BYTES)
            except ItemError as error:
                task.fail(error)
        return "status" in task.answer

    def _prepare(self, task: _Task) -> _Task:
        mask_version = task.read_mask(self._timeouts.storage)
        try:
            try:
                self._look(task, ORDINARY)
            except ItemError as error:
                if error.code != "too_large":
                    raise
                with self._one_giant:
                    self._look(task, GIANT)
        except ItemError as error:
            task.fail(error)
        if task.answer["file_version"]:
            task.answer["file_version"] += mask_version
        task.fetched, task.mask, task.clock.has_answered = None, None, True
        return task

    def _look(self, task: _Task, limits: Limits) -> None:
        if task.clock.has_run_out:
            return
        if task.fetched is None or (task.fetched.content is None and not contents.is_streamed(task.place)):
            seconds = self._timeouts.storage
            task.fetched = contents.fetch(task.uri, task.place, limits.bytes, task.known_version, seconds)
        content, version, size = task.fetched
        sha256 = None if content is None else hashlib.sha256(content).hexdigest()
        task.answer |= {"file_version": version, "sha256": sha256}
        if version == task.known_version or (sha256 and sha256 == task.known_sha256):
            task.answer["status"] = UNCHANGED
            return
        if content is None:
            raise storage.too_large(size, limits.bytes)
        with self._decoders.borrowed() as decoder:
            if not task.clock.has_run_out:
                seen = decoder(content, task.mask, limits.pixels, limits.timeouts * self._timeouts.decode)
                task.answer["status"], task.seen = "ok", seen
                task.answer["file_version"] = version if seen.is_final else None

    def _score(self, group: list[_Task]) -> None:
        try:
            with self._scoring:
                scored = self._scorer([task.seen for task in group if task.seen])
        except ItemError as error:
            for task in group:
                self._score([task]) if len(group) > 1 else task.fail(error)
            return
        for task, cells in zip(group, scored, strict=True):
            task.answer |= cells
