"""Add synthetic splices and copy-moves to the held-out manifest, so that every score scale has positives.

python weights/forge_held_out.py MANIFESTS/held-out.csv OUTPUT
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from forgery_ray.detectors.copy_move import WORKING_PIXELS
from forgery_ray.images.decode import decode
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.synthesis.copy_moves import staged
from forgery_ray.training.synthesis.splices import Photo, edited_frame

EACH = 150


def main(manifest: Path, output: Path) -> None:
    with manifest.open(newline="") as file:
        rows = list(csv.reader(file))
    photos, rng = [uri for uri, label, _ in rows if label == "authentic"], np.random.default_rng(0)

    def some_photo() -> Picture:
        return decode(Path(rng.choice(photos)).read_bytes())[0]

    def spliced() -> Pixels:
        pixels, layers = edited_frame(Photo(some_photo(), rng), [Photo(some_photo(), rng)], 320, 448, rng)
        return pixels if layers.any() else spliced()

    output.mkdir(parents=True, exist_ok=True)
    for number in range(EACH):
        forgeries = {
            "splice": spliced(),
            "copy_move": staged(some_photo().shrunk(WORKING_PIXELS), True, rng)[0],
        }
        for label, pixels in forgeries.items():
            Image.fromarray(pixels).save(output / f"{label}-{number}.png", compress_level=1)
            rows.append([f"{label}-{number}.png", label, "synthetic"])
    with (output / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
