"""The files that a moderator should see first, with those that look alike as one entry."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from forgery_ray.images.hashes import PDQ_MATCH, fine_hashes_agree
from forgery_ray.labels import DETECTORS
from forgery_ray.runs.rows import SCHEMA

# One row's columns, and `uploads`, the count of rows with this content. `copies` has the `uri` and the
# input's own columns of those that there is room for.
File = dict[str, Any]

MOST_FILES, MOST_PASSES, MOST_COPIES, MOST_COPIES_EACH = 5000, 200, 20_000, 1000
RAISED_BYTES, PASSES_BYTES, COPIES_BYTES = 4 * 2**20, 2**19, 2 * 2**20
LONGEST_CELL = 500
SHOWN = (
    *("uri", "sha256", "verdict", "forgery_score", *(f"{name}_score" for name in DETECTORS)),
    *("reason", "detector", "regions", "label", "width", "height", "format", "provenance", "declared_ai"),
)

# In steps, so that only narrow rows are ever held in any number. Credentials can flag an image with no score.
CHOOSE_FILES = f"""
    CREATE TEMP TABLE files AS
    SELECT sha256, verdict, verdict = 'pass' AS passes, score FROM (
        (
            SELECT sha256, verdict, coalesce(max(forgery_score), 1) AS score FROM verdicts
            WHERE verdict IN ('flag', 'review') GROUP BY ALL
            ORDER BY verdict, score DESC, sha256 LIMIT {MOST_FILES}
        ) UNION (
            SELECT sha256, verdict, max(forgery_score) FROM (
                SELECT sha256, verdict, forgery_score FROM verdicts WHERE verdict = 'pass'
                ORDER BY forgery_score DESC, sha256 LIMIT {MOST_COPIES}
            ) GROUP BY ALL ORDER BY 3 DESC, sha256 LIMIT {MOST_PASSES}
        )
    );
    CREATE TEMP TABLE chosen AS
    SELECT sha256, verdict, passes, score, count(*) AS uploads, min(uri) AS uri
    FROM verdicts JOIN files USING (sha256, verdict) GROUP BY ALL;
"""
IN_ORDER = "chosen.passes, chosen.verdict, chosen.score DESC, chosen.sha256"
FILES = f"""
    SELECT DISTINCT ON (chosen.sha256, chosen.verdict) {{columns}}, v.pdq, v.fine_hash, chosen.uploads
    FROM verdicts AS v JOIN chosen USING (sha256, verdict, uri) ORDER BY {IN_ORDER}
"""
COPIES = f"""
    SELECT v.sha256, v.verdict, v.uri, {{own}} AS own FROM verdicts AS v JOIN chosen USING (sha256, verdict)
    WHERE chosen.uploads > 1
    QUALIFY row_number() OVER (PARTITION BY v.sha256, v.verdict ORDER BY v.uri) <= {MOST_COPIES_EACH}
    ORDER BY {IN_ORDER}, v.uri LIMIT {MOST_COPIES}
"""


@dataclass
class Queue:
    own_columns: list[str]
    entries: list[list[File]]  # In each, the highest score is first.


def review_queue(database: duckdb.DuckDBPyConnection) -> Queue:
    own_columns = [name for name in database.table("verdicts").columns if name not in SCHEMA.names]
    quoted = ('"{}"'.format(name.replace('"', '""')) for name in own_columns)
    own = f"[{', '.join(f'left(v.{name}::VARCHAR, {LONGEST_CELL})' for name in quoted)}]"
    columns = ", ".join([*(f"v.{name}" for name in SHOWN), f"{own} AS own"])
    database.execute(CHOOSE_FILES)

    grouper, files, room = _Grouper(), {}, {False: RAISED_BYTES, True: PASSES_BYTES}
    for file in _records(database.sql(FILES.format(columns=columns))):
        hashes, passes = (file.pop("pdq"), file.pop("fine_hash")), file["verdict"] == "pass"
        room[passes] -= len(htmlsafe_json_dumps(file))
        if room[passes] >= 0:
            files[file["sha256"], file["verdict"]] = file
            grouper.add(file, *hashes)
    left = COPIES_BYTES
    if any(file["uploads"] > 1 for file in files.values()):
        for copy in _records(database.sql(COPIES.format(own=own))):
            if original := files.get((copy.pop("sha256"), copy.pop("verdict"))):
                left -= len(htmlsafe_json_dumps(copy))
                if left >= 0:
                    original.setdefault("copies", []).append(copy)
    return Queue(own_columns, grouper.entries)


def _records(rows: duckdb.DuckDBPyRelation) -> Iterator[dict[str, Any]]:
    for batch in rows.to_arrow_reader(2048):
        yield from batch.to_pylist()


class _Grouper:
    """PDQ finds the look-alikes. It is blind to most edits, so every cell of `fine_hash` must agree too."""

    def __init__(self) -> None:
        self.entries: list[list[File]] = []
        self._pdqs = np.zeros((4, MOST_FILES + MOST_PASSES), np.uint64)
        self._leaders: list[tuple[list[File], str]] = []

    def add(self, file: File, pdq: str | None, fine_hash: str | None) -> None:
        entry, count = [file], len(self._leaders)
        if pdq and fine_hash:
            bits = np.frombuffer(bytes.fromhex(pdq), np.uint64)
            distances = np.bitwise_count(self._pdqs[:, :count] ^ bits[:, None]).sum(0, np.uint16)
            for number in np.flatnonzero(distances <= PDQ_MATCH)[-20:]:
                other, other_hash = self._leaders[number]
                is_judged_alike = all(other[0][name] == file[name] for name in ("verdict", "detector"))
                if is_judged_alike and fine_hashes_agree(other_hash, fine_hash):
                    other.append(file)
                    return
            self._pdqs[:, count] = bits
            self._leaders.append((entry, fine_hash))
        self.entries.append(entry)
