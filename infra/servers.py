"""A real MinIO server and a real Ray cluster, all on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
Variables = dict[str, str]

# `ray start --address` refuses to join a cluster that is kept on loopback.
JOIN = """
import signal, sys
from ray._private import node, parameter
settings = parameter.RayParams(
    gcs_address=sys.argv[1], node_ip_address="127.0.0.1", num_cpus=int(sys.argv[2]), num_gpus=0,
    dashboard_agent_listen_port=0, object_store_memory=2**28,
)
joined = node.Node(settings, head=False, shutdown_at_exit=True, spawn_reaper=True)
print("joined", flush=True)
signal.pause()
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(
    condition: Callable[[], Any], process: subprocess.Popen | None = None, seconds: float = 180
) -> None:
    deadline = time.monotonic() + seconds
    while (started := time.monotonic()) < deadline:
        with suppress(OSError):
            if condition():
                return
        if process and process.poll() is not None:
            raise RuntimeError(f"{process.args!r} ended early")
        time.sleep(min(0.1 + 4 * (time.monotonic() - started), 0.5))  # A costly check must not take a core.
    raise TimeoutError(condition)


@contextmanager
def running(arguments: Sequence[Any], variables: Variables, **options: Any) -> Iterator[subprocess.Popen]:
    """Ends the process, and those that it started, by their ids."""
    process = subprocess.Popen(arguments, env=os.environ | variables, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def family(process: subprocess.Popen, title: str = "") -> list[psutil.Process]:
    """A running process and its descendants, or those of them with `title` in their command line."""
    found = []
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)] if process.returncode is None else []:
            with suppress(psutil.NoSuchProcess):
                found += [member] if title in " ".join(member.cmdline()) else []
    return found


def kill_tree(process: subprocess.Popen) -> None:
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


@dataclass
class Minio:
    variables: Variables

    def new_bucket(self, name: str | None = None) -> str:
        """For a process that has `variables` set."""
        import boto3  # The GPU tests run without it.

        name, client = name or f"test-{secrets.token_hex(4)}", boto3.Session().client("s3")
        with suppress(client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=name)
        return f"s3://{name}"


@contextmanager
def minio_server(folder: Path) -> Iterator[Minio]:
    program = shutil.which("minio") or ROOT / ".tools/bin/minio"
    address, user, password = f"127.0.0.1:{free_port()}", f"key{secrets.token_hex(8)}", secrets.token_hex()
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
    process: subprocess.Popen
    variables: Variables  # What a command needs in order to join.
    node_variables: Variables
    dashboard: str

    @contextmanager
    def node(self, cpus: int) -> Iterator[subprocess.Popen]:
        """One more node, with a raylet and an object store of its own."""
        join = [sys.executable, "-c", JOIN, self.variables["RAY_ADDRESS"], str(cpus)]
        with running(join, self.node_variables, stdout=subprocess.PIPE, text=True) as process:
            if "joined\n" not in (process.stdout or ()):
                raise RuntimeError("The node could not join.")
            yield process


@contextmanager
def ray_head(aws_variables: Variables, cpus: int = 2, takes_jobs: bool = False) -> Iterator[Head]:
    """`takes_jobs` adds the dashboard, which `ray job submit` needs and which is slow to start."""
    port, dashboard_port = free_port(), free_port()
    # A short path, because Ray's sockets live under it.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # Or the head probes cloud metadata.
        shared = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        variables = {
            **aws_variables,
            **shared,
            "HOME": home,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "GLOO_SOCKET_IFNAME": "lo",
            "RAY_health_check_period_ms": "500",  # A dead node is noticed in seconds.
        }
        options = {
            "num-cpus": cpus,
            "num-gpus": 0,
            "port": port,
            "include-dashboard": takes_jobs,
            "dashboard-port": dashboard_port,
            "dashboard-agent-listen-port": free_port(),
            "ray-client-server-port": free_port(),
        }
        start = [BIN / "ray", "start", "--head", "--block", *(f"--{k}={v}" for k, v in options.items())]
        with running(start, variables, stdout=subprocess.DEVNULL) as process:
            wait_until(Path(home, "ray", "ray_current_cluster").exists, process)
            to_join = shared | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
            yield Head(process, to_join, variables, f"http://127.0.0.1:{dashboard_port}")
