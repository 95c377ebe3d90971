"""S3 Inventory reports: a bucket's keys, without listing it."""

import csv
import gzip
import io
import posixpath
import zlib
from collections.abc import Iterator
from typing import IO, Any, Literal
from urllib.parse import unquote_plus

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel, to_snake

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.sources.folders import FILES_SCHEMA
from forgery_ray.sources.source import Item, Source, file_item

COLUMNS = ("bucket", "key", "e_tag", "size", "is_latest", "is_delete_marker")
DAMAGE = (OSError, EOFError, ValueError, KeyError, zlib.error, csv.Error, pa.ArrowException)


class DataFile(BaseModel):
    key: str


class Report(BaseModel):
    """The report's `manifest.json`."""

    model_config = ConfigDict(alias_generator=to_camel)

    destination_bucket: str
    file_format: Literal["CSV", "ORC", "Parquet"]
    file_schema: str
    files: list[DataFile]


def inventory_source(uri: str, output: str) -> Source | None:
    try:
        report = Report.model_validate_json(storage.read_bytes(uri))
    except ValidationError:
        return None
    own_files = storage.join(output, "")

    def items() -> Iterator[Item]:
        for file in report.files:
            address = _address(uri, report, file.key)
            try:
                with storage.open_stream(address) as (stream, _):
                    found = map(_item, _records(stream, report))
                    yield from (item for item in found if item and not item["uri"].startswith(own_files))
            except DAMAGE as error:
                raise UsageError(f"{address} is not the inventory file that {uri} describes.") from error

    return Source(FILES_SCHEMA, items)


def _address(manifest: str, report: Report, key: str) -> str:
    if storage.is_s3(manifest):
        return f"s3://{report.destination_bucket.rpartition(':')[2]}/{key}"
    return storage.resolve(posixpath.dirname(manifest), f"../data/{posixpath.basename(key)}")


def _records(stream: IO[bytes], report: Report) -> Iterator[dict[str, Any]]:
    if report.file_format == "CSV":
        names = [to_snake(name.strip()) for name in report.file_schema.split(",")]
        lines = io.TextIOWrapper(gzip.GzipFile(fileobj=stream), "utf-8", newline="")
        for cells in filter(None, csv.reader(lines)):
            record = dict(zip(names, cells, strict=True))
            yield record | {"key": unquote_plus(record["key"])}  # Only this format encodes its keys.
        return
    if report.file_format == "ORC":
        from pyarrow import orc

        file = orc.ORCFile(stream)
        batches = map(file.read_stripe, range(file.nstripes))
    else:
        batches = pq.ParquetFile(stream).iter_batches()
    for batch in batches:
        wanted = pa.table(batch).select([name for name in COLUMNS if name in batch.schema.names])
        for piece in wanted.to_batches(10_000):
            yield from piece.to_pylist()


def _item(record: dict[str, Any]) -> Item | None:
    is_old = record.get("is_latest") in (False, "false") or record.get("is_delete_marker") in (True, "true")
    is_folder_marker = record["key"].endswith("/") and not int(record.get("size") or 0)
    uri = f"s3://{record['bucket']}/{record['key']}"
    return None if is_old or is_folder_marker else file_item(uri, record.get("e_tag") or None)
