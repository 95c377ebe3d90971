"""Items in, verdict rows out: fetch, decode once, and score, in one process."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.detectors.bundle import model_version
from forgery_ray.detectors.panel import Looks, Panel
from forgery_ray.errors import ItemError
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.screening.rows import SCHEMA, with_own_columns
from forgery_ray.screening.verdict import forgery_score, verdict
from forgery_ray.sources.source import ITEM_SCHEMA

Row = dict[str, Any]

FETCHES_PER_DECODER = 16


class Screener:
    def __init__(self, panel: Panel, decoders: int = 1) -> None:
        self.panel = panel
        self._version = model_version(panel.cards.values())
        self._threads = ThreadPoolExecutor(min(FETCHES_PER_DECODER * decoders, storage.MAX_CONNECTIONS))
        # Fetches wait on the network, but each decode holds a full-size image.
        self._decoding = threading.Semaphore(decoders)

    def __call__(self, items: pa.Table) -> pa.Table:
        rows: list[Row] = items.select(ITEM_SCHEMA.names).to_pylist()
        looks = self._threads.map(self._look, rows)
        readable = [(row, look) for row, look in zip(rows, looks, strict=True) if look is not None]
        cards = self.panel.cards
        judged = self.panel.judge([look for _, look in readable])
        for (row, _), results in zip(readable, judged, strict=True):
            scores = {detector: result.score for detector, result in results.items()}
            row |= {f"{detector}_score": score for detector, score in scores.items()}
            row |= {"forgery_score": forgery_score(scores, cards), "verdict": verdict(scores, cards)}
        stamp = {"model_version": self._version, "screened_at": datetime.now(UTC)}
        table = pa.Table.from_pylist([row | stamp for row in rows], SCHEMA)
        return with_own_columns(table, items.drop_columns(ITEM_SCHEMA.names))

    def _look(self, row: Row) -> Looks | None:
        """Fill in what the file itself says, or why it cannot be read."""
        try:
            content = storage.read_bytes(row["uri"], MAX_BYTES)
            row["sha256"] = hashlib.sha256(content).hexdigest()
            with self._decoding:
                picture, image_format = decode(content)
                row |= {
                    "status": "ok",
                    "width": picture.width,
                    "height": picture.height,
                    "format": image_format,
                }
                return self.panel.look(picture)
        except ItemError as error:
            row |= {"status": "error", "error_code": error.code, "error": str(error)}
            return None
