"""Files at a local path or an `s3://` address, behind one set of functions."""

import importlib
import math
import os
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any

from forgery_ray.errors import ItemError, UsageError
from forgery_ray.storage import local
from forgery_ray.storage.base import DEADLINE, FETCH_ERROR_CODES, Conflict, Entry, Fetched, Span, StorageError

__all__ = ["DEADLINE", "FETCH_ERROR_CODES", "Conflict", "Entry", "Fetched", "Span", "StorageError"]

S3 = "s3://"
WRITE_SECONDS = 120.0


def is_s3(uri: str) -> bool:
    return uri.startswith(S3)


def absolute(location: str | os.PathLike[str]) -> str:
    location = os.fspath(location)
    return location if is_s3(location) else os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111


def join(folder: str, *names: str) -> str:
    return "/".join([folder.removesuffix("/"), *names])


def resolve(folder: str, uri: str) -> str:
    """`uri` as seen from `folder`. Only leading dots are resolved, since the rest may be a literal key."""
    if uri.startswith("/") or "://" in uri:
        return uri
    while uri.startswith(("./", "../")):
        step, uri = uri.split("/", 1)
        if step == "..":
            folder = posixpath.dirname(folder)
    return join(folder, uri)


def short_name(uri: str) -> str:
    """What to call a dataset in a table. A file named `manifest` is called after its folder."""
    folder, name = posixpath.split(uri.rstrip("/"))
    return posixpath.basename(folder) if name.lower().startswith("manifest.") else name


def is_within(uri: str, folder: str) -> bool:
    """Also true of the folder itself, and through local links."""
    inner, outer = (join(each if is_s3(each) else os.path.realpath(each), "") for each in (uri, folder))
    return inner.startswith(outer)


def is_file(uri: str) -> bool:
    try:
        return _store(uri).is_file(uri)
    except StorageError as error:
        if error.code == "not_found":
            return False
        raise


def entries(folder: str, without: str | None = None) -> Iterator[Entry]:
    """Every file under `folder`, but none under its subfolder `without`. A missing folder has none."""
    return _store(folder).entries(folder, without or None)


def walk(folder: str) -> Iterator[str]:
    return (entry.uri for entry in entries(folder))


def open_stream(uri: str, seconds: float = DEADLINE) -> AbstractContextManager[tuple[IO[bytes], str]]:
    """A file that can seek, and its version."""
    return _store(uri).open_stream(uri, seconds)


def fetch(
    uri: str,
    max_bytes: float = math.inf,
    unless: str | None = None,
    span: Span | None = None,
    seconds: float = DEADLINE,
) -> Fetched:
    """The file, or a span of it, unless it is larger than `max_bytes` or is still the version `unless`."""
    return _store(uri).fetch(uri, max_bytes, unless, span, seconds)


def read_bytes(uri: str, max_bytes: float = math.inf) -> bytes:
    content, _, size = fetch(uri, max_bytes)
    if content is None:
        raise too_large(size, max_bytes)
    return content


def too_large(size: int, max_bytes: float) -> ItemError:
    return ItemError("too_large", f"The file has {size:,} bytes; the limit is {max_bytes:,}.")


def write_bytes(uri: str, content: bytes, seconds: float = WRITE_SECONDS) -> None:
    """Readers see the whole file or none."""
    _store(uri).write(uri, content, seconds)


def replace(
    uri: str, content: bytes, version: str | None, staging: str | None = None, seconds: float = WRITE_SECONDS
) -> str:
    """Write over `version`, where None means no file, or raise `Conflict`. Returns the new version.

    A local file is first written in `staging`, or beside itself.
    """
    return _store(uri).replace(uri, content, version, staging, seconds)


def delete(uri: str) -> None:
    _store(uri).delete(uri)


def remove_partial_files(folder: str) -> None:
    """Those that a killed writer left in `folder`."""
    _store(folder).remove_partial_files(folder)


def check_can_be_folder(uri: str) -> None:
    """Refuse, without writing, a place under which no file could be put."""
    _store(uri).check_can_be_folder(uri)


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For the checks before a job starts, where a store that refuses means a wrong call."""
    try:
        yield
    except StorageError as error:
        raise UsageError(str(error)) from error


def _store(uri: str) -> Any:
    """S3's is imported on use, because boto3 is slow to load."""
    return importlib.import_module("forgery_ray.storage.s3") if is_s3(uri) else local
