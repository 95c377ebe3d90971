"""What speed costs: `screen` in each precision, against fp32 torch on Pillow's own pixels."""

import argparse
import sys
import tempfile
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.metrics import roc_auc_score
from timing import print_head, print_row

import forgery_ray
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.panel import Panel
from forgery_ray.detectors.verdict import verdict
from forgery_ray.images.picture import Picture
from forgery_ray.labels import AUTHENTIC

MOST_AUC_CHANGE, FEWEST_SAME = 0.005, 0.995


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", help="local images, with all three kinds of forgery")
    parser.add_argument("--models", help="a bundle, in place of the packaged one")
    given = parser.parse_args()
    runs = {precision: screened(given.manifest, given.models, precision) for precision in ("auto", "fp32")}
    torch.set_num_threads(1)  # For one image at a time, more only wait for each other.
    panel, exact = Panel.in_torch(load_models(given.models), "cpu", "fp32"), []
    for row in runs["auto"][1]:
        picture = Picture(ImageOps.exif_transpose(Image.open(row["uri"])).convert("RGB"))
        scores = {name: result.score for name, result in panel.judge([panel.look(picture)])[0].items()}
        exact.append(row | {f"{name}_score": score for name, score in scores.items()})
        exact[-1]["verdict"] = verdict(scores, panel.cards)

    is_met = True
    print_head(f"{len(exact):,} images", "Same verdicts", *(f"{name} AUC" for name in panel.cards))
    print_row("torch, fp32", "", *(f"{auc(exact, name):.4f}" for name in panel.cards))
    for precision, rows in runs.values():
        same = np.mean([row["verdict"] == other["verdict"] for row, other in zip(rows, exact, strict=True)])
        changes = [auc(rows, name) - auc(exact, name) for name in panel.cards]
        print_row(f"OpenVINO, {precision}", f"{same:.2%}", *(f"{change:+.4f}" for change in changes))
        is_met &= same >= FEWEST_SAME and max(map(abs, changes)) <= MOST_AUC_CHANGE
    return int(not is_met)


def screened(manifest: str, models: str | None, precision: Any) -> tuple[str, list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as output:
        run = forgery_ray.screen(manifest, output, models=models, precision=precision, device="cpu")
        judged = "FROM verdicts WHERE verdict IS NOT NULL AND NOT declared_ai ORDER BY uri"
        return run.runtimes[0]["precision"], forgery_ray.query(output, judged).to_pylist()


def auc(rows: list[dict[str, Any]], detector: str) -> float:
    own = [row for row in rows if row["label"] in (AUTHENTIC, detector)]
    return float(
        roc_auc_score([row["label"] == detector for row in own], [row[f"{detector}_score"] for row in own])
    )


if __name__ == "__main__":
    sys.exit(main())
