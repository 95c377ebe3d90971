"""A store that fails, through a proxy in front of MinIO."""

import functools
import logging
import os

import pytest
from making import small, write_files
from runs import codes, outcomes, rows_of, summary_of
from typer.testing import CliRunner

from forgery_ray import JobFailed, storage
from forgery_ray.cli import app
from forgery_ray.screening import books

PASSING = ["slow down", "500", "denied", "dropped", "no answer", "stalled"]


def uploads(bucket, names):
    return write_files(f"{bucket}/in", {name: small(number) for number, name in enumerate(names)})


def test_passing_faults_cost_no_row(screen, proxy, bucket):
    folder = uploads(bucket, [f"{number}.jpg" for number in range(len(PASSING))])
    rules = [
        proxy.fail("GET", f"/in/{n}.jpg", fault, 1 if fault == "stalled" else 2)
        for n, fault in enumerate(PASSING)
    ]
    rules += [proxy.fail("GET", "list-type", fault, 1) for fault in ("slow down", "dropped")]
    # A write with no answer has still been made.
    rules += [
        proxy.fail("PUT", name, fault, 1) for name in ("run.json", "part-") for fault in ("500", "no answer")
    ]
    run = screen(folder, f"{bucket}/out", storage_timeout=4)
    assert [rule.times for rule in rules] == [0] * len(rules)
    assert (run.complete, [row["status"] for row in rows_of(f"{bucket}/out")]) == (
        True,
        ["ok"] * len(PASSING),
    )


def test_lasting_faults_become_rows_and_are_tried_again(screen, proxy, bucket):
    expected = dict.fromkeys(["slow down", "500", "dropped", "stalled", "trickle"], "storage_error")
    expected = {f"{fault.replace(' ', '-')}.jpg": code for fault, code in expected.items()}
    folder = uploads(bucket, [*expected, "denied.jpg", "deleted.jpg", "fine.jpg"])
    for name in [*expected, "denied.jpg"]:
        proxy.fail("GET", name, name.removesuffix(".jpg").replace("-", " "))
    proxy.fail("GET", "deleted.jpg", functools.partial(storage.delete, f"{folder}/deleted.jpg"))
    screen(folder, f"{bucket}/out", storage_timeout=2)
    others = {"deleted.jpg": "not_found", "fine.jpg": None}
    assert codes(f"{bucket}/out") == expected | others | {"denied.jpg": "access_denied"}
    assert 3 < len(proxy.times_of("GET", "slow-down")) < 40  # Without pauses there would be hundreds.

    proxy.rules.clear()
    assert outcomes(screen(folder, f"{bucket}/out")) == {"replaced": 6, "unchanged": 1, "gone": 1}
    assert codes(f"{bucket}/out") == dict.fromkeys([*expected, "denied.jpg"]) | others


def test_a_fault_costs_a_verdict_only_when_the_file_has_changed(screen, proxy, bucket):
    folder = uploads(bucket, ["a.jpg", "b.jpg"])
    write_files(bucket, {"m.csv": b"uri\nin/a.jpg\nin/b.jpg"})
    screen(folder, f"{bucket}/out")
    write_files(folder, {"b.jpg": small(9)})
    proxy.fail("GET", ".jpg", "denied")
    run = screen(f"{bucket}/m.csv", f"{bucket}/out")
    assert (outcomes(run), run.inputs.fetch_errors) == ({"unchecked": 2}, {"access_denied": 2})
    assert codes(f"{bucket}/out") == {"a.jpg": None, "b.jpg": None}
    screen(folder, f"{bucket}/out")
    assert codes(f"{bucket}/out") == {"a.jpg": None, "b.jpg": "access_denied"}


def test_an_outage_stops_the_job_early_and_old_faults_stop_no_rerun(screen, proxy, bucket, monkeypatch):
    monkeypatch.setattr(books, "MOST_FAULTS_IN_A_ROW", 10)
    folder = uploads(bucket, [f"{number}.jpg" for number in range(20)])
    proxy.fail("GET", ".jpg", "500")
    with pytest.raises(JobFailed, match=r"in a row failed.*InternalError"):
        screen(folder, f"{bucket}/out", storage_timeout=1)
    assert 10 <= len(rows_of(f"{bucket}/out")) < 20
    with pytest.raises(JobFailed, match="No image could be scored"):
        screen(folder, f"{bucket}/out", storage_timeout=1)


def test_a_failed_write_fails_the_job_and_keeps_the_earlier_rows(screen, proxy, bucket):
    screen(uploads(bucket, ["a.jpg"]), f"{bucket}/out")
    proxy.fail("PUT", "part-", "500")
    with pytest.raises(JobFailed, match="InternalError"):
        screen(uploads(bucket, ["a.jpg", "b.jpg"]), f"{bucket}/out", storage_timeout=1)
    assert (list(codes(f"{bucket}/out")), summary_of(f"{bucket}/out")["complete"]) == (["a.jpg"], False)
    proxy.rules.clear()
    assert outcomes(screen(f"{bucket}/in", f"{bucket}/out")) == {"new": 1, "unchanged": 1}


def test_a_manifest_is_read_through_faults_but_never_across_a_change(proxy, bucket, monkeypatch):
    monkeypatch.setattr("forgery_ray.storage.s3.STREAM_BUFFER", 10)
    write_files(bucket, {"m": b"0123456789" * 3})
    proxy.fail("GET", "/m", "dropped", 2)
    with storage.open_stream(f"{bucket}/m") as (stream, _):
        assert stream.read(15) == b"012345678901234"
        write_files(bucket, {"m": b"x" * 30})
        with pytest.raises(storage.Conflict):
            stream.read()


def test_credentials_reach_no_log_and_no_file(screen, proxy, bucket, small_bundle, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    secrets = [os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], "hunter2"]
    folder = uploads(bucket, [f"{number}.jpg" for number in range(12)])
    proxy.fail("GET", "/in/1", "500")
    proxy.fail("GET", ".jpg", "denied")
    monkeypatch.setattr("forgery_ray.storage.s3.CHECK_SECONDS", 0.3)

    def said(location, **variables):
        options = ["--models", str(small_bundle), "--detectors", "copy_move", "--storage-timeout", "1"]
        result = CliRunner().invoke(app, ["screen", location, f"{bucket}/out", *options], env=variables)
        assert result.exit_code in (1, 2) and "Error: " in result.output
        return result.output

    texts = [
        said(folder),
        said(folder, AWS_ENDPOINT_URL="http://user:hunter2@127.0.0.1:9"),
        said(folder, AWS_ENDPOINT_URL="user:hunter2@127.0.0.1:9"),
        said(folder, AWS_SESSION_TOKEN="hunter2\nmore"),
        said("s3://key:hunter2@bucket/in"),
        said("https://127.0.0.1/a.jpg?X-Amz-Signature=hunter2"),
    ]
    assert len(rows_of(f"{bucket}/out")) == 12
    everything = str([texts, caplog.text, rows_of(f"{bucket}/out"), summary_of(f"{bucket}/out")])
    assert [secret for secret in secrets if secret in everything] == []
