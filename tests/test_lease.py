"""Two jobs on one output."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from runs import rows_of

from forgery_ray import JobFailed, UsageError, storage
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.rows import SCHEMA
from forgery_ray.runs.summary import RunSummary
from forgery_ray.screening import lease
from forgery_ray.screening.parts import Parts


@pytest.fixture
def output(root, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.1)
    return RunOutput(root)


def job_on(output):
    return lease.Lease(output, RunSummary(settings={}, model_version="", detectors={}))


def frozen_job(output, **owner):
    """One that took the output, and whose heart then stopped."""
    job = job_on(output)
    job.renew()
    if owner:
        summary = output.read_summary()[0]
        summary.owner = summary.owner.model_copy(update=owner)
        storage.write_bytes(output.summary_uri, summary.model_dump_json().encode())
    return job


def test_a_live_job_keeps_its_output_until_it_ends(output):
    first = job_on(output)
    first.take()
    with pytest.raises(UsageError, match="Another job is writing"):
        job_on(output)
    first.release()
    assert job_on(output).earlier.owner is None


def test_of_two_jobs_that_start_together_one_is_refused(output):
    first, second = job_on(output), job_on(output)
    first.take()
    with pytest.raises(UsageError, match="Another job is writing"):
        second.take()
    first.release()


def test_a_job_killed_on_this_machine_is_not_waited_for(output, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    frozen_job(output, pid=ended.pid)
    monkeypatch.setattr(lease.Lease, "_wait_out", None)
    job_on(output).renew()
    assert output.read_summary()[0].owner.pid != ended.pid


def test_a_silent_job_loses_the_output_and_stops_when_it_wakes(output, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 0.3)
    first = frozen_job(output)
    job_on(output).renew()
    for write in (first.renew, first.release):
        with pytest.raises(JobFailed, match="taken over"):
            write()
    assert output.read_summary()[0].owner


@pytest.mark.parametrize("rows_before", [0, 1])
def test_a_job_that_wakes_inside_a_commit_doubles_nothing(output, rows_before):
    def loaded():
        parts = Parts(output, SCHEMA)
        parts.load(lambda *_: None)
        return parts

    def commit(parts, uri, sha256):
        parts.append(pa.Table.from_pylist([{"uri": uri, "sha256": sha256}], SCHEMA))
        parts.commit()

    for _ in range(rows_before):
        commit(loaded(), "a", "")
    first, second = loaded(), loaded()
    commit(second, "b", "second")
    with pytest.raises(storage.Conflict):
        commit(first, "b", "first")
    assert [row["sha256"] for row in rows_of(output.folder) if row["uri"] == "b"] == ["second"]


def test_of_many_writers_over_one_version_one_wins(root):
    version = storage.replace(f"{root}/file", b"", None)

    def wins(number):
        try:
            return bool(storage.replace(f"{root}/file", b"%d" % number, version))
        except storage.Conflict:
            return False

    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(wins, range(8)))
    assert [b"%d" % number for number in range(8) if won[number]] == [storage.read_bytes(f"{root}/file")]
