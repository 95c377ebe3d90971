"""Files that each hold many images, with their labels."""

import functools
import itertools
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.errors import ItemError
from forgery_ray.iteration import Step, explored
from forgery_ray.labels import label_named, plain_name
from forgery_ray.sources.parquet_shards import parquet_members
from forgery_ray.sources.source import (
    ITEM_SCHEMA,
    PLACE,
    Item,
    Member,
    Source,
    Synonyms,
    as_text,
    class_of,
    file_item,
    member_version,
)
from forgery_ray.sources.tar_shards import tar_members

log = logging.getLogger(__name__)

READERS = {".tar": tar_members, ".tar.gz": tar_members, ".tgz": tar_members, ".parquet": parquet_members}
SHARDS_AT_ONCE = 8
STEP_MEMBERS = 1024
FIRST_MEMBERS = 100
MOST_COLUMNS = 50
CLASS = "class"  # The label as the shard gives it.


def is_named_like_shard(uri: str) -> bool:
    return uri.lower().endswith(tuple(READERS))


def first_members(files: Iterable[storage.Entry]) -> list[Member]:
    """Of the first of `files` that is a shard."""
    found: list[Member] = []
    for entry in files:
        with suppress(ItemError):  # The listing gives the fault its row.
            for member, _ in itertools.islice(_members(entry.uri), FIRST_MEMBERS):
                found.append(member)
        if found:
            break
    return found


def shard_source(
    sample: Sequence[Member], files: Callable[[], Iterable[storage.Entry]], root: int, synonyms: Synonyms
) -> Source:
    """The columns are those of `sample`. A shard's name is its address from `root` on."""
    names = dict.fromkeys([CLASS, *(name for member in sample for name in _cells(member))])
    own = [name for name in names if name and name not in ITEM_SCHEMA.names][:MOST_COLUMNS]

    def items() -> Iterator[Item]:
        steps = (functools.partial(_step, _items(entry, root, synonyms)) for entry in files())
        has_warned = False
        for item in explored(steps, SHARDS_AT_ONCE):
            if item.get(CLASS) and not item["label"] and not has_warned:
                has_warned = True
                log.warning(
                    "%s has the label %r, which is left out of the metrics; give its meaning with --labels.",
                    item["shard"],
                    item[CLASS],
                )
            yield item

    return Source(pa.schema([*ITEM_SCHEMA, *((name, pa.string()) for name in own), PLACE]), items, True)


def _members(uri: str) -> Iterator[tuple[Member, str]]:
    """None for a file that is not a shard, whatever its name."""
    for suffix, read in READERS.items():
        if uri.lower().endswith(suffix):
            with storage.open_stream(uri) as (stream, version):
                yield from ((member, version) for member in read(stream, uri))


def _step(items: Iterator[Item], has_spare_threads: bool) -> tuple[list[Item], list[Step]]:
    found = list(itertools.islice(items, STEP_MEMBERS))
    return found, [functools.partial(_step, items)] if len(found) == STEP_MEMBERS else []


def _items(entry: storage.Entry, root: int, synonyms: Synonyms) -> Iterator[Item]:
    shard, is_shard = as_text(entry.uri)[root:], False
    try:
        for member, version in _members(entry.uri):
            is_shard, cells = True, _cells(member)
            if member.place is None:
                item = file_item(member.name, None)
            else:
                own_version = member_version(version, member.place["offset"])
                item = file_item(
                    f"{entry.uri}/{member.name}", own_version, file=os.fsencode(entry.uri), **member.place
                )
            by_folder = class_of(f"{shard}/{member.name}", synonyms).get("label")
            label = label_named(given, synonyms) if (given := cells.get(CLASS)) else by_folder
            yield cells | item | {"label": label, "shard": shard}
    except ItemError as fault:  # This row stands for the members that were not reached.
        yield file_item(*entry, error_code=fault.code, error=as_text(str(fault))) | {"shard": shard}
    else:
        if not is_shard:
            yield file_item(*entry) | class_of(shard, synonyms)


def _cells(member: Member) -> dict[str, str | None]:
    """As text, because shards need not agree on types."""
    cells = {_text(plain_name(name)) or "": _text(value) for name, value in member.cells.items()}
    labels = [cells.pop(name) for name in ("label", "labels", "cls", CLASS) if name in cells]
    return cells | ({CLASS: next(filter(None, labels), None)} if labels else {})


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = json.dumps(value, default=str) if isinstance(value, dict | list | bool) else str(value)
    return text.encode(errors="backslashreplace").decode()
