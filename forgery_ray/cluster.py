"""The Ray cluster that a job runs on: the one already there, or a silent local one."""

import logging
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.util.queue import Queue

from forgery_ray.errors import UsageError

log = logging.getLogger(__name__)

SILENT_HEAD = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
}
# Ray has no setting for these. The first asks cloud metadata addresses where it is, even with no dashboard
# and no usage reports. One machine needs none of them, and each takes a second to start.
NOT_STARTED = ("start_api_server", "start_monitor", "start_log_monitor")
# For training on a processor. glibc would map each step's activations anew, which takes as long as the step.
KEEP_FREED_MEMORY = {
    "env_vars": {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}
}


@contextmanager
def connected() -> Iterator[bool]:
    """Connect to Ray for the length of the block. Yields whether the cluster was started for it."""
    if ray.is_initialized():
        yield False
        return
    address = _running_cluster()
    # Ray's core reports every Ray Data actor pool as an error (ray-project/ray#53727).
    with (
        _variables(RAY_BACKEND_LOG_LEVEL=os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")),
        _remote_cluster(address) if address else _local_cluster(),
        _sigterm_as_interrupt(),
    ):
        yield address is None


def this_node() -> dict[str, str]:
    """A label selector, for what must last as long as the driver does."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def cpus() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def gpus(device: str, is_local: bool) -> int:
    """How many GPUs the job may use. A shared cluster may add the one that was asked for."""
    present = int(ray.cluster_resources().get("GPU", 0))
    if device == "gpu" and is_local and not present:
        raise UsageError("The device is set to gpu, but this machine has none.")
    return {"cpu": 0, "auto": present, "gpu": max(present, 1)}[device]


def quiet_data_context() -> "ray.data.DataContext":
    """A copy of the current Ray Data settings, without Ray's progress output."""
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    return context


@contextmanager
def log_relay() -> Iterator[Queue]:
    """A queue whose lines reach the driver's log. Workers' other output stays in Ray's session folder."""
    lines = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})

    def relay() -> None:
        with suppress(ray.exceptions.RayError):
            for line in iter(lines.get, None):
                log.info("%s", line)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield lines
    finally:
        with suppress(ray.exceptions.RayError):
            lines.put(None)
        thread.join()


@contextmanager
def _variables(**values: str) -> Iterator[None]:
    """Not `mock.patch.dict`, which empties the environment for a moment under the job's other threads."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """`ray job stop` and Kubernetes send SIGTERM, on which Ray's own handler aborts with a stack dump."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)


def _running_cluster() -> str | None:
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    # The address file of `ray start` outlives a head that was killed.
    address = services.find_bootstrap_address(None)
    return address if address and address in services.find_gcs_addresses() else None


@contextmanager
def _remote_cluster(address: str) -> Iterator[None]:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"No Ray cluster answers at {address}; RAY_ADDRESS takes its HOST:PORT.") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _local_cluster() -> Iterator[None]:
    variables = SILENT_HEAD | {
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    }
    if Path("/sys/class/net/lo").exists():
        variables |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    with (
        _variables(**variables),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Keeps the node on loopback.
    ):
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            with mock.patch.multiple(Node, **dict.fromkeys(NOT_STARTED, mock.DEFAULT)):
                ray.init(
                    "local",
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    _system_config={
                        # Ray ends a spare worker after a second, and the next task pays for its imports.
                        "idle_worker_killing_time_threshold_ms": 60_000,
                        "preload_python_modules": ["ray.data"],
                    },
                )
            yield
        finally:
            ray.shutdown()
            AuthenticationTokenLoader.instance().reset_cache()
