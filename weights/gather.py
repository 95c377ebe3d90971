"""Copy the images of files.csv.gz out of git clones, into one folder for each source.

    python weights/gather.py CLONES SOURCES

CLONES/owner+name is a clone of github.com/owner/name. Files are read by object id, so they are byte-exact.
"""

import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

from PIL import Image

GRIDS = "flux1-dev"  # Its pictures are 2x2 grids.


def main(clones: Path, sources: Path) -> None:
    with gzip.open(Path(__file__).with_name("files.csv.gz"), "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    homes = {row["repository"]: clones / row["repository"].replace("/", "+") for row in rows}
    if missing := sorted(repository for repository, home in homes.items() if not home.exists()):
        sys.exit("Clone these first:\n" + "\n".join(missing))
    for row in rows:
        target = sources / row["source"] / row["name"]
        target.parent.mkdir(parents=True, exist_ok=True)
        content = subprocess.check_output(
            ["git", "-C", homes[row["repository"]], "cat-file", "blob", row["blob"]]
        )
        if row["source"] == GRIDS:
            grid = Image.open(io.BytesIO(content))
            grid.crop((0, 0, grid.width // 2, grid.height // 2)).save(target, compress_level=1)
        else:
            target.write_bytes(content)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
