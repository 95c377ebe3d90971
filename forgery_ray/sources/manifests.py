"""Manifests: tables that list images, with their labels and any other columns."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import LABELS, plain_name
from forgery_ray.sources.source import ITEM_SCHEMA, Item, Source
from forgery_ray.sources.tables import Table


def manifest_source(uri: str, read_table: Callable[[str], Table]) -> Source:
    schema, records = read_table(uri)
    if "uri" not in schema.names:
        raise UsageError(f"{uri} has no `uri` column.")

    def items() -> Iterator[Item]:
        for row, record in records():
            if not all(map(_is_blank, record.values())):
                yield _item(uri, row, record)

    own_columns = [field for field in schema if field.name not in ITEM_SCHEMA.names]
    source = Source(pa.schema([*ITEM_SCHEMA, *own_columns]), items)
    try:
        for _ in source.tables(10_000):  # A fault in the last row must stop the job before it starts.
            pass
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{uri} holds a value that cannot be carried to the output: {error}.") from error
    return source


def _item(manifest: str, row: int, record: dict[str, Any]) -> Item:
    folder, name = posixpath.split(manifest)
    uri, label, shard, mask = (record.get(column) for column in ("uri", "label", "shard", "mask"))
    if not isinstance(uri, str) or _is_blank(uri):
        raise UsageError(f"{manifest}, row {row}: `uri` must be a path or an s3:// address.")
    item = record | {
        "uri": storage.resolve(folder, uri),
        "label": None if _is_blank(label) else plain_name(str(label)),
        "shard": name if _is_blank(shard) else str(shard),
    }
    if item["label"] not in (*LABELS, None):
        raise UsageError(f"{manifest}, row {row}: the label {label!r} is not one of {', '.join(LABELS)}.")
    if isinstance(mask, str):
        item["mask"] = None if _is_blank(mask) else storage.resolve(folder, mask)
    return item


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
