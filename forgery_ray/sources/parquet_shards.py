"""Hugging Face image Parquet: a column of `struct<bytes, path>`, with the labels beside it."""

import itertools
import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from forgery_ray import storage
from forgery_ray.errors import ItemError
from forgery_ray.labels import plain_name
from forgery_ray.sources.source import Member

IMAGES_AT_ONCE = 8
DAMAGE = (pa.ArrowException, OSError, ValueError, OverflowError)


def parquet_members(stream: IO[bytes], uri: str) -> Iterator[Member]:
    try:
        file = open_parquet(stream)
        schema = file.schema_arrow
    except DAMAGE as error:
        raise ItemError("corrupt", "The file is not readable Parquet.") from error
    pictures = [field.name for field in schema if _has_child(field.type, "bytes", "binary")]
    if not pictures:
        return
    column = min(pictures, key=lambda name: plain_name(name) != "image")
    own = [field.name for field in schema if field.name not in pictures and "binary" not in str(field.type)]
    paths = [f"{column}.path"] if _has_child(schema.field(column).type, "path", "string") else []
    class_names = _class_names(schema)
    try:
        batches = file.iter_batches(1024, columns=[*own, *paths])
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, (has_bytes, row) in enumerate(zip(_have_bytes(file, column), rows, strict=True)):
            path = (row.pop(column, None) or {}).get("path")
            cells = row | {name: names.get(row[name]) for name, names in class_names.items() if name in row}
            if path and not has_bytes:
                yield Member(storage.resolve(posixpath.dirname(uri), path), None, cells)
            else:
                place = {"container": "parquet", "offset": number, "column": column}
                yield Member(f"{number}/{path}" if path else str(number), place, cells)
    except DAMAGE as error:
        raise ItemError("corrupt", "The shard is damaged, so members may be missing.") from error


def open_parquet(stream: IO[bytes]) -> pq.ParquetFile:
    """Reads a page at a time, because one row group may hold gigabytes of images."""
    return pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)


def images_of(file: pq.ParquetFile, column: str, group: int) -> Iterator[bytes | None]:
    for batch in file.iter_batches(IMAGES_AT_ONCE, [group], [f"{column}.bytes"], use_threads=False):
        yield from ((image or {}).get("bytes") for image in batch.column(0).to_pylist())


def _has_child(kind: pa.DataType, name: str, family: str) -> bool:
    return pa.types.is_struct(kind) and any(
        child.name == name and str(child.type).removeprefix("large_").startswith(family) for child in kind
    )


def _have_bytes(file: pq.ParquetFile, column: str) -> Iterator[bool]:
    """From the footer where it can tell, so that the listing reads no image."""
    leaf = [each.path for each in file.schema].index(f"{column}.bytes")
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        counts = group.column(leaf).statistics
        if counts is not None and counts.has_null_count and not counts.null_count:
            yield from itertools.repeat(True, group.num_rows)
        else:
            yield from (content is not None for content in images_of(file, column, number))


def _class_names(schema: pa.Schema) -> dict[str, dict[Any, str]]:
    """A ClassLabel column holds numbers, whose names are in the file's metadata. -1 is no label."""
    with suppress(TypeError, KeyError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: dict(enumerate(feature["names"]))
            for name, feature in features.items()
            if "names" in feature and pa.types.is_integer(schema.field(name).type)
        }
    return {}
