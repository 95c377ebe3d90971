"""The limit: the job's work on each image in one plain process for each core, with no Ray and no commits.

python benchmarks/bare_loop.py PHOTOS OUTPUT BUNDLE
"""

import hashlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import pyarrow as pa
import pyarrow.parquet as pq

from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.detectors.panel import Looks, Panel
from forgery_ray.images import hashes, provenance
from forgery_ray.images.decode import decode
from forgery_ray.iteration import batched
from forgery_ray.screening.decoders import PROCESS_VARIABLES
from forgery_ray.screening.screener import GROUP_IMAGES


def score(bundle: str, paths: list[Path]) -> list[dict[str, Any]]:
    cv2.setNumThreads(1)
    models, rows = load_models(bundle), []
    panel = Panel.compiled([model.card for model in models], list(map(export, models)))

    def look(path: Path) -> Looks:
        picture = decode(content := path.read_bytes()).picture
        hashlib.sha256(content), provenance.read_credentials(content), hashes.hashes_of(picture)
        return panel.look(picture)

    for group in batched(paths, GROUP_IMAGES):
        judged, now = panel.judge(list(map(look, group))), datetime.now(UTC)
        for path, results in zip(group, judged, strict=True):
            scores = {f"{name}_score": own.score for name, own in results.items()}
            rows.append({"uri": str(path), **scores, "screened_at": now})
    return rows


if __name__ == "__main__":
    photos, output, bundle = sys.argv[1:]
    paths, cores = sorted(Path(photos).iterdir()), len(os.sched_getaffinity(0))
    os.environ.update(PROCESS_VARIABLES)
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        shares = pool.map(partial(score, bundle), [paths[core::cores] for core in range(cores)])
        pq.write_table(pa.Table.from_pylist([row for own in shares for row in own]), f"{output}/rows.parquet")
