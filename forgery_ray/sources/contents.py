"""An item's bytes, from its own file or from inside a shard."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from forgery_ray import storage
from forgery_ray.errors import ItemError
from forgery_ray.sources import parquet_shards, tar_shards
from forgery_ray.sources.shards import SHARDS_AT_ONCE
from forgery_ray.sources.source import member_version

Place = dict[str, Any]


def is_streamed(place: Place) -> bool:
    """Such a member is reached by reading through those before it."""
    return place.get("container") in ("gzip", "parquet")


def fetch(uri: str, place: Place, max_bytes: int, unless: str | None, seconds: float) -> storage.Fetched:
    """For any item that is not streamed. Runs on many threads."""
    file = os.fsdecode(place.get("file") or uri)
    if not place.get("container"):
        return storage.fetch(file, max_bytes, unless, seconds=seconds)
    span = storage.Span(place["offset"], place["length"])
    fetched = storage.fetch(file, max_bytes, span=span, seconds=seconds)
    _check_version(file, fetched.version, place)
    return _whole(fetched._replace(version=place["version"]))


class StreamedShards:
    """Reads streamed members. It keeps its position in each shard, so members in order cost one pass."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._cursors: dict[tuple[bytes, str], _Cursor] = {}  # The least recently used first.

    def fetch(self, place: Place, max_bytes: int) -> storage.Fetched:
        if (place["length"] or 0) > max_bytes:
            return storage.Fetched(None, place["version"], place["length"])
        shard = place["file"], place["version"].rpartition("@")[0]
        with ExitStack() as on_failure:
            cursor = self._cursors.pop(shard, None) or _Cursor(place, self._seconds)
            on_failure.callback(cursor.close)
            try:
                content = cursor.row(place) if place["container"] == "parquet" else cursor.span(place)
            except (*tar_shards.DAMAGE, *parquet_shards.DAMAGE) as error:
                raise ItemError("corrupt", "The shard is damaged where this member is.") from error
            on_failure.pop_all()
        self._cursors[shard] = cursor
        if len(self._cursors) > SHARDS_AT_ONCE:
            self._cursors.pop(next(iter(self._cursors))).close()
        size = place["length"] or len(content)
        return _whole(storage.Fetched(content if size <= max_bytes else None, place["version"], size))


class _Cursor(ExitStack):
    def __init__(self, place: Place, seconds: float) -> None:
        super().__init__()
        file = os.fsdecode(place["file"])
        stream, version = self.enter_context(storage.open_stream(file, seconds))
        _check_version(file, version, place)
        self._stream = tar_shards.unpacked(stream, place["container"])
        self._images: Iterator[bytes | None] = iter(())
        self._rows = range(0)  # Those that `_images` has still to give.

    def span(self, place: Place) -> bytes:
        self._stream.seek(place["offset"])
        return self._stream.read(place["length"])

    def row(self, place: Place) -> bytes:
        row = place["offset"]
        if row not in self._rows:
            file = parquet_shards.open_parquet(self._stream)
            sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            group, self._rows = next((n, range(*ends)) for n, ends in enumerate(edges) if row < ends[1])
            self._images = parquet_shards.images_of(file, place["column"], group)
        content = next(itertools.islice(self._images, row - self._rows.start, None), None)
        self._rows = range(row + 1, self._rows.stop)
        return content or b""


def _check_version(file: str, version: str, place: Place) -> None:
    if member_version(version, place["offset"]) != place["version"]:
        raise storage.Conflict.over(file)


def _whole(fetched: storage.Fetched) -> storage.Fetched:
    if fetched.content is not None and len(fetched.content) < fetched.size:
        raise ItemError("corrupt", "The shard ends inside this member.")
    return fetched
