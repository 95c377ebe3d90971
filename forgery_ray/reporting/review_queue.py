"""The images that a moderator should see first, with the copies of one picture as one entry."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from forgery_ray.labels import DETECTORS
from forgery_ray.runs.rows import SCHEMA

Row = dict[str, Any]

MOST_ENTRIES, MOST_ROWS, MOST_COPIES_LISTED, MOST_PASSES = 5000, 12_000, 1000, 200
MOST_BYTES = 6 * 2**20
LONGEST_CELL = 500
PDQ_MATCH = 31  # Meta's advice for two hashes of one picture, in differing bits.
SHOWN = (
    *("uri", "sha256", "verdict", "forgery_score", *(f"{name}_score" for name in DETECTORS)),
    *("reason", "detector", "regions", "label", "width", "height", "format", "provenance", "declared_ai"),
)

# In steps, so that only narrow rows are ever held in any number. Credentials can flag an image with no score.
CHOOSE_ROWS = f"""
    CREATE TEMP TABLE files AS
    SELECT sha256, verdict, coalesce(max(forgery_score), 1) AS score, count(*) AS copies
    FROM verdicts WHERE verdict IN ('flag', 'review') GROUP BY sha256, verdict
    ORDER BY verdict, score DESC, sha256 LIMIT {MOST_ROWS};

    CREATE TEMP TABLE chosen AS
    SELECT DISTINCT * FROM (
        SELECT files.*, uri FROM verdicts JOIN files USING (sha256, verdict)
        QUALIFY row_number() OVER (PARTITION BY sha256, verdict ORDER BY uri) <= {MOST_COPIES_LISTED}
        ORDER BY verdict, score DESC, sha256, uri LIMIT {MOST_ROWS}
    );
"""
RAISED_ROWS = f"""
    SELECT {{columns}}, chosen.copies FROM verdicts AS v JOIN chosen USING (sha256, verdict, uri)
    WHERE v.verdict IN ('flag', 'review')
    ORDER BY v.verdict, chosen.score DESC, v.sha256, v.uri LIMIT {MOST_ROWS}
"""
PASSES = f"""
    SELECT {{columns}}, NULL AS copies FROM verdicts AS v WHERE v.verdict = 'pass'
    ORDER BY v.forgery_score DESC, v.uri LIMIT {MOST_PASSES}
"""


@dataclass
class Entry:
    """One picture. Its first row is the one with the highest score."""

    rows: list[Row] = field(default_factory=list)
    uploads: int = 0  # Also those that are not listed.
    fine_hash: np.ndarray | None = None


@dataclass
class Queue:
    own_columns: list[str]
    entries: list[Entry]


def review_queue(database: duckdb.DuckDBPyConnection) -> Queue:
    names = database.table("verdicts").columns
    own_columns = [name for name in names if name not in SCHEMA.names]
    grouper, size = _Grouper(), 0
    for row in _rows(database, own_columns):
        hashes, copies = (row.pop("pdq"), row.pop("fine_hash")), row.pop("copies")
        length = len(htmlsafe_json_dumps(row))
        if size + length > MOST_BYTES:
            break
        size += length * grouper.add(row, *hashes, copies)
    return Queue(own_columns, grouper.entries)


def _rows(database: duckdb.DuckDBPyConnection, own_columns: list[str]) -> Iterator[Row]:
    quoted = ('"{}"'.format(name.replace('"', '""')) for name in own_columns)
    cells = ", ".join(f"left(v.{name}::VARCHAR, {LONGEST_CELL})" for name in quoted)
    columns = ", ".join([*(f"v.{name}" for name in (*SHOWN, "pdq", "fine_hash")), f"[{cells}] AS own"])
    database.execute(CHOOSE_ROWS)
    for query in (RAISED_ROWS, PASSES):
        for batch in database.sql(query.format(columns=columns)).to_arrow_reader(2048):
            yield from batch.to_pylist()


class _Grouper:
    """PDQ finds the look-alikes. It is blind to a small edit, so every cell of `fine_hash` must agree too."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._by_file: dict[tuple[str, str], Entry] = {}
        self._pdqs = np.zeros((4, MOST_ENTRIES), np.uint64)

    def add(self, row: Row, pdq: str, fine_hash: str | None, copies: int | None) -> bool:
        """Whether the row is listed. `copies` counts those with its file and verdict, if that is known."""
        file = row["sha256"], row["verdict"]
        if entry := self._by_file.get(file):
            entry.uploads += copies is None
        elif entry := self._entry_for(row, np.frombuffer(bytes.fromhex(pdq), np.uint64), fine_hash):
            self._by_file[file] = entry
            entry.uploads += copies or 1
        if not entry or len(entry.rows) == MOST_COPIES_LISTED:
            return False
        entry.rows.append(row)
        return True

    def _entry_for(self, row: Row, pdq: np.ndarray, fine_hash: str | None) -> Entry | None:
        count, digits = len(self.entries), None
        if fine_hash:
            digits = np.stack(np.divmod(np.frombuffer(bytes.fromhex(fine_hash), np.uint8), 16))
            distances = np.bitwise_count(self._pdqs[:, :count] ^ pdq[:, None]).sum(0, np.uint16)
            for number in np.flatnonzero(distances <= PDQ_MATCH)[-20:]:
                entry = self.entries[number]
                is_judged_alike = all(entry.rows[0][name] == row[name] for name in ("verdict", "detector"))
                if is_judged_alike and entry.fine_hash is not None and _agree(entry.fine_hash, digits):
                    return entry
        if count == MOST_ENTRIES:
            return None
        self._pdqs[:, count] = pdq
        self.entries.append(Entry(fine_hash=digits))
        return self.entries[-1]


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """No digit is more than one from the other's, either way round."""
    return bool(((first - second + 1) % 16 <= 2).all())
