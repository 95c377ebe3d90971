"""Other kinds of input, commands and interfaces, each at a usual size and at ten times that."""

import argparse
import io
import itertools
import os
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq
from memory import watched
from PIL import Image
from small_images import JPEGS
from timing import COMMAND, ON_THIS_PROCESSOR, print_head, print_row, seconds_of

from forgery_ray.runs.output import RunOutput, as_parquet
from forgery_ray.screening.parts import PART_ROWS
from infra.servers import BIN, ROOT, ray_head

# The usual count (enough for two workers), the size where it is not the photograph's own, and the format.
KINDS = {
    "500 px JPEG": (40, None, "JPEG"),
    "500 px JPEG in a tar": (40, None, "JPEG"),
    "500 px PNG": (40, None, "PNG"),
    "160 px thumbnails": (100, (160, 128), "JPEG"),
    "12 MP JPEG": (10, (4000, 3000), "JPEG"),
    "12 MP HEIC": (10, (4000, 3000), "HEIF"),
    "48 MP JPEG": (10, (8000, 6000), "JPEG"),
}
ROLES = {"worker": "ScreeningActor", "decoder": "screening.decoders"}
MOST_MEGABYTES, PHOTOS, FILES, ROWS = 2048, 40, 1000, 100_000
COUNT = "SELECT verdict, count(*) FROM verdicts GROUP BY 1"
API = "import sys, forgery_ray; forgery_ray.screen(*sys.argv[1:])"


