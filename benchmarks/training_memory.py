"""Peak memory of one epoch from MinIO, on a dataset and on ten times that."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from memory import watched

from forgery_ray import storage
from infra.servers import ROOT, minio_server

ROLES = {"driver": "jobs/train.py", "worker": "RayTrainWorker", "loader": "ray::MapBatches"}
TARGET = 1.25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a flat folder of photographs; the larger dataset repeats them"
    )
    parser.add_argument("--images", type=int, default=10_000)
    arguments = parser.parse_args()
    photos, peaks = sorted(arguments.photos.iterdir()), []
    with tempfile.TemporaryDirectory() as folder, minio_server(Path(folder, "minio")) as minio:
        os.environ.update(minio.variables)
        bucket, recipe = minio.new_bucket(), Path(folder, "recipe.yaml")
        recipe.write_text("preprocessing: {size: 64}\n")
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(
                    lambda path: storage.write_bytes(f"{bucket}/{path.name}", path.read_bytes()), photos
                )
            )
        print(f"| Images | Seconds | {' | '.join(f'{role.title()}, MB' for role in ROLES)} |\n{'|---' * 5}|")
        for count in (arguments.images // 10, arguments.images):
            lines = (
                f"{photos[n % len(photos)].name},{('authentic', 'copy_move')[n % 2]}\n" for n in range(count)
            )
            storage.write_bytes(f"{bucket}/m.csv", f"uri,label\n{''.join(lines)}".encode())
            command = [
                sys.executable,
                str(ROOT / "jobs/train.py"),
                f"{bucket}/m.csv",
                f"{bucket}/bundle-{count}",
            ]
            command += ["--detector", "copy_move", "--recipe", str(recipe), "--epochs", "1"]
            peaks.append(watched(command, ROLES, {"RAY_ADDRESS": "local"}, []))
            print(
                f"| {count:,} | {' | '.join(f'{value:,.0f}' for value in peaks[-1].values())} |", flush=True
            )
    ratio = max(peaks[1][role] / peaks[0][role] for role in ROLES)
    print(f"\nTen times the images took at most {ratio:.2f}x the memory in any process (target {TARGET}x).")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
