"""The OUTPUT folder of a run: what is where, and how other commands read it."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.runs.summary import RunSummary

RESULT_FILES = ("metrics.json", "metrics.parquet", "report.html")
PART_NAME = re.compile(r"part-(\d{6})\.parquet")


class RunOutput:
    def __init__(self, folder: str, write_seconds: float = storage.WRITE_SECONDS) -> None:
        self.folder, self.write_seconds = folder, write_seconds
        self.summary_uri = storage.join(folder, "run.json")
        self.metrics_uri, self._metrics_table_uri, self.report_uri = self._result_uris()
        self._verdicts = storage.join(folder, "verdicts")

    def check_is_ours(self) -> None:
        """Refuse a folder where writing would replace or mix with anything but an earlier run."""
        storage.check_can_be_folder(self._verdicts)
        files = [uri for uri in self._result_uris() if storage.is_file(uri)] + list(
            storage.walk(self._verdicts)
        )
        # Read last: a job that has just started writes it first.
        if self.read_summary()[0] is not None:
            files = [
                uri for uri in files if uri not in self._result_uris() and self._part_number(uri) is None
            ]
        if files:
            raise _foreign(files[0])

    def read_summary(self) -> tuple[RunSummary | None, str | None]:
        """The summary and its file's version, or None for both."""
        if not storage.is_file(self.summary_uri):
            return None, None
        content, version, _ = storage.fetch(self.summary_uri)
        try:
            values = json.loads(content or b"")
            if values["product"] == "forgery-ray" and values["format_version"] != 1:
                raise UsageError(f"{self.summary_uri} needs a newer forgery-ray.")
            return RunSummary.model_validate(values), version
        except (ValueError, KeyError, TypeError) as error:
            raise _foreign(self.summary_uri) from error

    def read_existing_summary(self) -> RunSummary:
        if (summary := self.read_summary()[0]) is None:
            raise UsageError(f"{self.folder} does not hold a forgery-ray run.")
        return summary

    def read_finished_summary(self) -> RunSummary:
        if not (summary := self.read_existing_summary()).complete:
            raise UsageError(f"The run in {self.folder} is not complete.")
        return summary

    def altered(self, alteration: str) -> str:
        """The folder of the run whose images are altered in this way."""
        return storage.join(self.folder, "robustness", alteration.replace(":", "-"))

    def part_uri(self, number: int) -> str:
        return storage.join(self._verdicts, f"part-{number:06}.parquet")

    def part_numbers(self) -> list[int]:
        found = map(self._part_number, storage.walk(self._verdicts))
        return sorted(number for number in found if number is not None)

    @contextmanager
    def open_part(self, number: int) -> Iterator[tuple[pq.ParquetFile, str]]:
        uri = self.part_uri(number)
        try:
            with storage.open_stream(uri) as (stream, version):
                yield pq.ParquetFile(stream), version
        except (pa.ArrowInvalid, OSError) as error:
            raise UsageError(f"{uri} is damaged; delete it, and its images are screened again.") from error

    def labelled_rows(self, columns: Sequence[str], model_version: str) -> pa.Table:
        """With those of `columns` that the run has. Other models' rows, with other scales, are left out."""
        wanted = pc.field("label").is_valid() & (pc.field("model_version") == model_version)
        parts = []
        for number in self.part_numbers():
            with self.open_part(number) as (file, _):
                present = [name for name in columns if name in file.schema_arrow.names]
                rows = file.read(list(dict.fromkeys([*present, "label", "model_version"])))
            parts.append(rows.filter(wanted).select(present))
        if not parts:
            raise UsageError(f"{self.folder} has no verdicts.")
        return pa.concat_tables(parts)

    def write_metrics(self, document: dict, table: pa.Table) -> None:
        as_json = f"{json.dumps(document, indent=2)}\n".encode()
        storage.write_bytes(self.metrics_uri, as_json, self.write_seconds)
        storage.write_bytes(self._metrics_table_uri, as_parquet([table]), self.write_seconds)

    def delete_results(self) -> None:
        for uri in filter(storage.is_file, self._result_uris()):
            storage.delete(uri)

    def delete_rows(self) -> None:
        for number in self.part_numbers():
            storage.delete(self.part_uri(number))

    def _result_uris(self) -> list[str]:
        return [storage.join(self.folder, name) for name in RESULT_FILES]

    def _part_number(self, uri: str) -> int | None:
        name = PART_NAME.fullmatch(uri, len(self._verdicts) + 1)
        return int(name[1]) if name else None


def as_parquet(row_groups: Sequence[pa.Table]) -> bytes:
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, row_groups[0].schema, compression="zstd") as writer:
        for rows in row_groups:
            writer.write_table(rows.combine_chunks())
    return buffer.getvalue()


def _foreign(uri: str) -> UsageError:
    return UsageError(f"{uri} is not part of a forgery-ray run; choose another output folder.")
