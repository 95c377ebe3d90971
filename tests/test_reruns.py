"""Running the same command again brings the rows up to date, and does no more than that."""

import datetime
import decimal
import hashlib
import io
import json
import os
import shutil
from collections import Counter

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from making import small, write_files
from runs import outcomes, rows_of, summary_of

from forgery_ray import JobFailed, UsageError, storage
from forgery_ray.screening import job, parts, screener
from forgery_ray.screening.workers import Workers
from forgery_ray.sources import manifests


def images(count):
    return {f"{number}.jpg": small(number) for number in range(count)}


def by_name(output):
    return {row["uri"].rpartition("/")[2]: row for row in rows_of(output)}


def manifest(folder, *lines):
    storage.write_bytes(f"{folder}/m.csv", "\n".join(lines).encode())
    return f"{folder}/m.csv"


def test_a_grown_folder(screen, root):
    write_files(root, images(4) | {"page.jpg": b"<html>"})
    assert outcomes(screen(root, f"{root}/out")) == {"new": 5}
    before = by_name(f"{root}/out")
    write_files(root, {"0.jpg": small(0), "1.jpg": small(10), "new.jpg": small(11)})
    storage.delete(f"{root}/2.jpg")
    assert outcomes(screen(root, f"{root}/out")) == {"new": 1, "replaced": 1, "unchanged": 3, "gone": 1}
    after = by_name(f"{root}/out")
    assert {name for name in before if before[name]["screened_at"] != after[name]["screened_at"]} == {"1.jpg"}
    assert after["1.jpg"]["sha256"] == hashlib.sha256(small(10)).hexdigest()
    summary = summary_of(f"{root}/out")
    assert (summary["complete"], summary["inputs"]["listed"], summary["counts"]["rows"]) == (True, 5, 6)


def test_a_rerun_with_nothing_new_starts_no_worker_and_writes_no_row(screen, root, monkeypatch):
    screen(write_files(f"{root}/in", images(3)), f"{root}/out")
    files = list(storage.entries(f"{root}/out/verdicts"))
    monkeypatch.setattr(Workers, "_gpus", None)
    monkeypatch.setattr(Workers, "start", None)
    assert outcomes(screen(f"{root}/in", f"{root}/out")) == {"unchanged": 3}
    assert list(storage.entries(f"{root}/out/verdicts")) == files


