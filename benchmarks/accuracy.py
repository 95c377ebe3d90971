"""Measure bundles on public sets that they never learnt from, through `screen`.

SETS is a folder with NAME/manifest.csv for each set that is named in TARGETS.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import forgery_ray
from forgery_ray.detectors.bundle import detectors_in, load_models
from forgery_ray.images.decode import decode
from forgery_ray.labels import DETECTORS
from forgery_ray.sources.inputs import open_source

TARGETS = [
    ("CASIA v1 splices", "casia1", "splice", 0.90),
    ("CASIA v1 copy-moves", "casia1", "copy_move", 0.93),
    ("CASIA v1, all", "casia1", "combined", 0.92),
    ("COVERAGE", "eval-coverage", "copy_move", 0.85),
    ("MICC-F220", "micc-f220", "copy_move", 0.98),
    ("Stable Diffusion 1", "eval-ai-sd1", "ai_generated", 0.95),
    ("Gemini reposts", "eval-ai-2025", "ai_generated", 0.80),
]
SETS = sorted({name for _, name, _, _ in TARGETS})
RESAVED = ", JPEG 85"
RESAVED_ALLOWANCE = 0.05

Shards = dict[str, dict[str, Any]]


def items_of(manifest: Path, shard: str | None = None) -> Iterator[dict[str, str]]:
    """A manifest without shards of its own is named after its folder."""
    for item in open_source(str(manifest.resolve()), "").items():
        own = manifest.resolve().parent.name if item["shard"] == manifest.name else item["shard"]
        yield {"uri": item["uri"], "label": item.get("label") or "authentic", "shard": shard or own}


def resaved(item: dict[str, str], path: Path) -> dict[str, str]:
    Image.fromarray(decode(Path(item["uri"]).read_bytes()).picture.pixels).save(path, quality=85)
    return item | {"uri": str(path), "shard": item["shard"] + RESAVED}


def measured(items: list[dict[str, str]], bundle: str | None, output: Path) -> Shards:
    manifest = output.with_suffix(".parquet")
    pq.write_table(pa.Table.from_pylist(items), manifest)
    forgery_ray.screen(manifest, output, models=bundle)
    return json.loads((output / "metrics.json").read_text())["shards"]


def print_auc(ours: Shards, paper: Shards | None) -> bool:
    print("| Set | Score | Target | AUC | Saved as JPEG 85 | `paper` recipes |\n|---|---|---|---|---|---|")
    met = True
    for title, name, detector, target in TARGETS:
        auc, again = (ours[name + variant][detector]["roc_auc"] for variant in ("", RESAVED))
        theirs = f"{paper[name][detector]['roc_auc']:.3f}" if paper else "not run"
        print(f"| {title} | {detector} | {target:.2f} | {auc:.3f} | {again:.3f} | {theirs} |")
        met &= auc >= target and again >= target - RESAVED_ALLOWANCE
    return met


def print_verdicts(ours: Shards, photo_shards: list[str]) -> bool:
    print("\n| Images | Authentic | Flagged | Flagged or reviewed | Forged | Flagged |\n" + "|---" * 6 + "|")
    met, forged, caught = True, 0, 0.0
    for name in [*photo_shards, *SETS]:
        figures = ours[name]["combined"]
        flagged, raised = figures["flag_false_alarm_rate"], 1 - figures["specificity"]
        recall = f"{figures['positives']} | {figures['flag_recall']:.1%}" if figures["positives"] else " | "
        print(f"| {name} | {figures['negatives']} | {flagged:.1%} | {raised:.1%} | {recall} |")
        met &= name in SETS or (flagged <= 0.01 and raised <= 0.05)
        forged, caught = (
            forged + figures["positives"],
            caught + figures["positives"] * (figures["flag_recall"] or 0),
        )
    print(f"\n{caught / forged:.1%} of all {forged:,} forgeries are flagged; the target is 50%.")
    return met and caught >= forged / 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument(
        "--photos", type=Path, nargs="+", required=True, help="manifests of ordinary photographs"
    )
    parser.add_argument(
        "--models", type=os.path.abspath, help="a calibrated bundle, in place of the packaged one"
    )
    parser.add_argument(
        "--paper", type=os.path.abspath, help="a bundle of the three paper recipes, to show beside it"
    )
    arguments = parser.parse_args()
    if any(model.card.thresholds.flag is None for model in load_models(arguments.models)):
        parser.error("--models must be calibrated")
    if arguments.paper and len(detectors_in(arguments.paper)) < len(DETECTORS):
        parser.error("--paper must hold all three detectors")

    items = [item for name in SETS for item in items_of(arguments.sets / name / "manifest.csv", name)]
    photos = [item for manifest in arguments.photos for item in items_of(manifest)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as threads:
        copies = list(threads.map(resaved, items, (Path(folder, f"{n}.jpg") for n in range(len(items)))))
        ours = measured(items + copies + photos, arguments.models, Path(folder, "ours"))
        paper = measured(items, arguments.paper, Path(folder, "paper")) if arguments.paper else None
    met = [print_auc(ours, paper), print_verdicts(ours, sorted({item["shard"] for item in photos}))]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
