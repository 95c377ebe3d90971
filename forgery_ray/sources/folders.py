"""Folders and S3 prefixes. A folder that is named after a label labels the files under it."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.sources.shards import first_members, is_named_like_shard, shard_source
from forgery_ray.sources.source import (
    ITEM_SCHEMA,
    PLACE,
    Item,
    Source,
    Synonyms,
    as_text,
    class_of,
    file_item,
)

FILES_SCHEMA = ITEM_SCHEMA.append(PLACE)
FIRST_FILES = 100
NOTES = re.compile(r"(/\.[^/]*|/README|/LICENSE|\.(md|txt|json|ya?ml|idx))$", re.IGNORECASE)


def image_source(uri: str) -> Source:
    return Source(FILES_SCHEMA, lambda: iter([file_item(uri, None)]))


def folder_source(folder: str, output: str, synonyms: Synonyms, is_sharded: bool | None) -> Source:
    if not storage.is_s3(folder) and not Path(folder).exists():
        raise UsageError(f"{folder} does not exist.")
    if output and storage.is_within(folder, output) and storage.is_within(output, folder):
        raise UsageError(f"The output must be another folder than the input, {folder}.")
    root = len(as_text(storage.join(folder, "")))

    def files() -> Iterator[storage.Entry]:
        return storage.entries(folder, without=output)

    def items() -> Iterator[Item]:
        for entry in files():
            item = file_item(*entry)
            yield item | class_of(item["uri"][root:], synonyms)

    if not (first := list(itertools.islice(files(), FIRST_FILES))):
        raise UsageError(f"There are no files under {folder}.")
    if is_sharded is None:
        # Among uploads, an archive is one more upload: it must not bring labels and columns of its own.
        others = [entry for entry in first if not NOTES.search(entry.uri)]
        mostly_shards = 2 * sum(is_named_like_shard(entry.uri) for entry in others) > len(others)
        is_sharded = mostly_shards and bool(first_members(first))
    return (
        shard_source(first_members(first), files, root, synonyms)
        if is_sharded
        else Source(FILES_SCHEMA, items)
    )
