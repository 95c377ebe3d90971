"""The peak memory of a job's processes."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from infra.servers import Variables, family, running


def watched(
    command: list[str],
    roles: dict[str, str],
    variables: Variables,
    nodes: list[subprocess.Popen],
    until: Callable[[], bool] = bool,
) -> dict[str, float]:
    """The seconds taken, and the peak resident megabytes of the largest process in each role."""
    figures, started = dict.fromkeys(roles, 0.0), time.monotonic()
    with running(command, variables, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not until():
            for member in (member for root in (job, *nodes) for member in family(root)):
                with suppress(OSError, IndexError):
                    title, status = (
                        Path(f"/proc/{member.pid}/{name}").read_text() for name in ("cmdline", "status")
                    )
                    role = next((role for role, part in roles.items() if part in title), None)
                    if role:
                        figures[role] = max(
                            figures[role], int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024
                        )
            with suppress(subprocess.TimeoutExpired):
                job.wait(0.5)
        if job.returncode:
            sys.exit("The job failed.")
        return {"seconds": time.monotonic() - started, **figures}
