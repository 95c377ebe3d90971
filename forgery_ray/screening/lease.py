"""One job at a time on an output. `run.json` is the lock: its owner rewrites it every few seconds.

Every write names the version that it replaces, so a job that is wrongly taken for dead can only stop.
"""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from forgery_ray import storage
from forgery_ray.errors import JobFailed, UsageError
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import Owner, RunSummary

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 4.0
SILENCE_SECONDS = 20.0


class Lease:
    def __init__(self, output: RunOutput, summary: RunSummary) -> None:
        """Looks at the output, and refuses it if a job is at work there."""
        self._output, self._summary = output, summary
        self._writing, self._released = threading.Lock(), threading.Event()
        self._loss: Exception | None = None
        self.earlier, self._version = output.read_summary()
        if self.earlier and (owner := self.earlier.owner) and not _is_known_dead(owner):
            self._wait_out(owner)

    def take(self) -> None:
        try:
            self.renew()
        except JobFailed:
            raise UsageError(f"Another job is writing to {self._output.folder}.") from None
        threading.Thread(target=self._beat, daemon=True).start()

    def renew(self) -> None:
        """Also publishes the summary as it now stands."""
        with self._writing:
            if not self._released.is_set():
                self._write(Owner(host=socket.gethostname(), pid=os.getpid(), seen_at=datetime.now(UTC)))

    def check(self) -> None:
        if self._loss:
            raise self._loss

    def release(self) -> None:
        self._released.set()
        with self._writing:
            self._write(None)

    def _write(self, owner: Owner | None) -> None:
        self.check()
        output, self._summary.owner = self._output, owner
        content = f"{self._summary.model_dump_json(indent=2)}\n".encode()
        try:
            self._version = storage.replace(
                output.summary_uri, content, self._version, None, output.write_seconds
            )
        except storage.Conflict:
            self._loss = JobFailed(f"Another job has taken over {output.folder}.")
        except storage.StorageError as error:
            self._loss = error
        self.check()

    def _beat(self) -> None:
        with suppress(JobFailed, storage.StorageError):  # `check` raises it in the job's own thread.
            while not self._released.wait(HEARTBEAT_SECONDS):
                self.renew()

    def _wait_out(self, owner: Owner) -> None:
        silent_for = max((datetime.now(UTC) - owner.seen_at).total_seconds(), 0)
        # A whole beat at the least, in case the two clocks differ.
        seconds = max(SILENCE_SECONDS - silent_for, 1.5 * HEARTBEAT_SECONDS)
        log.info("Waiting up to %.0f s to see whether the last job on this output still runs.", seconds)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 8)
            self.earlier, self._version = self._output.read_summary()
            if self.earlier is None or (now := self.earlier.owner) is None:
                return
            if now != owner:
                raise UsageError(
                    f"Another job is writing to {self._output.folder}: process {now.pid} on {now.host}."
                )


def _is_known_dead(owner: Owner) -> bool:
    if owner.host == socket.gethostname():
        try:
            os.kill(owner.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
