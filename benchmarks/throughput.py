"""Screening: forgery-ray beside its peers, its bare loop, and itself on a slow store."""

import itertools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import COMMAND, meets, print_head, print_row, seconds_of, spread

from forgery_ray import storage
from forgery_ray.cluster import KEEP_FREED_MEMORY
from forgery_ray.labels import DETECTORS
from infra.servers import minio_server
from infra.slow_link import slow_link

HERE = Path(__file__).parent
OURS, BARE, SLOW, PACKAGED = "forgery-ray", "bare loop", "forgery-ray from MinIO", "forgery-ray, packaged"
AS_TAUGHT, TUNED = ("ray-data", "daft"), ("ray-data-tuned", "daft-tuned")
# The faster systems get the photographs several times over, so that each reaches a steady state.
COPIES = {BARE: 6, OURS: 6, SLOW: 6, **dict.fromkeys(TUNED, 3), PACKAGED: 2, **dict.fromkeys(AS_TAUGHT, 1)}
WARM_UP, ADDED_SECONDS = 0.2, 0.1


class Run(NamedTuple):
    rate: float
    seconds: float
    scores: np.ndarray


def compare_screening(photos: Path, bundle: Path, repeats: int) -> bool:
    runs: dict[str, list[Run]] = {name: [] for name in COPIES}
    with tempfile.TemporaryDirectory() as folder, minio_server(Path(folder, "minio")) as minio:
        os.environ.update(minio.variables)
        inputs = {system: f"{folder}/{copies}" for system, copies in COPIES.items()} | {
            SLOW: minio.new_bucket()
        }
        for location, copies in {inputs[system]: copies for system, copies in COPIES.items()}.items():
            for copy, path in itertools.product(range(copies), photos.iterdir()):
                storage.write_bytes(f"{location}/{copy}-{path.name}", path.read_bytes())
        for models in (bundle, None):  # Fills the cache of compiled networks.
            seconds_of(COMMAND, "explain", next(photos.iterdir()), *(["--models", models] if models else []))
        with slow_link(minio.variables["AWS_ENDPOINT_URL"], ADDED_SECONDS) as endpoint:
            for _ in range(repeats):
                for system, own in runs.items():
                    own.append(_run(system, inputs[system], bundle, endpoint))
                    print(f"{system}: {own[-1].rate:.1f}", file=sys.stderr, flush=True)

    exact = runs["ray-data"][0].scores
    print_head(
        f"{len(exact):,} photographs", "Images a second", "Whole command, s", "Verdicts as fp32 torch's"
    )
    for system, own in runs.items():
        same = np.mean((own[0].scores[: len(exact)].max(1) >= 0.5) == (exact.max(1) >= 0.5))
        figures = spread([run.rate for run in own]), spread([run.seconds for run in own], 0)
        print_row(system, *figures, "" if system == PACKAGED else f"{same:.1%}")

    def ratios(system: str, *others: str) -> np.ndarray:
        ours, *theirs = ([run.rate for run in runs[name]] for name in (system, *others))
        return np.divide(ours, np.max(theirs, 0))

    print_head("Ratio", "Measured", "Target", "")
    return all(
        [
            meets("To the faster peer as its docs teach it", ratios(OURS, *AS_TAUGHT), 5),
            meets("To the faster tuned peer", ratios(OURS, *TUNED), 2),
            meets("Packaged detectors, to Ray Data", ratios(PACKAGED, "ray-data"), 3),
            meets("From MinIO with 100 ms added, to local disk", ratios(SLOW, OURS), 0.9),
            meets("To the bare loop", ratios(OURS, BARE), 0.9),
        ]
    )


def steady_rate(rows: pa.Table) -> float:
    """Images a second after the warm-up: the slope of rows finished against each batch's own timestamp."""
    stamps, counts = np.unique(rows["screened_at"].to_numpy(), return_counts=True)
    seconds, done = (stamps - stamps[0]) / np.timedelta64(1, "s"), counts.cumsum()
    steady = done >= WARM_UP * len(rows)
    return float(np.polyfit(seconds[steady], done[steady], 1)[0])


def _run(system: str, photos: str, bundle: Path, endpoint: str) -> Run:
    with tempfile.TemporaryDirectory() as output:
        command: list[Any] = [sys.executable, HERE / "peers.py", system, photos, output, bundle]
        if system == BARE:
            command[1:3] = [HERE / "bare_loop.py"]
        elif system.startswith(OURS):
            command = [
                COMMAND,
                "screen",
                photos,
                output,
                *([] if system == PACKAGED else ["--models", bundle]),
            ]
        allocator = KEEP_FREED_MEMORY["env_vars"] if system in TUNED else {}
        seconds = seconds_of(*command, variables={"AWS_ENDPOINT_URL": endpoint} | allocator)
        rows = pq.read_table(Path(output, "verdicts" * system.startswith(OURS))).sort_by("uri")
    scores = np.stack([rows[f"{detector}_score"].to_numpy() for detector in DETECTORS], 1)
    return Run(steady_rate(rows), seconds, scores)
