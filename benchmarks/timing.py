"""Running a command against the clock, and printing repeated figures."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from infra.servers import BIN

COMMAND = BIN / "forgery-ray"
ON_THIS_PROCESSOR = {"RAY_ADDRESS": "local", "CUDA_VISIBLE_DEVICES": ""}


def seconds_of(*command: Any, variables: dict[str, str] | None = None) -> float:
    started, environment = time.monotonic(), os.environ | ON_THIS_PROCESSOR | (variables or {})
    finished = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{command} failed:\n{finished.stderr[-3000:]}")
    return time.monotonic() - started


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, and the range."""
    median, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return median if len(values) == 1 else f"{median} ({low} to {high})"


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*names: str) -> None:
    print()
    print_row(*names)
    print(f"{'|---' * len(names)}|")


def meets(subject: str, ratios: Iterable[float], target: float, is_limit: bool = False) -> bool:
    """Prints one row of the targets' table. Each ratio is from one repeat, since machines drift."""
    median = statistics.median(values := list(ratios))
    is_met = median <= target if is_limit else median >= target
    print_row(subject, spread(values, 2), f"{'at most ' * is_limit}{target}", "met" if is_met else "missed")
    return is_met
