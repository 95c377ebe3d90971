"""An evaluation's pictures."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from forgery_ray import storage
from forgery_ray.drawing.charts import Save, charts
from forgery_ray.drawing.sheets import write_sheet
from forgery_ray.errors import ItemError
from forgery_ray.evaluation.exams import Exam
from forgery_ray.evaluation.metrics import NO_SCORE
from forgery_ray.images.decode import MAX_BYTES, decode

GALLERY_IMAGES, GALLERY_CELL = 6, (220, 170)
STRENGTH_NAMES = {
    "jpeg": "Quality",
    "webp": "Quality",
    "resize": "Factor",
    "blur": "Pixels",
    "noise": "Grey levels",
}


def draw_curves(save: Save, exams: Sequence[Exam]) -> None:
    with charts(save, ["ROC", "Precision and recall", "Calibration"]) as (roc, precision, calibration):
        for exam in exams:
            roc.plot(*roc_curve(exam.forged, exam.scores)[:2], label=f"{exam.model} on {exam.data}")
            precision.step(
                *precision_recall_curve(exam.forged, exam.scores, drop_intermediate=True)[1::-1], where="post"
            )
            scored = exam.scores != NO_SCORE
            calibration.plot(
                *calibration_curve(exam.forged[scored], exam.scores[scored], pos_label=True, n_bins=10)[::-1],
                "o-",
            )
        for chart in (roc, calibration):
            chart.plot([0, 1], [0, 1], ":", color="grey")
        roc.set(xlabel="False-alarm rate", ylabel="Recall")
        precision.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
        calibration.set(xlabel="Mean score", ylabel="Share that is forged, in this data")


def draw_robustness(save: Save, entries: Sequence[dict[str, Any]]) -> None:
    lines = defaultdict[str, dict[str, list]](lambda: defaultdict(list))
    for entry in entries:
        lines[entry["kind"]][f"{entry['model']} on {entry['data']}"].append(entry)
    with charts(save, list(lines)) as axes:
        for chart, (kind, own) in zip(axes, lines.items(), strict=True):
            for name, points in own.items():
                (line,) = chart.plot(
                    *zip(*sorted((p["strength"], p["roc_auc"]) for p in points), strict=True),
                    "o-",
                    label=name,
                )
                chart.axhline(points[0]["unaltered_roc_auc"], color=line.get_color(), linestyle=":")
            chart.set(xlabel=STRENGTH_NAMES[kind], ylabel="AUC (dotted: unaltered)")


def draw_gallery(uri: str, exam: Exam) -> bool:
    """The surest of each kind of right and wrong answer. False when none of the images can be read."""
    kinds = {
        "Caught": (exam.forged & exam.raised, -1),
        "Passed rightly": (~exam.forged & ~exam.raised, 1),
        "False alarm": (~exam.forged & exam.raised, -1),
        "Missed": (exam.forged & ~exam.raised, 1),
    }
    rows = []
    for kind, (chosen, sign) in kinds.items():
        numbers = np.flatnonzero(chosen & (exam.scores != NO_SCORE))
        surest = numbers[np.argsort(sign * exam.scores[numbers], kind="stable")][: 2 * GALLERY_IMAGES]
        rows.append(list(islice(_tiles(exam, surest.tolist(), kind), GALLERY_IMAGES)))
    if rows := list(filter(None, rows)):
        write_sheet(uri, rows, GALLERY_CELL)
    return bool(rows)


def _tiles(exam: Exam, numbers: list[int], kind: str) -> Iterator[tuple[Image.Image, str]]:
    for number in numbers:
        uri = exam.rows["uri"][number].as_py()
        with suppress(ItemError):  # Images may have gone since the run.
            small = Image.fromarray(
                decode(storage.read_bytes(uri, MAX_BYTES)).picture.shrunk(2 * math.prod(GALLERY_CELL))
            )
            yield small, f"{kind}, {exam.scores[number]:.3f}\n{uri.rpartition('/')[2][-28:]}"
