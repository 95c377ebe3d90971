"""Replies that are lost, repeated, partial or never come."""

import random
from contextlib import closing

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgery_ray import JobFailed
from forgery_ray.screening import dispatch
from forgery_ray.screening.backlog import Backlog
from forgery_ray.screening.pipeline import Reply
from forgery_ray.screening.screener import REQUEST_COLUMNS


class Unreliable:
    workers = 2

    def __init__(self, rng, fates):
        self.rng, self.fates, self.batches, self.has_answered = rng, fates, [], False

    def send(self, batch, requests):
        self.batches.append((batch, requests))

    def receive(self, seconds):
        fate = self.rng.choice(self.fates if self.has_answered else self.fates[:1])
        if fate == "broken":
            raise ConnectionError("The cluster is gone.")
        if not self.batches or fate == "silent":
            return None
        self.rng.shuffle(self.batches)
        (batch, requests), self.has_answered = (
            self.batches[-1] if fate == "twice" else self.batches.pop(),
            True,
        )
        some = self.rng.sample(range(len(requests)), self.rng.randint(1, len(requests)))
        answers = pa.table({"Index": some, "uri": requests["uri"].take(some)})
        return None if fate == "lost" else Reply(batch, answers, self.rng.random(), {})

    def close(self):
        pass


def answered(sizes, start):
    tables = (
        pa.table([[f"{t}/{n}" for n in range(size)]] * len(REQUEST_COLUMNS), REQUEST_COLUMNS)
        for t, size in enumerate(sizes)
    )
    with closing(Backlog(tables)) as backlog:
        dispatcher = dispatch.Dispatcher(backlog, start, patience=1e-4)
        while not dispatcher.is_done:
            if step := dispatcher.step():
                assert step.work["uri"] == step.answers["uri"]
                yield from step.work["uri"].to_pylist()


@given(sizes=st.lists(st.integers(0, 90), max_size=5), seed=st.integers())
def test_each_item_is_answered_once(sizes, seed):
    rng = random.Random(seed)
    found = answered(sizes, lambda: Unreliable(rng, ["fine"] * 4 + ["twice", "lost", "broken"]))
    assert sorted(found) == sorted(f"{t}/{n}" for t, size in enumerate(sizes) for n in range(size))


def test_workers_that_never_start_end_the_job():
    with pytest.raises(ConnectionError):
        list(answered([1], lambda: Unreliable(random.Random(0), ["broken"])))


def test_workers_that_never_answer_end_the_job(monkeypatch):
    monkeypatch.setattr(dispatch, "GIVE_UP_SECONDS", 0)
    with pytest.raises(JobFailed, match="No worker has answered"):
        list(answered([1], lambda: Unreliable(random.Random(0), ["silent"])))
