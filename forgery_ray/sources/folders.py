"""Folders and S3 prefixes. A folder that is named after a label labels the files under it."""

import functools
from collections.abc import Iterator
from pathlib import Path

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import LABELS, plain_name
from forgery_ray.sources.source import ITEM_SCHEMA, Item, Source


def image_source(uri: str) -> Source:
    return Source(ITEM_SCHEMA, lambda: iter([{"uri": _as_text(uri)}]))


def folder_source(folder: str, output: str) -> Source:
    if not storage.is_s3(folder) and not Path(folder).exists():
        raise UsageError(f"{folder} does not exist.")
    if storage.join(folder) == storage.join(output):
        raise UsageError(f"The output must be another folder than the input, {folder}.")
    source = Source(ITEM_SCHEMA, functools.partial(_items, folder, output))
    if next(source.items(), None) is None:
        raise UsageError(f"There are no files under {folder}.")
    return source


def _items(folder: str, output: str) -> Iterator[Item]:
    root, own_files = storage.join(folder, ""), storage.join(output, "")
    output_is_inside = own_files.startswith(root)
    for uri in storage.walk(folder):
        if output_is_inside and uri.startswith(own_files):
            continue
        text = _as_text(uri)
        yield {"uri": text, **_class_of(text[len(_as_text(root)) :].split("/")[:-1])}


def _class_of(folders: list[str]) -> Item:
    """The innermost class folder is the label, and the path to it is the shard."""
    for depth in reversed(range(len(folders))):
        if (label := plain_name(folders[depth])) in LABELS:
            return {"label": label, "shard": "/".join(folders[:depth]) or "."}
    return {}


def _as_text(uri: str) -> str:
    """Parquet holds only UTF-8, so a name that is not gets an error row in place of stopping the job."""
    return uri.encode(errors="surrogateescape").decode(errors="backslashreplace")
