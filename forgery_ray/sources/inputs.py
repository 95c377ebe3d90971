"""Telling what kind of input a location is."""

import logging
import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.sources.folders import folder_source, image_source
from forgery_ray.sources.inventories import inventory_source
from forgery_ray.sources.layouts import is_mask
from forgery_ray.sources.manifests import manifest_source
from forgery_ray.sources.shards import first_members, shard_source
from forgery_ray.sources.source import Item, Source, Synonyms
from forgery_ray.sources.tables import READERS

log = logging.getLogger(__name__)

OTHER_TABLES = (".json", ".txt", ".xls", ".xlsx", ".ods", ".gz", ".zip")


def check_apart(location: str, output: str) -> None:
    if storage.is_within(location, storage.join(output, "verdicts")):
        raise UsageError(f"{location} is part of the output; choose another output folder.")


def open_source(
    location: str, output: str, synonyms: Synonyms | None = None, is_sharded: bool | None = None
) -> Source:
    """Check the input and return its items. Nothing under `output` counts as input.

    `is_sharded` says whether a folder holds shards, where an earlier run has settled that.
    """
    with storage.as_usage_error():
        if not storage.is_file(location):
            return folder_source(location, output, synonyms or {}, is_sharded)
        source = _file_source(location, output, synonyms or {})
        if next(source.items(), None) is None:
            raise UsageError(f"{location} lists no images.")
        return source


def open_files(location: str, output: str, synonyms: Synonyms | None = None) -> Iterator[Item]:
    """The items of a dataset whose images can be read in any order."""
    if (source := open_source(location, output, synonyms)).is_sharded:
        raise UsageError(f"{location} holds shards, which only `screen` reads; unpack the images first.")
    with storage.as_usage_error():
        masks, root = 0, storage.join(location, "")
        for item in source.items():
            if item["uri"].startswith(root) and is_mask(PurePosixPath(item["uri"].removeprefix(root))):
                masks += 1
            else:
                yield item
    if masks:
        log.warning("%s files are named as masks, and are left out.", f"{masks:,}")


def _file_source(uri: str, output: str, synonyms: Synonyms) -> Source:
    suffix, alone = PurePosixPath(uri).suffix.lower(), [storage.Entry(uri, None)]
    if sample := first_members(alone):
        return shard_source(sample, lambda: alone, len(posixpath.dirname(uri)) + 1, synonyms)
    if suffix == ".json" and (source := inventory_source(uri, output)):
        return source
    if suffix in OTHER_TABLES:
        raise UsageError(f"A manifest must end in one of {', '.join(READERS)}, and {uri} does not.")
    return manifest_source(uri, READERS[suffix], synonyms) if suffix in READERS else image_source(uri)
