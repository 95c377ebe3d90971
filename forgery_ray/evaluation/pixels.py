"""How well a map matches a mask. A row stores two histograms, from which every figure follows."""

import numpy as np

LEVELS = 50


def pixel_counts(heat: np.ndarray, mask: np.ndarray) -> dict[str, list[int]]:
    levels = np.minimum((heat * LEVELS).astype(np.intp), LEVELS - 1)
    inside, outside = (np.bincount(levels[part], minlength=LEVELS).tolist() for part in (mask, ~mask))
    return {"inside": inside, "outside": outside}


def pixel_figures(inside: np.ndarray, outside: np.ndarray) -> dict[str, float] | None:
    """Means over the images whose mask is not empty. F1 and IoU take the map from one half up."""
    edited = inside.sum(1) > 0
    if not edited.any():
        return None
    # The pixels at or above each level, from the highest down.
    found, false = (np.cumsum(counts[edited, ::-1], 1, dtype=float) for counts in (inside, outside))
    hits, alarms, total = found[:, LEVELS // 2 - 1], false[:, LEVELS // 2 - 1], found[:, -1]
    precision = found / np.maximum(found + false, 1)
    return {
        "images": int(edited.sum()),
        "f1": float(np.mean(2 * hits / (hits + alarms + total))),
        "iou": float(np.mean(hits / (total + alarms))),
        "map": float(np.mean((np.diff(found, prepend=0) * precision).sum(1) / total)),
    }
