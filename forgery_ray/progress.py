"""How far a job is: a bar in a terminal, and plain lines in a log."""

import logging
import sys
from collections import deque
from datetime import timedelta
from time import monotonic
from typing import Any, Self

log = logging.getLogger(__name__)

LINE_SECONDS = 10
RATE_SECONDS = 120  # The rate is that of the recent past.


class Progress:
    def __init__(self, unit: str, line_seconds: float = LINE_SECONDS) -> None:
        self._unit, self._done, self._errors = unit, 0, 0
        self._history: deque[tuple[float, int]] = deque()
        self._line_seconds, self._line_at = line_seconds, monotonic() + line_seconds
        self._bar: Any = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
            from rich import console, progress

            columns = progress.BarColumn(20), progress.TextColumn("{task.description}")
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("", total=None)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, done: int, errors: int = 0) -> None:
        self._done, self._errors, now = self._done + done, self._errors + errors, monotonic()
        self._history.append((now, self._done))
        while len(self._history) > 2 and now - self._history[0][0] > RATE_SECONDS:
            self._history.popleft()

    def show(self, total: int, is_final: bool) -> None:
        """`total` still grows until it `is_final`."""
        if self._bar:
            self._bar.update(
                self._task,
                description=self._sentence(total, is_final),
                completed=self._done,
                total=total if is_final else None,
            )
        elif monotonic() >= self._line_at:
            self._line_at = monotonic() + self._line_seconds
            log.info("%s", self._sentence(total, is_final))

    def _sentence(self, total: int, is_final: bool) -> str:
        if not self._history:
            state = "Waiting for the workers" if total else "Listing the input"
            return f"{state}; {total:,} {self._unit} to do{'' if is_final else ' so far'}"
        since, done_then = self._history[0]
        rate = (self._done - done_then) / max(monotonic() - since, 1e-3)
        left = (
            f"{timedelta(seconds=round((total - self._done) / rate))} left" if rate else "time left unknown"
        )
        return (
            f"{self._done:,} of {total:,} {self._unit} done, {rate:,.1f} a second, {self._errors:,} errors, "
            f"{left if is_final else 'still listing'}"
        )