def test_a_change_that_keeps_the_size_and_the_date_is_seen(screen, tmp_path):
    path = write_files(tmp_path / "in", {"a": small(0, "BMP")}) / "a"
    screen(path.parent, tmp_path / "out")
    status = path.stat()
    path.write_bytes(small(1, "BMP"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert outcomes(screen(path.parent, tmp_path / "out")) == {"replaced": 1}


def test_an_edited_manifest(screen, root):
    write_files(root, images(4))
    lines = [
        "uri,label,id",
        "0.jpg,authentic,007",
        "1.jpg,authentic,1",
        "2.jpg,,2",
        "3.jpg,,3",
        "late.jpg,,4",
    ]
    screen(manifest(root, *lines), f"{root}/out")
    before = by_name(f"{root}/out")
    assert before["late.jpg"]["error_code"] == "not_found"
    write_files(root, {"late.jpg": small(4), "2.jpg": small(5)})
    storage.delete(f"{root}/3.jpg")
    lines[:3] = ["uri,label,id,note", "0.jpg,authentic,007", "1.jpg,copy_move,9,seen"]
    run = screen(manifest(root, *lines), f"{root}/out")
    assert outcomes(run) == {"unchanged": 1, "updated": 1, "replaced": 2, "deleted": 1}
    after = by_name(f"{root}/out")
    assert after["1.jpg"] == before["1.jpg"] | {"label": "copy_move", "id": "9", "note": "seen"}
    assert [after[name] for name in ("0.jpg", "3.jpg")] == [
        before[n] | {"note": None} for n in ("0.jpg", "3.jpg")
    ]
    assert after["late.jpg"]["status"] == "ok"
    assert json.loads(storage.read_bytes(f"{root}/out/metrics.json"))["overall"]["combined"]["positives"] == 1

    screen(manifest(root, "uri", *after), f"{root}/out")
    assert not storage.is_file(f"{root}/out/metrics.json")


def test_a_uri_under_two_ids_keeps_both(screen, tmp_path):
    def after(*lines, **options):
        screen(manifest(tmp_path, "uri,note,id", *lines), tmp_path / "out", **options)
        return sorted((row["id"], row["note"]) for row in rows_of(tmp_path / "out"))

    write_files(tmp_path, images(1))
    assert after("0.jpg,a,1", "0.jpg,a,2") == [("1", "a"), ("2", "a")]
    assert after("0.jpg,b,2") == [("1", "a"), ("2", "b")]
    assert after("0.jpg,a,2") == [("1", "a"), ("2", "a")]
    assert after("0.jpg,a,3", id_column="ID") == [("1", "a"), ("2", "a"), ("3", "a")]
    with pytest.raises(UsageError, match="no `upload` column"):
        after("0.jpg,a,3", id_column="upload")


def test_no_column_name_is_special(screen, tmp_path):
    names = ["index", "place", "earlier", "part", "position", "rowid", "c0"]
    path = manifest(write_files(tmp_path, images(1)), ",".join(["uri", *names]), ",".join(["0.jpg", *names]))
    for expected in ("new", "unchanged"):
        assert outcomes(screen(path, tmp_path / "out")) == {expected: 1}
        assert [rows_of(tmp_path / "out")[0][name] for name in names] == names


def test_a_night_that_can_fetch_nothing_fails_whatever_came_before(screen, tmp_path):
    lines = ["uri", *["0.jpg"] * 300]
    screen(manifest(write_files(tmp_path, images(1)), *lines), tmp_path / "out")
    with pytest.raises(JobFailed, match="None of the 10 new inputs"):
        screen(manifest(tmp_path, *lines, *["missing.jpg"] * 10), tmp_path / "out")
    (tmp_path / "0.jpg").unlink()
    with pytest.raises(JobFailed, match="300 of 300 inputs"):
        screen(manifest(tmp_path, *lines), tmp_path / "out")
    assert summary_of(tmp_path / "out")["counts"]["status"]["ok"] == 300


def test_every_file_gets_a_new_column_and_a_changed_type(screen, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 2)
    pq.write_table(
        pa.table({"uri": list(images(3)), "n": [1, 2, 3]}), write_files(tmp_path, images(4)) / "m.parquet"
    )
    screen(tmp_path / "m.parquet", tmp_path / "out")
    screen(manifest(tmp_path, 'uri,n,"a""; drop"', "3.jpg,007,x"), tmp_path / "out")
    found = duckdb.sql(f"""SELECT n, "a"";_drop" FROM '{tmp_path}/out/verdicts/**/*.parquet' ORDER BY uri""")
    assert found.fetchall() == [("1", None), ("2", None), ("3", None), ("007", "x")]


def test_columns_of_any_type_survive_a_rerun(screen, tmp_path):
    def write(label):
        columns = {
            "at": pa.array([5000], pa.timestamp("ns", "Asia/Tokyo")),
            "day": [datetime.date(2027, 1, 1)],
            "clock": [datetime.time(1, 2)],
            "wait": [datetime.timedelta(1)],
            "price": [decimal.Decimal("1.50")],
            "nothing": [None],
            "nan": [float("nan")],
            "raw": [b"\xff"],
            "tags": [["a", None]],
            "box": [{"x": 1, "why": None}],
            "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
            "kind": pa.array(["a"]).dictionary_encode(),
        }
        pq.write_table(pa.table({"uri": ["0.jpg"], "label": [label], **columns}), tmp_path / "m.parquet")
        return outcomes(screen(tmp_path / "m.parquet", tmp_path / "out"))

    write_files(tmp_path, images(1))
    assert write("splice") == {"new": 1}
    (before,) = rows_of(tmp_path / "out")
    assert (write("splice"), write("authentic")) == ({"unchanged": 1}, {"updated": 1})
    assert repr(rows_of(tmp_path / "out")) == repr([before | {"label": "authentic"}])


def test_other_thresholds_are_refused_until_rescreen(screen, tmp_path, small_bundle):
    folder, other = (
        write_files(tmp_path / "in/authentic", images(3)),
        shutil.copytree(small_bundle, tmp_path / "b"),
    )
    card = json.loads((other / "copy_move.json").read_text())
    (other / "copy_move.json").write_text(json.dumps(card | {"thresholds": {"review": 1e-14}}))
    first = screen(folder.parent, tmp_path / "out")
    with pytest.raises(UsageError, match="pass --rescreen"):
        screen(folder.parent, tmp_path / "out", models=other)
    assert summary_of(tmp_path / "out")["complete"]

    (folder / "2.jpg").unlink()
    second = screen(folder.parent, tmp_path / "out", models=other, rescreen=True)
    assert second.counts.model_versions == {second.model_version: 2, first.model_version: 1}
    assert [row["verdict"] for row in rows_of(tmp_path / "out")[:2]] == ["review", "review"]
    assert json.loads((tmp_path / "out/metrics.json").read_text())["overall"]["combined"]["images"] == 2
    again = screen(folder.parent, tmp_path / "out", models=other, rescreen=True)
    assert outcomes(again) == {"unchanged": 2, "gone": 1}


def test_an_output_reached_through_a_link_is_not_listed(screen, tmp_path):
    (tmp_path / "link").symlink_to(write_files(tmp_path / "in", images(1)))
    for _ in range(2):
        assert screen(tmp_path / "in", tmp_path / "link/out").counts.rows == 1


def test_a_fault_deep_in_a_manifest_stops_the_job_and_loses_nothing(screen, tmp_path, monkeypatch):
    monkeypatch.setattr(manifests, "FIRST_ROWS", 100)
    write_files(tmp_path, images(1))
    lines = ["uri,label", *["0.jpg,splice"] * 1500]
    with pytest.raises(UsageError, match="row 1502: the label 'x'"):
        screen(manifest(tmp_path, *lines, "0.jpg,x"), tmp_path / "out")
    assert "row 1502" in summary_of(tmp_path / "out")["failure"]
    assert screen(manifest(tmp_path, *lines), tmp_path / "out").counts.rows == 1500


def test_commits_are_compacted_and_leave_an_old_footer_usable(screen, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 60)
    monkeypatch.setattr(job, "COMMIT_SECONDS", 0)
    replace, versions = storage.replace, []

    def recording(uri, content, *others, **options):
        versions.extend([content] * uri.endswith("000000.parquet"))
        return replace(uri, content, *others, **options)

    monkeypatch.setattr(storage, "replace", recording)
    screen(write_files(tmp_path / "in", images(100)), tmp_path / "out")
    files = [pq.read_metadata(path) for path in sorted((tmp_path / "out/verdicts").iterdir())]
    assert [(file.num_rows, file.num_row_groups) for file in files] == [(60, 1), (40, 1)]
    old, new = map(io.BytesIO, versions[1:3])
    assert pq.ParquetFile(new, metadata=pq.read_metadata(old)).read() == pq.read_table(old)


def test_a_slow_batch_hands_back_what_it_has_not_begun(screen, tmp_path, monkeypatch):
    monkeypatch.setattr(screener, "BATCH_SECONDS", 0)
    call, shares = screener.Screener.__call__, []

    def recording(self, requests):
        answers = call(self, requests)
        shares.append(len(answers) / len(requests))
        return answers

    monkeypatch.setattr(screener.Screener, "__call__", recording)
    assert screen(write_files(tmp_path / "in", images(40)), tmp_path / "out").counts.status["ok"] == 40
    assert 0 < min(shares) < 1
    assert len(by_name(tmp_path / "out")) == 40


def test_a_damaged_part_is_named_and_can_be_deleted(screen, tmp_path):
    screen(write_files(tmp_path / "in", images(2)), tmp_path / "out")
    (part,) = (tmp_path / "out/verdicts").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(UsageError, match=f"{part.name} is damaged"):
        screen(tmp_path / "in", tmp_path / "out")
    part.unlink()
    assert outcomes(screen(tmp_path / "in", tmp_path / "out")) == {"new": 2}


class Killed(BaseException):
    pass


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    nights=st.lists(
        st.tuples(
            st.lists(st.tuples(st.integers(0, 5), st.sampled_from("ab")), min_size=1, max_size=14),
            st.sets(st.integers(0, 5)),
            st.integers(1, 12),
        ),
        min_size=2,
        max_size=3,
    )
)
def test_any_history_of_inputs_and_kills_gives_one_row_for_each(
    screen, tmp_path_factory, monkeypatch, nights
):
    """Each night has a manifest, some changed files, and a job that dies after that many writes."""
    folder, most = write_files(tmp_path_factory.mktemp("nights"), images(6)), Counter()
    monkeypatch.setattr(parts, "PART_ROWS", 5)
    monkeypatch.setattr(job, "COMMIT_SECONDS", 0)
    monkeypatch.setattr("forgery_ray.screening.lease._is_known_dead", lambda owner: True)
    for night, (lines, changed, writes) in enumerate(nights, 1):
        write_files(folder, {f"{number}.jpg": small(10 * night + number) for number in changed})
        listed = Counter((f"{folder}/{number}.jpg", note) for number, note in lines)
        path = manifest(folder, "uri,note", *(f"{number}.jpg,{note}" for number, note in lines))
        before, most = most, most | Counter(uri for uri, _ in listed.elements())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(storage, "replace", dying_after(writes, storage.replace))
            try:
                screen(path, folder / "out")
            except Killed:
                assert before <= Counter(row["uri"] for row in rows_of(folder / "out")) <= most
        screen(path, folder / "out")
        rows = rows_of(folder / "out")
        assert Counter(row["uri"] for row in rows) == most
        current = (r for r in rows if r["sha256"] == hashlib.sha256(storage.read_bytes(r["uri"])).hexdigest())
        assert listed <= Counter((row["uri"], row["note"]) for row in current)


def dying_after(writes, replace):
    left = iter(range(writes, 0, -1))

    def write(*arguments, **options):
        if remaining := next(left, 0):
            version = replace(*arguments, **options)
        if remaining <= 1:
            raise Killed
        return version

    return write


def test_a_run_whose_input_is_missing_fails_and_keeps_its_rows(screen, tmp_path):
    path = manifest(write_files(tmp_path, images(2)), "uri", *images(12))
    with pytest.raises(JobFailed, match="10 of 12 inputs could not be fetched"):
        screen(path, tmp_path / "out")
    assert len(rows_of(tmp_path / "out")) == 12
    assert outcomes(screen(manifest(tmp_path, "uri", *images(2)), tmp_path / "out")) == {
        "unchanged": 2,
        "gone": 10,
    }