def contents(photos: list[Path], size: tuple[int, int] | None, kind: str) -> Iterator[bytes]:
    """A large picture is a mosaic, because an enlarged one would have no detail to decode."""
    images = (Image.open(path).convert("RGB") for path in itertools.cycle(photos))
    for _ in range(1 if size and size[0] > 1000 else 100):
        image = next(images)
        if size:
            image = image.resize(size)
            for left, top in np.ndindex(size[0] // 500, size[1] // 375):
                image.paste(next(images).resize((500, 375)), (500 * left, 375 * top))
        options = (
            {"enc_params": {"preset": "ultrafast"}, "quality": 50} if kind == "HEIF" else {"quality": 90}
        )
        image.save(content := io.BytesIO(), kind, **options)
        yield content.getvalue()


def time_inputs(photos: list[Path], work: Path) -> bool:
    print_head(
        "Input", "Images", "Seconds", "Ten times that", "Each further image, ms", "Worker and decoder, MB"
    )
    peaks = []
    seconds_of(COMMAND, "explain", photos[0])  # Fills the cache of compiled networks.
    for name, (count, size, kind) in KINDS.items():
        files, runs = list(contents(photos, size, kind)), []
        for images in (count, 10 * count):
            folder = Path(tempfile.mkdtemp(dir=work))
            write_images(folder, files, images, "tar" in name)
            command = [str(COMMAND), "screen", str(folder), f"{folder}-run"]
            runs.append(watched(command, ROLES, ON_THIS_PROCESSOR, []))
        usual, large = (run["seconds"] for run in runs)
        peaks.append(runs[1]["worker"] + runs[1]["decoder"])
        each = 1000 * (large - usual) / (9 * count)
        print_row(name, count, *(f"{figure:,.0f}" for figure in (usual, large, each, peaks[-1])))
    return max(peaks) <= MOST_MEGABYTES


def write_images(folder: Path, files: list[bytes], count: int, as_tar: bool = False) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(
            files[number % len(files)] + str(number).encode() * (files[0][0] == 0xFF)
        )
    if as_tar:
        paths = list(folder.iterdir())
        with tarfile.open(folder / "shard.tar", "w") as tar:
            for path in paths:
                tar.add(path, path.name)
                path.unlink()


def time_commands(photos: list[Path], work: Path) -> None:
    files, seconds = list(contents(photos, None, "JPEG")), dict[str, list[float]]()
    for label, own in (("authentic", files[:50]), ("splice", files[50:])):
        write_images(work / "seed" / label, own, 100)
    seconds_of(COMMAND, "screen", work / "seed", work / "seed-run")
    for scale in (1, 10):
        folder, run = work / f"files-{scale}", work / f"run-{scale}"
        for label in ("authentic", "splice"):
            write_images(folder / label, files, scale * FILES // 2)
        write_large_run(work / "seed-run", run, scale * ROWS)
        write_images(icons := work / f"icons-{scale}", JPEGS, scale * FILES)
        seconds_of(COMMAND, "screen", icons, f"{icons}-run")
        commands: dict[str, list[Any]] = {
            f"`screen` again with nothing new, {FILES:,} files": ["screen", icons, f"{icons}-run"],
            f"`manifest`, {FILES:,} files": ["manifest", folder, f"{folder}.csv"],
            f"`audit`, {FILES:,} files": ["audit", folder],
            f"`evaluate`, {ROWS:,} rows": ["evaluate", run],
            f"`report`, {ROWS:,} labelled rows": ["report", run],
            f"`query`, a count by verdict of {ROWS:,} rows": ["query", run, COUNT],
        }
        for name, arguments in commands.items():
            seconds.setdefault(name, []).append(seconds_of(COMMAND, *arguments))
    print_head("Command", "Seconds", "Ten times that")
    for name, own_seconds in seconds.items():
        print_row(name, *(f"{each:.1f}" for each in own_seconds))
    print(f"\nThe larger report has {(run / 'report.html').stat().st_size / 1e6:.1f} MB.")


def time_interfaces(photos: list[Path], work: Path) -> None:
    files = list(contents(photos, None, "JPEG"))
    folders = {count: work / f"photos-{count}" for count in (PHOTOS, 10 * PHOTOS)}
    for count, folder in folders.items():
        write_images(folder, files, count)
    seconds_of(COMMAND, "explain", photos[0])

    def measure(name: str, *command: Any, variables: dict[str, str] | None = None) -> None:
        runs = ((*command, folder, tempfile.mkdtemp(dir=work)) for folder in folders.values())
        print_row(name, *(f"{seconds_of(*run, variables=variables):.0f}" for run in runs))

    print_head(f"`screen`, {PHOTOS} photographs", "Seconds", "Ten times that")
    measure("The command", COMMAND, "screen")
    measure("The Python API", sys.executable, "-c", API)
    cache = {"XDG_CACHE_HOME": str(platformdirs.user_cache_path())}
    with ray_head(cache, len(os.sched_getaffinity(0)), takes_jobs=True) as head:
        submit = [BIN / "ray", "job", "submit", "--address", head.dashboard, "--working-dir", ROOT, "--"]
        measure("`ray job submit`", *submit, "python", "jobs/screen.py", variables=head.variables)


def write_large_run(seed: Path, folder: Path, count: int) -> None:
    """A real run's rows, repeated as different pictures with slightly different scores."""
    rows, output, rng = pq.read_table(seed / "verdicts"), RunOutput(str(folder)), np.random.default_rng(0)
    (folder / "verdicts").mkdir(parents=True)
    for name in ("run.json", "metrics.json"):
        (folder / name).write_bytes((seed / name).read_bytes())
    for number, first in enumerate(range(0, count, PART_ROWS)):
        part = rows.take(rng.integers(len(rows), size=min(PART_ROWS, count - first)))
        changed: dict[str, Any] = {
            name: [rng.bytes(32).hex() for _ in range(len(part))] for name in ("sha256", "pdq")
        }
        for name in (name for name in part.column_names if name.endswith("_score")):
            changed[name] = part[name].to_numpy() * rng.uniform(0.99, 1, len(part))
        for name, values in changed.items():
            part = part.set_column(part.column_names.index(name), name, pa.array(values, from_pandas=True))
        Path(output.part_uri(number)).write_bytes(as_parquet([part]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a flat folder of photographs of about 500 px")
    parser.add_argument("--only", choices=["commands", "interfaces", "inputs"], action="append")
    given = parser.parse_args()
    pillow_heif.register_heif_opener()
    photos = sorted(given.photos.resolve().iterdir())
    with tempfile.TemporaryDirectory() as work:
        parts = {"commands": time_commands, "interfaces": time_interfaces, "inputs": time_inputs}
        results = [parts[name](photos, Path(work)) for name in given.only or parts]
    return int(False in results)


if __name__ == "__main__":
    sys.exit(main())
