"""A training's history, for TensorBoard and as a picture."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from forgery_ray import storage

Record = dict[str, Any]

CURVES = {"loss": "Loss", "accuracy": "Accuracy", "auc": "AUC"}


def write_events(folder: str, record: Record) -> None:
    """A file for each epoch: a store cannot append, and a resumed run replaces only what it repeats."""
    from tensorboardX import SummaryWriter

    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as events:
            events.add_scalar("learning_rate", record["learning_rate"], record["epoch"])
            for name in CURVES:
                for part, value in _values(record, name).items():
                    events.add_scalar(f"{name}/{part}", value, record["epoch"])
        (file,) = Path(scratch).iterdir()
        storage.write_bytes(
            storage.join(folder, f"events.out.tfevents.{record['epoch']:010}"), file.read_bytes()
        )


def write_picture(uri: str, history: Sequence[Record], kept_epoch: int) -> None:
    from forgery_ray.drawing.charts import charts

    with charts(partial(storage.write_bytes, uri), list(CURVES.values())) as axes:
        for chart, name in zip(axes, CURVES, strict=True):
            for part, colour in (("train", "C0"), ("validation", "C1")):
                points = {r["epoch"]: values[part] for r in history if part in (values := _values(r, name))}
                if points:
                    chart.plot(list(points), list(points.values()), ".-", color=colour, label=part)
            chart.axvline(kept_epoch, color="grey", linestyle=":", label="kept")
            chart.set_xlabel("Epoch")


def _values(record: Record, name: str) -> dict[str, float]:
    values = {"train": record.get(name), "validation": record["validation"].get(name)}
    return {part: value for part, value in values.items() if value is not None}
