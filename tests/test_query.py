import csv
import io
import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import command
from making import encoded, photo, write_files
from runs import rows_of
from typer.testing import CliRunner

import forgery_ray
from forgery_ray.cli import app
from forgery_ray.runs.database import _Part
from infra.servers import ROOT

UPLOADERS = ["=1+1", 'ann, "the" \x1b[2J[bold]', "-x;=1"]


@pytest.fixture
def run(screen, root):
    files = {
        f"{n}.jpg": encoded(photo(n // 2, tint=90 if n < 2 else -90), "JPEG", quality=80 + n)
        for n in range(3)
    }
    text = io.StringIO()
    csv.writer(text).writerows([["uri", "uploader"], *zip(files, UPLOADERS, strict=True), ["gone.jpg", "bo"]])
    write_files(f"{root}/in", files | {"m.csv": text.getvalue().encode()})
    screen(f"{root}/in/m.csv", f"{root}/it's [1]*")
    return f"{root}/it's [1]*"


def piped(*arguments):
    return CliRunner().invoke(app, ["query", *arguments])


def test_the_table_is_the_rows_and_csv_holds_no_formula(run):
    assert forgery_ray.query(run, "FROM verdicts ORDER BY uri").to_pylist() == rows_of(run)
    sql = """SELECT uploader, -1 AS "=n" FROM verdicts WHERE status = 'ok' ORDER BY uri"""
    assert list(csv.reader(io.StringIO(piped(run, sql).stdout))) == [
        ["uploader", "'=n"],
        ["'=1+1", "-1"],
        [UPLOADERS[1], "-1"],
        ["'-x;'=1", "-1"],
    ]
    assert [row[0] for row in csv.reader(io.StringIO(piped(run, sql, "--raw").stdout))][1:] == UPLOADERS


@pytest.mark.parametrize("root", ["disk"], indirect=True)
def test_wrong_queries_get_duckdbs_message(run, tmp_path):
    for sql, message in {
        "SELECT nope FROM verdicts": "Binder Error",
        "SELECT uri::INT FROM verdicts": "Conversion",
    }.items():
        result = piped(run, sql)
        assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True), result.stderr
    assert "does not hold a forgery-ray run" in piped(str(tmp_path), "SELECT 1").stderr
    assert piped(run, "SELECT current_setting('autoinstall_known_extensions') AS on").stdout == "on\nfalse\n"


@pytest.mark.parametrize("root", ["disk"], indirect=True)
def test_a_terminal_gets_a_table_and_no_commands(run):
    ours, theirs = pty.openpty()
    subprocess.run(command("query", run, "SELECT uploader FROM verdicts"), stdout=theirs, check=True)
    shown = os.read(ours, 2**16).decode()
    os.close(ours), os.close(theirs)
    assert ("│" in shown, "\\x1b[2J[bold]" in shown, "\x1b[2J" in shown) == (True, True, False)


@pytest.mark.parametrize("root", ["disk"], indirect=True)
def test_the_docs_queries(run):
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/reviewing.md").read_text(), re.DOTALL)
    queue, by_uploader, by_day, errors, again, listed = (
        forgery_ray.query(run, q).to_pydict() for q in queries
    )
    assert sorted(uri[-5:] for uri in queue["uri"]) == ["0.jpg", "1.jpg"]
    assert (sum(by_uploader["images"]), len(by_uploader["images"]), by_day["images"]) == (3, 3, [3])
    assert (errors["error_code"], errors["images"]) == (["not_found"], [1])
    assert again["uploads"] == [2]
    assert sorted(uri[-5:] for uri in listed["uri"]) == ["0.jpg", "1.jpg"]


def test_another_threads_seek_does_not_move_a_read(root):
    write_files(root, {"part": bytes(range(100))})
    with _Part(f"{root}/part") as part, ThreadPoolExecutor(1) as other:
        part.seek(10)
        other.submit(part.seek, 50).result()
        assert (part.read(2), other.submit(part.read, 2).result(), part.tell()) == (b"\x0a\x0b", b"23", 12)
