"""A run's bookkeeping: which inputs need work, and what each answer does to the rows."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from forgery_ray.errors import JobFailed, UsageError
from forgery_ray.runs.database import spilling_database
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.rows import ANSWER, EARLIER, UNCHANGED, conformed, output_names
from forgery_ray.runs.summary import Inputs
from forgery_ray.screening.ledger import DATABASE, Ledger
from forgery_ray.screening.parts import Parts
from forgery_ray.sources.source import PLACE, Source
from forgery_ray.storage import FETCH_ERROR_CODES

LISTING_ROWS = 1024
# So many of these in a row are an outage or a broken machine, and not a property of the images.
SYSTEM_FAULTS, MOST_FAULTS_IN_A_ROW = ("storage_error", "detector_failed"), 200


def identity_of(source: Source, id_column: str | None) -> list[str]:
    names = dict(zip(source.schema.names, output_names(source.schema.names), strict=True))
    if id_column and (id_column not in names or pa.types.is_nested(source.schema.field(id_column).type)):
        raise UsageError(f"The input has no `{id_column}` column that can serve as an id.")
    return list(dict.fromkeys(["uri", names[id_column or "uri"]]))


class Books:
    def __init__(self, output: RunOutput, source: Source, identity: list[str], model_version: str) -> None:
        self.inputs = Inputs()
        self._source, self._identity, self._model_version = source, identity, model_version
        self._names = output_names(source.schema.names)
        own = pa.schema(
            each for each in zip(self._names, source.schema.types, strict=True) if each[0] != PLACE.name
        )
        self.parts = Parts(output, own)
        self._columns = pa.schema(field for field in self.parts.schema if field.name not in ANSWER.names)
        self._resources = ExitStack()
        self._ledger: Ledger | None = None
        self._faults_in_a_row = 0
        self._mended: dict[int, list[int]] = {}
        self.parts.load(self._remember)

    def work(self) -> Generator[pa.Table, None, None]:
        """New items as they are listed, and then those whose rows may be out of date."""
        items_schema = self._columns.append(PLACE)
        with self._resources:
            for listed in self._source.tables(LISTING_ROWS):
                self.inputs.listed += len(listed)
                items = conformed(listed.rename_columns(self._names), items_schema)
                yield conformed(
                    self._ledger.admit(items) if self._ledger else items, items_schema.append(EARLIER)
                )
            if self._ledger:
                yield from self._ledger.pairs()
                self._mended = self._ledger.mended_shards()
                self.inputs.gone = self._ledger.gone - sum(map(len, self._mended.values()))

    def record(self, work: pa.Table, answers: pa.Table) -> None:
        """`answers` has one row for each row of `work`."""
        new_rows, patches = [], defaultdict[tuple[int, bool], dict[int, int]](dict)
        found = answers.select(["status", "error_code", "file_version"]).to_pylist()
        versions = [answer["file_version"] for answer in found]
        places, rows_before = work[PLACE.name].to_pylist(), work[EARLIER.name].to_pylist()
        for index, (answer, place, earlier) in enumerate(zip(found, places, rows_before, strict=True)):
            outcome = _outcome(answer, place and place["version"], earlier)
            self._count(outcome, answer["error_code"], earlier)
            if place and place["error_code"] in ("access_denied", "storage_error"):
                self.inputs.unread_shards += 1
            if outcome == "new":
                new_rows.append(index)
                continue
            if outcome in ("deleted", "unchecked"):
                versions[index] = earlier["file_version"]
            if (
                outcome == "replaced"
                or not earlier["same_columns"]
                or versions[index] != earlier["file_version"]
            ):
                patches[earlier["part"], outcome == "replaced"][index] = earlier["position"]

        columns = {name: table[name] for table in (work, answers) for name in table.column_names}
        rows = conformed(
            pa.table(columns | {"file_version": pa.array(versions, pa.string())}), self.parts.schema
        )
        if new_rows:
            self.parts.append(rows.take(new_rows))
        for (part, is_whole), positions in patches.items():
            values = rows if is_whole else rows.select([*self._columns.names, "file_version"])
            self.parts.patch(part, list(positions.values()), values.take(list(positions)))
        if self._faults_in_a_row >= MOST_FAULTS_IN_A_ROW:
            last = answers["error"].drop_null()[-1]
            raise JobFailed(f"{self._faults_in_a_row} images in a row failed. The last: {last}")

    def finish(self) -> None:
        self.parts.finish(without=self._mended)
        self.inputs.unchanged += self._ledger.unchanged if self._ledger else 0

    def _count(self, outcome: str, error_code: str | None, earlier: dict[str, Any] | None) -> None:
        setattr(self.inputs, outcome, getattr(self.inputs, outcome) + 1)
        if error_code in FETCH_ERROR_CODES:
            self.inputs.fetch_errors[error_code] += 1
            self.inputs.new_unfetched += outcome == "new"
        if error_code not in SYSTEM_FAULTS:
            self._faults_in_a_row = 0
        elif not (earlier and earlier["error_code"] == error_code):  # Old faults must not stop every rerun.
            self._faults_in_a_row += 1

    def _remember(self, part: int, rows: pa.Table) -> None:
        if self._ledger is None:
            database = self._resources.enter_context(spilling_database(**DATABASE))
            self._ledger = Ledger(self._columns, self._identity, self._model_version, database)
        self._ledger.remember(part, rows)


def _outcome(answer: dict[str, Any], listed_version: str | None, earlier: dict[str, Any] | None) -> str:
    """One of the fields of `Inputs`."""
    if earlier is None:
        return "new"
    if answer["status"] == UNCHANGED:
        return "unchanged" if earlier["same_columns"] else "updated"
    if answer["error_code"] not in FETCH_ERROR_CODES or earlier["error_code"] in FETCH_ERROR_CODES:
        return "replaced"
    if answer["error_code"] == "not_found":
        return "deleted"
    # A store's fault costs a verdict only where the file is known to be another one now.
    return "unchecked" if listed_version in (None, earlier["file_version"]) else "replaced"
