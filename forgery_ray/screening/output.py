"""The OUTPUT folder of a run. Only the driver writes here, so a retried task cannot double a row."""

import io
import json
import re
import time
import uuid
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.screening.summary import RunSummary

COMMIT_SECONDS = 30
COMMIT_ROWS = 500_000
RESULT_FILES = ("metrics.json", "metrics.parquet")
OWN_PART = re.compile(r"part-[0-9a-f]{32}\.parquet")


class RunOutput:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._verdicts = storage.join(folder, "verdicts")
        self._summary = storage.join(folder, "run.json")
        self._pending: list[pa.Table] = []
        self._pending_rows = 0
        self._committed_at = time.monotonic()

    def check(self, overwrite: bool) -> None:
        """Refuse a folder where writing would replace or mix with anything but an earlier run."""
        storage.check_can_be_folder(self._verdicts)
        holds_run = self._read_summary() is not None
        named = (storage.join(self.folder, name) for name in ("run.json", *RESULT_FILES))
        foreign = [uri for uri in named if not holds_run and storage.is_file(uri)]
        foreign += [uri for uri in storage.walk(self._verdicts) if not (holds_run and self._is_part(uri))]
        if foreign:
            raise UsageError(f"{foreign[0]} is not part of a forgery-ray run; choose another output folder.")
        if holds_run and not overwrite:
            raise UsageError(f"{self.folder} already holds a run; pass --overwrite to replace it.")

    def start(self, summary: RunSummary) -> None:
        self.write_summary(summary)
        for uri in [*self._parts(), *(storage.join(self.folder, name) for name in RESULT_FILES)]:
            storage.delete(uri)

    def append(self, rows: pa.Table) -> None:
        self._pending.append(rows)
        self._pending_rows += rows.num_rows
        if self._pending_rows >= COMMIT_ROWS or time.monotonic() - self._committed_at >= COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        # Emptied first: after an interrupt, writing these rows again could double them.
        pending, self._pending, self._pending_rows = self._pending, [], 0
        if pending:
            part = storage.join(self._verdicts, f"part-{uuid.uuid4().hex}.parquet")
            storage.write_bytes(part, _parquet(pa.concat_tables(pending)), staging=self.folder)
        self._committed_at = time.monotonic()

    def read(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for part in self._parts():
            yield pq.read_table(pa.BufferReader(storage.read_bytes(part)), columns=list(columns))

    def write_summary(self, summary: RunSummary) -> None:
        storage.write_bytes(self._summary, f"{summary.model_dump_json(indent=2)}\n".encode())

    def write_metrics(self, document: dict, table: pa.Table) -> None:
        as_json = f"{json.dumps(document, indent=2)}\n".encode()
        for name, content in zip(RESULT_FILES, (as_json, _parquet(table)), strict=True):
            storage.write_bytes(storage.join(self.folder, name), content)

    def read_finished_summary(self) -> RunSummary:
        if (summary := self._read_summary()) is None:
            raise UsageError(f"{self.folder} does not hold a forgery-ray run.")
        if not summary.complete:
            raise UsageError(f"The run in {self.folder} is not complete.")
        return summary

    def _read_summary(self) -> RunSummary | None:
        content = storage.read_bytes(self._summary) if storage.is_file(self._summary) else b""
        try:
            summary = RunSummary.model_validate_json(content)
        except ValueError:
            return None
        return summary if "product" in summary.model_fields_set else None

    def _parts(self) -> list[str]:
        return [uri for uri in storage.walk(self._verdicts) if self._is_part(uri)]

    def _is_part(self, uri: str) -> bool:
        return bool(OWN_PART.fullmatch(uri, len(self._verdicts) + 1))


def _parquet(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd")
    return buffer.getvalue()
