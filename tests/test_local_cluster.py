"""A command with no cluster starts a silent one, and leaves nothing of it behind."""

import functools
import ipaddress
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from commands import command
from making import upload
from roles import assumed

import forgery_ray
from forgery_ray import UsageError, cluster
from forgery_ray.detectors.bundle import detectors_in
from infra.servers import running, wait_until


class Watcher:
    """Records every process under a command, and every address that they use."""

    def __init__(self, process):
        self.process, self.seen, self.hosts, self.reporters = process, set(), set(), set()

    def look(self):
        with suppress(psutil.Error):
            root = psutil.Process(self.process.pid)
            self.seen |= {root, *root.children(recursive=True)}
        for member in self.seen:
            with suppress(psutil.Error):
                for link in member.net_connections("tcp"):
                    self.hosts |= {end.ip for end in (link.laddr, link.raddr) if end}
                if programs := {Path(part).name for part in member.cmdline()[:3]} & {
                    "dashboard.py",
                    "raylet",
                }:
                    self.reporters.add((*programs, member.environ()["RAY_USAGE_STATS_ENABLED"]))
        return self.process.poll() is not None

    def survivors(self):
        def alive(member):
            with suppress(psutil.NoSuchProcess):
                return member.is_running() and member.status() != psutil.STATUS_ZOMBIE

        return [member for member in self.seen if alive(member)]

    def check_silent_and_gone(self):
        addresses = {ipaddress.ip_address(host.removeprefix("::ffff:")) for host in self.hosts}
        assert {address for address in addresses if not address.is_loopback} == set()
        assert self.reporters == {("raylet", "0")}  # It is dashboard.py that probes cloud metadata.
        assert len(self.seen) > 5
        wait_until(lambda: not self.survivors(), seconds=30)


def test_training_with_only_a_profile_file_and_its_role(buckets, dataset, tmp_path, monkeypatch):
    upload(dataset.parent, buckets["uploads"])
    (tmp_path / ".aws").mkdir()
    keys = [f"{name.lower()} = {value}" for name, value in assumed("train", buckets).items()]
    (tmp_path / ".aws/credentials").write_text("\n".join(["[default]", *keys]))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    options = ["--detector", "copy_move", "--recipe", "paper", "--workers", "2", "--epochs", "1"]
    with running(
        command("train", f"{buckets['uploads']}/manifest.csv", buckets["models"], *options),
        {"HOME": str(tmp_path)},
    ) as job:
        watcher = Watcher(job)
        wait_until(watcher.look, seconds=400)
        assert job.returncode == 0
        watcher.check_silent_and_gone()
    assert {path.name for path in tmp_path.iterdir()} == {".aws"}
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_PROFILE", "default")
    assert detectors_in(buckets["models"]) == ["copy_move"]


def interrupt(arguments, once_it_prints, send=lambda pid: os.killpg(pid, signal.SIGINT)):
    """Returns what it had printed until then."""
    # A suite that a shell runs in the background inherits SIGINT as ignored, and would pass that on.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with running(
        arguments, {}, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed
    ) as job:
        watcher, printed = Watcher(job), ""
        while once_it_prints not in printed and (line := job.stderr.readline()):
            printed += line
        assert once_it_prints in printed
        watcher.look()
        send(job.pid)
        wait_until(watcher.look)
        watcher.check_silent_and_gone()
        assert (job.returncode, "Traceback" in job.stderr.read()) == (130, False)
    return printed


def test_a_stopped_training_resumes_only_with_its_own_recipe_and_data(dataset, tmp_path):
    data, bundle, recipe = (
        shutil.copytree(dataset.parent, tmp_path / "data"),
        tmp_path / "out",
        tmp_path / "r",
    )
    recipe.write_text("preprocessing: {size: 64}\n")
    train = command("train", data / "manifest.csv", bundle, "--detector", "ai_generated", "--recipe", recipe)
    interrupt(train, "Epoch 1/", lambda pid: os.kill(pid, signal.SIGINT))
    resumed = interrupt(train, "Epoch ", lambda pid: os.kill(pid, signal.SIGTERM))
    assert ("Resuming after epoch" in resumed, "Epoch 1/" in resumed) == (True, False)
    assert [path.name for path in bundle.glob("ai_generated*")] == ["ai_generated.checkpoint"]

    image = data / "images/authentic/0.jpg"
    with cluster.connected():
        with pytest.raises(UsageError, match="from another recipe"):
            forgery_ray.train(data / "manifest.csv", bundle, detector="ai_generated", recipe="paper")
        image.write_bytes(image.read_bytes() + b"\0")
        with pytest.raises(UsageError, match="from another dataset"):
            forgery_ray.train(data / "manifest.csv", bundle, detector="ai_generated", recipe=recipe)


def test_ctrl_c_stops_a_screening_and_keeps_its_rows(dataset, bundle, tmp_path):
    (tmp_path / "long.csv").write_text("uri\n" + f"{dataset.parent}/images/splice/0.jpg\n" * 100_000)
    interrupt(command("screen", tmp_path / "long.csv", tmp_path / "out", "--models", bundle), "images done")
    summary = json.loads((tmp_path / "out/run.json").read_text())
    assert (summary["complete"], summary["failure"]) == (False, "The job was interrupted.")
    assert list((tmp_path / "out/verdicts").iterdir())
