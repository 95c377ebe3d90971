"""One stream of items, whatever the input is."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from forgery_ray.errors import UsageError
from forgery_ray.iteration import batched
from forgery_ray.labels import SPLIT_NAMES, label_named, plain_name

Item = dict[str, Any]
Synonyms = Mapping[str, str]  # The input's own names for labels.

ITEM_SCHEMA = pa.schema([(name, pa.string()) for name in ("uri", "label", "shard")])
# What a listing knows of an item's bytes. An input's own columns are in lower case, so none has this name.
PLACE = pa.field(
    "Place",
    pa.struct(
        [
            ("version", pa.string()),
            ("file", pa.binary()),  # Where it is not `uri`: a shard, or a name that is not UTF-8.
            ("container", pa.string()),  # tar, gzip or parquet
            ("offset", pa.int64()),  # In bytes, or in rows
            ("length", pa.int64()),
            ("column", pa.string()),
            ("error_code", pa.string()),  # For what the listing itself found to be unreadable
            ("error", pa.string()),
        ]
    ),
)


@dataclass(frozen=True)
class Source:
    schema: pa.Schema  # ITEM_SCHEMA, then the input's own columns, and PLACE where the items have one.
    items: Callable[[], Iterator[Item]]
    is_sharded: bool = False

    def tables(self, rows: int) -> Iterator[pa.Table]:
        try:
            for chunk in batched(self.items(), rows):
                yield pa.Table.from_pylist(chunk, self.schema)
        except (ValueError, OverflowError) as error:
            raise UsageError(
                f"The input holds a value that cannot be carried to the output: {error}."
            ) from error


class Member(NamedTuple):
    """An image of a shard. One without a place is a file of its own, and `name` is its address."""

    name: str
    place: dict[str, Any] | None
    cells: dict[str, Any]


def file_item(uri: str, version: str | None, **place: Any) -> Item:
    text = as_text(uri)
    return {
        "uri": text,
        PLACE.name: {"version": version, "file": None if text == uri else os.fsencode(uri)} | place,
    }


def member_version(shard_version: str, offset: int) -> str:
    return f"{shard_version}@{offset}"


def class_of(path: str, synonyms: Synonyms) -> Item:
    """The innermost class folder is the label, and the path to it is the shard."""
    folders = path.split("/")[:-1]
    for depth in reversed(range(len(folders))):
        if label := label_named(folders[depth], synonyms):
            return {"label": label, "shard": "/".join(folders[:depth]) or "."}
    return {}


def group_of(item: Item) -> str | None:
    value = item.get("group")
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return None if is_missing else str(value).strip() or None


def split_of(item: Item) -> str | None:
    """From a `split` column, or from the folder that holds the class folders."""
    return SPLIT_NAMES.get(plain_name(str(item.get("split") or item.get("shard")).rpartition("/")[2]))


def as_text(name: str) -> str:
    """Parquet holds only UTF-8, so the bytes of a name that is not are spelt out."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
