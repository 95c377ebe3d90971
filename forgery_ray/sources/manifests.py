"""Manifests: tables that list images, with their labels and any other columns."""

import csv
import io
import itertools
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import LABELS, label_named
from forgery_ray.sources.source import ITEM_SCHEMA, Item, Source, Synonyms
from forgery_ray.sources.tables import Table

# These are checked before the job starts. Checking ten million would keep the cluster waiting.
FIRST_ROWS = 200_000


def manifest_source(uri: str, read_table: Callable[[str], Table], synonyms: Synonyms) -> Source:
    schema, records = read_table(uri)
    if "uri" not in schema.names:
        raise UsageError(f"{uri} has no `uri` column.")
    folder, name = posixpath.split(uri)

    def items() -> Iterator[Item]:
        for row, record in records():
            if not all(map(_is_blank, record.values())):
                try:
                    yield _item(record, folder, name, synonyms)
                except ValueError as fault:
                    raise UsageError(f"{uri}, row {row}: {fault}.") from None

    own_columns = [field for field in schema if field.name not in ITEM_SCHEMA.names]
    source = Source(pa.schema([*ITEM_SCHEMA, *own_columns]), items)
    for _ in itertools.islice(source.tables(FIRST_ROWS // 100), 100):
        pass
    return source


def write_manifest(uri: str, items: Sequence[Item], overwrite: bool = True) -> None:
    """A CSV file. An address under its folder is relative to it, so that the two can move together."""
    folder = storage.join(posixpath.dirname(uri), "")

    def relative(address: str) -> str:
        short = address.removeprefix(folder)
        return f"./{short}" if short.startswith((*"=+-@\t\r", "./", "../")) else short  # Never a formula.

    names = ["uri", "label", "group", "mask"] + ["split"] * any(item.get("split") for item in items)
    text = io.StringIO()
    table = csv.DictWriter(text, names, extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    for item in items:
        table.writerow(item | {name: relative(item[name]) for name in ("uri", "mask") if item.get(name)})
    content = text.getvalue().encode(errors="backslashreplace")
    if not overwrite and storage.is_file(uri) and storage.read_bytes(uri) != content:
        raise UsageError(f"{uri} exists, and would be written over; pass --overwrite to replace it.")
    storage.write_bytes(uri, content)


def _item(record: dict[str, Any], folder: str, name: str, synonyms: Synonyms) -> Item:
    uri, label, shard, mask = map(record.get, ("uri", "label", "shard", "mask"))
    if not isinstance(uri, str) or _is_blank(uri):
        raise ValueError("`uri` must be a path or an s3:// address")
    item = record | {
        "uri": storage.resolve(folder, uri),
        "label": None if label is None else label_named(str(label), synonyms),
        "shard": name if _is_blank(shard) else str(shard),
    }
    if item["label"] is None and not _is_blank(label):
        raise ValueError(f"the label {label!r} is not one of {', '.join(LABELS)}")
    if isinstance(mask, str):
        item["mask"] = None if _is_blank(mask) else storage.resolve(folder, mask)
    return item


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
