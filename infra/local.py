"""A Ray cluster and MinIO on this machine, for trying `ray job submit`: python -m infra.local start|stop"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from infra.servers import ROOT, minio_server, ray_head, wait_until

BUCKETS = ("uploads", "moderation", "models")
SERVE = ["-m", "infra.local", "serve"]


def start(folder: Path) -> None:
    if not _server(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "env").unlink(missing_ok=True)
        with (folder / "log").open("w") as log:
            server = subprocess.Popen(
                [sys.executable, *SERVE, folder],
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (folder / "pid").write_text(str(server.pid))
        try:
            wait_until((folder / "env").exists, server)
        except (RuntimeError, TimeoutError):
            stop(folder)
            sys.exit(f"The cluster did not start; see {folder / 'log'}.")
    print(f"Ray and MinIO are running, with the demo's images in s3://uploads/demo. Next: . {folder / 'env'}")


def stop(folder: Path) -> None:
    """The buckets' content stays in `folder`."""
    if server := _server(folder):
        server.terminate()
        wait_until(lambda: not _server(folder))
    print("Stopped." if server else "Nothing was running.")


def serve(folder: Path) -> None:
    from forgery_ray.demo import write_labelled_set

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    cache = {"XDG_CACHE_HOME": str(platformdirs.user_cache_path())}  # The head has a home of its own.
    with (
        minio_server(folder / "minio") as minio,
        ray_head(minio.variables | cache, len(os.sched_getaffinity(0)), takes_jobs=True) as head,
    ):
        os.environ.update(minio.variables)
        for name in BUCKETS:
            minio.new_bucket(name)
        write_labelled_set("s3://uploads/demo")
        variables = minio.variables | head.variables | {"RAY_API_SERVER_ADDRESS": head.dashboard}
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        (written := folder / "env.new").touch(0o600)
        written.write_text("".join(["unset AWS_PROFILE AWS_SESSION_TOKEN\n", *lines]))
        written.rename(folder / "env")
        try:
            signal.pause()
        finally:
            (folder / "env").unlink()


def _server(folder: Path) -> psutil.Process | None:
    """Not another program that has been given its id since."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "pid").read_text()))
        return process if process.cmdline()[1:] == [*SERVE, str(folder)] else None
    return None


if __name__ == "__main__":
    actions = {"start": start, "stop": stop, "serve": serve}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(".cluster"))
    given = parser.parse_args()
    if given.action == "serve":
        for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
            del os.environ[name]  # Those of a real account or cluster.
    actions[given.action](given.folder.resolve())
