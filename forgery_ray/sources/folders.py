"""Folders and S3 prefixes. A folder that is named after a label labels the files under it."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.sources.shards import shard_source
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
IMAGE_NAME = re.compile(r"\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|mpo)$", re.IGNORECASE)


def image_source(uri: str) -> Source:
    return Source(FILES_SCHEMA, lambda: iter([file_item(uri, None)]))


def folder_source(folder: str, output: str, synonyms: Synonyms) -> Source:
    if not storage.is_s3(folder) and not Path(folder).exists():
        raise UsageError(f"{folder} does not exist.")
    if storage.is_within(folder, output) and storage.is_within(output, folder):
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
    # Among uploads, an archive is one more upload: it must not bring labels and columns of its own.
    has_images = any(IMAGE_NAME.search(entry.uri) for entry in first)
    shards = None if has_images else shard_source(first, files, root, synonyms)
    return shards or Source(FILES_SCHEMA, items)
