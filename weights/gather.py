"""Copy the images of files.csv.gz out of git clones, into one folder for each source.

    python weights/gather.py CLONES SOURCES

CLONES/owner+name holds a clone of github.com/owner/name. Files are read by object id, so they are exact.
"""

import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

from PIL import Image

GRIDS = "flux1-dev"  # Its pictures are 2x2 grids.


def clone_of(clones: Path, repository: str) -> Path | None:
    stores = (clones / repository.replace("/", "+")).glob("**/objects/pack")
    return next((store.parents[1] for store in stores), None)


def main(clones: Path, sources: Path) -> None:
    with gzip.open(Path(__file__).with_name("files.csv.gz"), "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    homes = {repository: clone_of(clones, repository) for repository in {row["repository"] for row in rows}}
    for row in rows:
        target, home = sources / row["source"] / row["name"], homes[row["repository"]]
        if target.exists() or not home:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        content = subprocess.check_output(["git", f"--git-dir={home}", "cat-file", "blob", row["blob"]])
        if row["source"] == GRIDS:
            grid = Image.open(io.BytesIO(content))
            grid.crop((0, 0, grid.width // 2, grid.height // 2)).save(target, compress_level=1)
        else:
            target.write_bytes(content)
    if missing := sorted(repository for repository, home in homes.items() if not home):
        sys.exit("Clone these too, and run this again:\n" + "\n".join(missing))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
