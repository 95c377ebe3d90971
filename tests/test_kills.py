"""SIGKILL on a real cluster of two nodes, with the run in MinIO."""

import subprocess

from commands import command, run
from making import small, write_files
from runs import rows_of, summary_of

from infra.servers import family, kill_tree, ray_head, running, wait_until
from infra.slow_link import slow_link

# The workers reach the store slowly, so that even a fast machine is still at work at the last kill.
INPUTS, DELAY = 2500, 0.4


def test_every_input_has_one_row_whatever_is_killed(minio, bucket, small_bundle, tmp_path):
    lines = "".join(f"{number % 7}.jpg,{number}\n" for number in range(INPUTS))
    write_files(bucket, {f"{n}.jpg": small(n) for n in range(7)} | {"m.csv": f"uri,id\n{lines}".encode()})
    output, log = f"{bucket}/out", tmp_path / "log"
    screen = command(
        "screen", f"{bucket}/m.csv", output, "--models", small_bundle, "--detectors", "copy_move"
    )
    screen += ["--storage-timeout", "5", "--decode-timeout", "5"]

    def ids():
        found = [int(row["id"]) for row in rows_of(output)]
        assert len(found) == len(set(found))
        return found

    def kill(owner, title):
        wait_until(lambda: family(owner, title), job)
        family(owner, title)[0].kill()

    with (
        slow_link(minio.variables["AWS_ENDPOINT_URL"], DELAY) as endpoint,
        ray_head(minio.variables | {"AWS_ENDPOINT_URL": endpoint}, cpus=1) as head,
        head.node(cpus=1) as node,
        log.open("w") as stderr,
    ):
        with running(screen, head.variables, stderr=subprocess.DEVNULL) as job:
            wait_until(ids, job)
        kept = len(ids())
        assert 0 < kept < INPUTS

        with running(screen, head.variables, stderr=stderr) as job:
            wait_until(lambda: summary_of(output)["owner"]["pid"] == job.pid, job)
            second = run(screen, head.variables)
            assert (second.returncode, "Another job is writing" in second.stderr) == (2, True)
            wait_until(lambda: len(ids()) > kept, job)
            kill(head.process, "ray::Read")
            wait_until(lambda: "Starting the workers again" in log.read_text(), job)
            before = summary_of(output)["inputs"]["new"]
            wait_until(lambda: summary_of(output)["inputs"]["new"] > before + 100, job)
            kill(head.process, "screening.decoders")
            kill(head.process, "ScreeningActor")
            wait_until(lambda: family(node, "screening.decoders"), job)
            kill_tree(node)
            assert summary_of(output)["inputs"]["new"] < INPUTS - kept
            assert job.wait(300) == 0, log.read_text()
        wait_until(lambda: not family(head.process, "screening.decoders"))

    assert sorted(ids()) == list(range(INPUTS))
    summary = summary_of(output)
    assert (summary["inputs"]["unchanged"], summary["counts"]["status"]["ok"]) == (kept, INPUTS)
    assert "Traceback" not in log.read_text()


def test_a_cluster_with_no_workers_yet_gets_its_rows_when_a_node_joins(small_bundle, tmp_path):
    write_files(tmp_path / "in", {f"{n}.jpg": small(n) for n in range(40)})
    output = tmp_path / "out"
    screen = command("screen", tmp_path / "in", output, "--models", small_bundle, "--detectors", "copy_move")
    screen += ["--workers", "3"]
    with (
        ray_head({}, cpus=0) as head,
        running(screen, head.variables, stderr=subprocess.PIPE, text=True) as job,
    ):
        assert any("Waiting for the workers" in line for line in job.stderr)
        with head.node(cpus=1):
            assert job.wait(300) == 0, job.stderr.read()
    assert [row["status"] for row in rows_of(output)] == ["ok"] * 40
