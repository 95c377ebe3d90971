"""A real MinIO server and a real Ray head, both on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        assert process is None or process.poll() is None, f"{process.args} ended early"
        time.sleep(0.1)
    raise TimeoutError(condition)


def command(*arguments):
    return [str(BIN / "forgery-ray"), *map(str, arguments)]


def run(arguments, variables=None, **options):
    environment = os.environ | (variables or {})
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=400, **options)


@contextmanager
def running(arguments, variables, **options):
    """Ends the process, and those that it started, by their ids."""
    process = subprocess.Popen(arguments, env=os.environ | variables, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@dataclass
class Minio:
    variables: dict

    def new_bucket(self):
        import boto3  # The GPU tests run without it.

        name = f"test-{secrets.token_hex(4)}"
        boto3.Session().client("s3").create_bucket(Bucket=name)
        return f"s3://{name}"


@contextmanager
def minio_server(folder):
    program = shutil.which("minio") or ROOT / ".tools/bin/minio"
    address, user, password = f"127.0.0.1:{free_port()}", "tester", secrets.token_hex()
    variables = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with running([program, "server", "--quiet", "--address", address, folder], variables) as process:
        wait_until(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster"), process)
        yield Minio(
            {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": user,
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_DEFAULT_REGION": "us-east-1",
            }
        )


@dataclass
class Head:
    variables: dict  # What a command needs in order to join.
    dashboard: str

    def submit(self, *arguments):
        submit = [BIN / "ray", "job", "submit", "--address", self.dashboard, "--working-dir", ".", "--"]
        return run([*submit, "python", *map(str, arguments)], self.variables, cwd=ROOT)


@contextmanager
def ray_head(aws_variables):
    port, dashboard_port = free_port(), free_port()
    # A short path, because Ray's sockets live under it.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # Or the head probes cloud metadata.
        shared = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        variables = {
            "HOME": home,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        start = [BIN / "ray", "start", "--head", "--block", "--num-cpus=2", "--num-gpus=0", f"--port={port}"]
        start += [f"--dashboard-port={dashboard_port}", f"--dashboard-agent-listen-port={free_port()}"]
        start += [f"--ray-client-server-port={free_port()}"]
        with running(start, aws_variables | shared | variables, stdout=subprocess.DEVNULL) as process:
            wait_until(Path(home, "ray", "ray_current_cluster").exists, process)
            yield Head(shared | {"RAY_ADDRESS": f"127.0.0.1:{port}"}, f"http://127.0.0.1:{dashboard_port}")
