"""Training: each `paper` recipe beside its peer, for the same epochs on the same split."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import COMMAND, ON_THIS_PROCESSOR, meets, print_head, print_row, spread

from forgery_ray.labels import DETECTORS
from infra.servers import running

EPOCHS = 3  # The splice backbone is frozen throughout, as in its first ten.
SAME_AUC = 0.05  # About the error of an AUC on a hundred images.


class Run(NamedTuple):
    seconds: np.ndarray  # From the command's start to each epoch's end.
    aucs: np.ndarray

    @property
    def steady_epoch(self) -> float:
        return float(np.diff(self.seconds).mean())

    def epochs_to(self, auc: float) -> int:
        return int(np.argmax(self.aucs >= auc)) + 1


def compare_training(data: Path, repeats: int) -> bool:
    ratios: dict[str, list[float]] = {}
    print_head(
        "Recipe",
        "System",
        "An epoch, s",
        "To the last epoch's end, s",
        "Best AUC",
        "Epochs to the same AUC",
    )
    for detector in DETECTORS:
        pairs = [(_ours(data, detector), _peer(data, detector)) for _ in range(repeats)]
        goals = [min(run.aucs.max() for run in pair) - SAME_AUC for pair in pairs]
        for system, runs in zip(("forgery-ray", "Ray Train"), zip(*pairs, strict=True), strict=True):
            print_row(
                detector,
                system,
                spread([run.steady_epoch for run in runs]),
                spread([run.seconds[-1] for run in runs], 0),
                spread([run.aucs.max() for run in runs], 3),
                spread([run.epochs_to(goal) for run, goal in zip(runs, goals, strict=True)], 0),
            )
        ratios[detector] = [
            peer.steady_epoch * peer.epochs_to(goal) / (ours.steady_epoch * ours.epochs_to(goal))
            for (ours, peer), goal in zip(pairs, goals, strict=True)
        ]
    print_head("Steady time to the same AUC, against Ray Train's", "Measured", "Target", "")
    met = [meets(detector, own, 2) for detector, own in ratios.items()]
    return all(met)


def _ours(data: Path, detector: str) -> Run:
    with tempfile.TemporaryDirectory() as bundle:
        return _watched(
            COMMAND, "train", data, bundle, "--detector", detector, "--recipe", "paper", "--epochs", EPOCHS
        )


def _peer(data: Path, detector: str) -> Run:
    return _watched(sys.executable, Path(__file__).with_name("training_peer.py"), data, detector, EPOCHS)


def _watched(*command: Any) -> Run:
    started, ends, lines = time.monotonic(), [], []
    options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with running(list(map(str, command)), ON_THIS_PROCESSOR, **options) as job:
        for line in job.stdout or ():
            lines.append(line)
            if epoch := re.match(r"Epoch \d+/.* AUC ([\d.]+)", line):
                ends.append((time.monotonic() - started, float(epoch[1])))
        if job.wait():
            sys.exit(f"{command} failed:\n{''.join(lines[-30:])}")
    return Run(*np.array(ends).T)
