"""Time and peak memory for 100,000 and a million images, and the start of ten-million-row manifests."""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import duckdb
from memory import watched
from small_images import image, screen_command

from infra.servers import ray_head

ROLES = {
    "driver": "jobs/screen.py",
    "worker": "ScreeningActor",
    "decoder": "screening.decoders",
    "relay": "ray::Read",
}
MEMORY_TARGET, TIME_TARGET, START_TARGET = 1.5, 11, 60
MANIFESTS = {"csv": "CSV", "jsonl": "JSON", "parquet": "PARQUET"}


def images(folder: Path, count: int) -> Path:
    """One flat folder, which is the hardest to list in little memory."""
    folder = folder / f"images-{count}"
    if not (folder / f"{count - 1}.jpg").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(image(number))
    return folder


def manifest(folder: Path, suffix: str, rows: int, count: int) -> Path:
    path = folder / f"manifest-{rows}.{suffix}"
    if not path.exists():
        columns = f"'images-{count}/' || n % {count} || '.jpg' AS uri, 'authentic' AS label, n AS upload_id"
        duckdb.execute(
            f"COPY (SELECT {columns} FROM range({rows}) t(n)) TO ? (FORMAT {MANIFESTS[suffix]})", [str(path)]
        )
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the inputs are made and kept; needs 6 GB")
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--nodes", type=int, help="a local cluster of this many nodes, with one CPU each")
    arguments = parser.parse_args()
    folder, large, small = arguments.folder.resolve(), arguments.images, arguments.images // 10
    output = folder / "out"
    commands = {count: screen_command(folder, images(folder, count), output) for count in (small, large)}
    manifests = [manifest(folder, suffix, 10 * large, large) for suffix in MANIFESTS]

    with ExitStack() as servers:
        variables, nodes = {"RAY_ADDRESS": "local"}, []
        if arguments.nodes:
            head = servers.enter_context(ray_head({}, cpus=1))
            others = [servers.enter_context(head.node(cpus=1)) for _ in range(arguments.nodes - 1)]
            variables, nodes = head.variables, [head.process, *others]

        def measure(name: str, command: list[str], until: Callable[[], bool] = bool) -> dict[str, float]:
            figures = watched(command, ROLES, variables, nodes, until)
            print(f"| {name} | {' | '.join(f'{value:,.0f}' for value in figures.values())} |", flush=True)
            return figures

        print(f"| Job | Seconds | {' | '.join(f'{role.title()}, MB' for role in ROLES)} |\n{'|---' * 6}|")
        runs, starts = [], []
        for count, command in commands.items():
            shutil.rmtree(output, ignore_errors=True)
            runs.append(measure(f"{count:,} images", command))
            scored = "SELECT count(*), count(DISTINCT sha256), count(verdict) FROM read_parquet(?)"
            if duckdb.execute(scored, [f"{output}/verdicts/*"]).fetchall() != [(count,) * 3]:
                sys.exit("The rows do not match the images.")
            measure("The same again, with nothing new", command)
            if json.loads((output / "run.json").read_text())["inputs"]["unchanged"] != count:
                sys.exit("The rerun screened images again.")
        for path in manifests:
            shutil.rmtree(output)
            name = f"{10 * large:,} rows of {path.suffix}, to the first committed row"
            starts.append(
                measure(name, screen_command(folder, path, output), lambda: any(output.glob("verdicts/*")))
            )

    time_ratio, *memory_ratios = (runs[1][name] / runs[0][name] for name in ("seconds", *ROLES))
    slowest_start = max(figures["seconds"] for figures in starts)
    print(f"\nTen times the images took {time_ratio:.1f}x the time (target {TIME_TARGET}x),")
    print(f"and at most {max(memory_ratios):.2f}x the memory in any process (target {MEMORY_TARGET}x).")
    print(f"The slowest manifest started in {slowest_start:.0f} s (target {START_TARGET} s).")
    return int(time_ratio > TIME_TARGET or max(memory_ratios) > MEMORY_TARGET or slowest_start > START_TARGET)


if __name__ == "__main__":
    sys.exit(main())
