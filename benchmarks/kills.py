"""SIGKILL parts of a screening at random moments, on two Ray nodes and MinIO, and count the rows."""

import argparse
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from small_images import image, screen_command

from forgery_ray import storage
from infra.servers import Head, family, minio_server, ray_head, running

TITLES = {"worker": "ScreeningActor", "decoder": "screening.decoders", "relay": "ray::Read"}
VICTIMS = ["driver"] * 4 + ["worker"] * 3 + ["node", "decoder", "relay"]
LONGEST_PAUSE = 16
NEW_FILES, CHANGED_FILES = 4000, 2000


def rows_of(output: str) -> list[tuple[str, str | None]]:
    """Each row's `uri`, and its checksum if it was scored."""
    files = (pa.BufferReader(storage.read_bytes(uri)) for uri in storage.walk(f"{output}/verdicts"))
    rows = (row for file in files for row in pq.read_table(file).to_pylist())
    return [(row["uri"], row["sha256"] if row["verdict"] else None) for row in rows]


class Saboteur(ExitStack):
    def __init__(self, head: Head, rng: random.Random, most: int) -> None:
        super().__init__()
        self.kills = Counter[str]()
        self.lost = self.doubled = self.failed_jobs = 0
        self._head, self._rng, self._most = head, rng, most
        self._node = self.enter_context(head.node(cpus=1))

    def run_to_the_end(self, command: list[str], output: str) -> None:
        known = set[str]()
        while True:
            with running(command, self._head.variables, stdout=subprocess.DEVNULL) as job:
                while job.poll() is None:
                    with suppress(subprocess.TimeoutExpired):
                        job.wait(self._rng.uniform(0, LONGEST_PAUSE))
                    if job.poll() is None and self.kills.total() < self._most:
                        self._kill(job)
                    uris = [uri for uri, _ in rows_of(output)]
                    self.lost += len(known.difference(uris))
                    known = set(uris)
                    self.doubled += len(uris) - len(known)
            if job.returncode == 0:
                return
            self.failed_jobs += job.returncode > 0

    def _kill(self, job: subprocess.Popen) -> None:
        victim = self._rng.choice(VICTIMS)
        if victim == "node":
            self.close()
            self._node = self.enter_context(self._head.node(cpus=1))
        elif victim == "driver":
            job.kill()
            job.wait()
        else:
            found = [each for own in (self._head.process, self._node) for each in family(own, TITLES[victim])]
            try:
                self._rng.choice(found).kill()
            except (IndexError, psutil.NoSuchProcess):
                return
        self.kills[victim] += 1
        print(f"Kill {self.kills.total()}: {victim}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the small detector is kept")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, started = random.Random(arguments.seed), time.monotonic()

    with tempfile.TemporaryDirectory() as data, minio_server(Path(data)) as minio:
        os.environ.update(minio.variables)
        bucket, expected, wrong, nights = minio.new_bucket(), dict[str, str | None](), 0, 0
        command = screen_command(arguments.folder.resolve(), f"{bucket}/in", f"{bucket}/out")
        with ray_head(minio.variables, cpus=1) as head, Saboteur(head, rng, arguments.kills) as saboteur:
            while saboteur.kills.total() < arguments.kills:
                uris = rng.sample(list(expected), min(CHANGED_FILES, len(expected)))
                uris += [f"{bucket}/in/{len(expected) + number}.jpg" for number in range(NEW_FILES)]
                files = {uri: image(rng.getrandbits(60)) for uri in uris}
                with ThreadPoolExecutor(4) as threads:
                    list(threads.map(storage.write_bytes, files, files.values()))
                expected |= {uri: hashlib.sha256(content).hexdigest() for uri, content in files.items()}
                saboteur.run_to_the_end(command, f"{bucket}/out")
                rows, wanted = Counter(rows_of(f"{bucket}/out")), Counter(expected.items())
                wrong, nights = wrong + (rows - wanted).total() + (wanted - rows).total(), nights + 1

    kills = ", ".join(f"{count} {victim}" for victim, count in saboteur.kills.most_common())
    print(f"{saboteur.kills.total()} kills ({kills}) in {time.monotonic() - started:.0f} s")
    print(f"{nights} runs over a prefix that grew to {len(expected):,} images")
    print(
        f"Rows lost: {saboteur.lost}. Rows doubled: {saboteur.doubled}. Rows wrong at a run's end: {wrong}."
    )
    print(f"Jobs that gave up, and were run again: {saboteur.failed_jobs}")
    return int(bool(saboteur.lost or saboteur.doubled or wrong))


if __name__ == "__main__":
    sys.exit(main())
