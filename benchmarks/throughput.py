"""Screen one folder of photographs with forgery-ray, Ray Data and Daft, one after another, and compare."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from forgery_ray.labels import DETECTORS

OURS, PACKAGED, PEERS = "forgery-ray", "forgery-ray, packaged detectors", ("ray-data", "daft")
TARGET, PACKAGED_TARGET = 4, 3
WARM_UP = 0.2


def run(system: str, photos: Path, bundle: Path) -> tuple[pa.Table, float]:
    """The rows by `uri`, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as output:
        if system in PEERS:
            command, rows = (
                [Path(__file__).with_name("peers.py"), system, photos, output, bundle],
                Path(output),
            )
        else:
            job = Path(__file__).parents[1] / "jobs" / "screen.py"
            command, rows = [job, photos, output], Path(output, "verdicts")
            command += ["--models", bundle] if system == OURS else []
        started = time.monotonic()
        finished = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
        if finished.returncode:
            sys.exit(f"{system} failed:\n{finished.stderr[-3000:]}")
        return pq.read_table(rows).sort_by("uri"), time.monotonic() - started


def steady_rate(rows: pa.Table) -> float:
    """Images a second after the warm-up: the slope of rows finished against each batch's own timestamp."""
    stamps, counts = np.unique(rows["screened_at"].to_numpy(), return_counts=True)
    seconds, done = (stamps - stamps[0]) / np.timedelta64(1, "s"), counts.cumsum()
    steady = done >= WARM_UP * len(rows)
    return float(np.polyfit(seconds[steady], done[steady], 1)[0])


def scores(rows: pa.Table) -> np.ndarray:
    return np.stack([rows[f"{detector}_score"].to_numpy() for detector in DETECTORS], 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a flat folder of photographs of about 500 px")
    parser.add_argument("bundle", type=Path, help="a bundle of the three paper networks")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()

    runs: dict[str, list[tuple[pa.Table, float]]] = {system: [] for system in (OURS, *PEERS, PACKAGED)}
    for _ in range(arguments.repeats):
        for system, results in runs.items():
            results.append(run(system, arguments.photos.resolve(), arguments.bundle.resolve()))

    rates, ours = {}, runs[OURS][0][0]
    print(f"{len(ours):,} photographs\n")
    print("| System | Images a second, steady | Whole command | Verdicts as ours | Largest score gap |")
    print("|---|---|---|---|---|")
    for system, results in runs.items():
        rows = results[0][0]
        if rows["uri"].to_pylist() != ours["uri"].to_pylist():
            sys.exit(f"{system} did not score the same photographs.")
        rates[system] = statistics.median(steady_rate(rows) for rows, _ in results)
        seconds = statistics.median(seconds for _, seconds in results)
        same = np.mean((scores(rows).max(1) >= 0.5) == (ours["verdict"].to_numpy() != "pass"))
        gap = np.abs(scores(rows) - scores(ours)).max()
        agreement = " | " if system == PACKAGED else f"{same:.2%} | {gap:.4f}"
        print(f"| {system} | {rates[system]:.1f} | {seconds:.0f} s | {agreement} |")
    ratio, packaged = rates[OURS] / max(rates[peer] for peer in PEERS), rates[PACKAGED] / rates["ray-data"]
    print(f"\nThe same networks: {ratio:.2f}x the faster peer; the target is {TARGET}x.")
    print(f"The packaged detectors: {packaged:.2f}x Ray Data; the target is {PACKAGED_TARGET}x.")
    return int(ratio < TARGET or packaged < PACKAGED_TARGET)


if __name__ == "__main__":
    sys.exit(main())
