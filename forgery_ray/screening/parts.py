"""The Parquet files of a run. Every change is one atomic write of one file, so no kill can double a row.

New rows join the last file until it is full, and a row keeps its file and its position while a job runs.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forgery_ray import storage
from forgery_ray.runs.output import RunOutput, as_parquet
from forgery_ray.runs.rows import conformed, merged_schema
from forgery_ray.runs.summary import Counts

PART_ROWS = 120_000


class _Part(NamedTuple):
    version: str
    counts: Counts


class _Patch(NamedTuple):
    positions: Sequence[int]
    values: pa.Table


class Parts:
    def __init__(self, output: RunOutput, schema: pa.Schema) -> None:
        """`self.schema` also has the columns that earlier inputs brought."""
        self._output = output
        self._numbers = output.part_numbers()
        self.schema = merged_schema([*map(self._schema_of, self._numbers), schema])
        self.pending_rows = 0
        self._parts: dict[int, _Part] = {}
        self._last, self._last_groups = max(self._numbers, default=0), list[pa.Table]()
        self._new_rows: list[pa.Table] = []
        self._patches: dict[int, list[_Patch]] = defaultdict(list)

    def load(self, visit: Callable[[int, pa.Table], None]) -> None:
        """Read each file once. All get the same columns, because DuckDB takes them from the first."""
        for number in self._numbers:
            stored, version = self._read(number)
            groups = [conformed(rows, self.schema) for rows in stored]
            self._note(number, groups, version)
            if stored[0].schema != self.schema:
                self._write(number, groups)
            visit(number, pa.concat_tables(groups))

    def counts(self) -> Counts:
        return Counts.total(part.counts for part in self._parts.values())

    def append(self, rows: pa.Table) -> None:
        self._new_rows.append(rows)
        self.pending_rows += rows.num_rows

    def patch(self, number: int, positions: Sequence[int], values: pa.Table) -> None:
        """Give those rows of one file new values, in the columns that `values` has."""
        self._patches[number].append(_Patch(positions, values))
        self.pending_rows += len(positions)

    def commit(self) -> None:
        # Emptied first: after an interrupt, writing these rows again could double them.
        new_rows, patches = self._new_rows, self._patches
        self._new_rows, self._patches, self.pending_rows = [], defaultdict(list), 0
        if new_rows:
            self._extend(pa.concat_tables(new_rows))
        for number, own in patches.items():
            groups = self._last_groups if number == self._last else self._read(number)[0]
            self._write(number, [_patched(pa.concat_tables(groups), own)])

    def finish(self, without: Mapping[int, list[int]]) -> None:
        """`without` has the positions of rows to drop, by file."""
        self.commit()
        for number, positions in without.items():
            rows = pa.concat_tables(self._read(number)[0])
            self._write(number, [rows.take(np.delete(np.arange(len(rows)), positions))])
        if len(self._last_groups) > 1:
            self._write(self._last, [pa.concat_tables(self._last_groups)])
        if self._output.part_numbers() != sorted(self._parts):
            raise storage.Conflict.over(self._output.folder)

    def _extend(self, rows: pa.Table) -> None:
        while rows.num_rows:
            is_full = sum(map(len, self._last_groups)) >= PART_ROWS
            number, groups = (self._last + 1, []) if is_full else (self._last, self._last_groups)
            room = PART_ROWS - sum(map(len, groups))
            # Earlier row groups keep their bytes until the file is full, for a reader with the old footer.
            groups, rows = [*groups, rows[:room].combine_chunks()], rows[room:]
            self._write(number, [pa.concat_tables(groups)] if len(groups[-1]) == room else groups)

    def _write(self, number: int, groups: list[pa.Table]) -> None:
        output, known = self._output, self._parts.get(number)
        version = storage.replace(
            output.part_uri(number),
            as_parquet(groups),
            known.version if known else None,
            staging=output.folder,
            seconds=output.write_seconds,
        )
        self._note(number, groups, version)

    def _note(self, number: int, groups: list[pa.Table], version: str) -> None:
        if number >= self._last:
            self._last, self._last_groups = number, groups
        self._parts[number] = _Part(version, Counts.of(pa.concat_tables(groups)))

    def _read(self, number: int) -> tuple[list[pa.Table], str]:
        with self._output.open_part(number) as (file, version):
            groups = [file.read_row_group(group) for group in range(file.num_row_groups)]
            return groups or [file.schema_arrow.empty_table()], version

    def _schema_of(self, number: int) -> pa.Schema:
        with self._output.open_part(number) as (file, _):
            return file.schema_arrow


def _patched(rows: pa.Table, patches: Sequence[_Patch]) -> pa.Table:
    columns = []
    for name in rows.column_names:
        chunks, picks, end = list(rows[name].chunks), np.arange(len(rows)), len(rows)
        for positions, values in patches:
            if name in values.column_names:
                chunks += values[name].chunks
                picks[positions] = np.arange(end, end + len(values))
                end += len(values)
        columns.append(pa.chunked_array(chunks).take(picks))
    return pa.table(columns, schema=rows.schema)
