"""Images and a detector so small that the job's own work, and not the network's, is what is measured."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import forgery_ray
from forgery_ray.demo import write_labelled_set

SIDE = 64


def _jpeg(seed: int) -> bytes:
    content, pixels = io.BytesIO(), np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(pixels).resize((SIDE, SIDE)).save(content, "JPEG")
    return content.getvalue()


JPEGS = [_jpeg(seed) for seed in range(100)]


def image(number: int) -> bytes:
    """No two numbers give the same file."""
    return JPEGS[number % len(JPEGS)] + b"%d" % number


def screen_command(folder: Path, input: object, output: object) -> list[str]:
    """With the copy-move paper's network at 64 px, which is trained into `folder` on first use."""
    bundle, recipe = folder / "bundle", folder / "recipe.yaml"
    if not (bundle / "copy_move.json").exists():
        data = write_labelled_set(str(folder / "training"))
        recipe.write_text(f"preprocessing: {{size: {SIDE}}}\n")
        forgery_ray.train(data, bundle, detector="copy_move", recipe=recipe, epochs=1)
    job = Path(__file__).parents[1] / "jobs" / "screen.py"
    return list(
        map(str, [sys.executable, job, input, output, "--models", bundle, "--detectors", "copy_move"])
    )
