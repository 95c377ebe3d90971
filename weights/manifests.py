"""Write the manifests that the packaged weights are made from.

    python weights/manifests.py SOURCES OUTPUT

SOURCES holds one folder of images for each row of sources.csv.
"""

import csv
import hashlib
import sys
from pathlib import Path

# Each manifest's use, and its labels.
MANIFESTS = {
    "photos-train": ("train", {"authentic"}),
    "generated-train": ("train", {"authentic", "ai_generated"}),
    "held-out": ("calibrate", {"authentic", "ai_generated"}),
    "false-alarms": ("measure", {"authentic"}),
}


def images_of(folder: Path, most: str) -> list[Path]:
    """At most `most` of them, so that a large source of one subject does not outweigh the rest."""
    files = [path for path in folder.resolve().rglob("*") if path.is_file()]
    if not files:
        sys.exit(f"There are no images in {folder}.")
    return sorted(files, key=lambda path: hashlib.sha256(path.name.encode()).digest())[
        : int(most or len(files))
    ]


def main(folders: Path, output: Path) -> None:
    with Path(__file__).with_name("sources.csv").open(newline="") as file:
        sources = list(csv.DictReader(file))
    output.mkdir(parents=True, exist_ok=True)
    for name, (use, labels) in MANIFESTS.items():
        rows = [
            [path, source["label"], source["source"]]
            for source in sources
            if source["use"] == use and source["label"] in labels
            for path in images_of(folders / source["source"], source["most"])
        ]
        with (output / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["uri", "label", "shard"], *rows])
        print(f"{name}.csv: {len(rows):,} images")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
