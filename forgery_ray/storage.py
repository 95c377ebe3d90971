"""Files at a local path or an `s3://` address, behind one set of functions.

Addresses are split by hand, never as URLs: a key may hold `#`, `?`, `%` or `//`.
"""

import functools
import io
import os
import posixpath
import stat
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from forgery_ray.errors import ItemError, UsageError

S3 = "s3://"
MAX_CONNECTIONS = 64
FETCH_ERROR_CODES = ("not_found", "access_denied", "storage_error")

_client_lock = threading.Lock()


class StorageError(ItemError):
    """The store did not do what was asked."""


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


def is_file(uri: str) -> bool:
    try:
        with _translated(uri):
            if not is_s3(uri):
                return stat.S_ISREG(Path(uri).stat().st_mode)
            bucket, key = _bucket_and_key(uri)
            return bool(key) and not key.endswith("/") and bool(_s3().head_object(Bucket=bucket, Key=key))
    except StorageError as error:
        if error.code == "not_found":
            return False
        raise


def walk(folder: str) -> Iterator[str]:
    """Every file under `folder`, in a repeatable order. A missing folder has none."""
    with _translated(folder):
        if is_s3(folder):
            bucket, prefix = _bucket_and_key(join(folder, ""))
            for page in _s3().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
                keys = (entry["Key"] for entry in page.get("Contents", []))
                yield from (f"{S3}{bucket}/{key}" for key in keys if not key.endswith("/"))
        elif Path(folder).is_dir():
            yield from _walk_local(folder, frozenset())


@contextmanager
def open_stream(uri: str) -> Iterator[IO[bytes]]:
    with _translated(uri), closing(_open(uri)[0]) as stream:
        yield stream


def read_bytes(uri: str, max_bytes: int | None = None) -> bytes:
    with _translated(uri):
        stream, size = _open(uri)
        with closing(stream):
            if max_bytes is not None and size > max_bytes:
                raise ItemError("too_large", f"The file has {size:,} bytes; the limit is {max_bytes:,}.")
            return stream.read()


def write_bytes(uri: str, content: bytes, staging: str | None = None) -> None:
    """Readers see the whole file or none. A local file is first written in `staging`, or beside itself."""
    with _translated(uri):
        if is_s3(uri):
            _s3().upload_fileobj(io.BytesIO(content), *_bucket_and_key(uri))
            return
        path = Path(uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(staging or path.parent, f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def delete(uri: str) -> None:
    with _translated(uri):
        if is_s3(uri):
            bucket, key = _bucket_and_key(uri)
            _s3().delete_object(Bucket=bucket, Key=key)
        else:
            Path(uri).unlink(missing_ok=True)


def check_can_be_folder(uri: str) -> None:
    """Refuse, without writing, a place under which no file could be put."""
    if is_s3(uri):
        next(walk(uri), None)  # Fails when the bucket is missing.
        return
    with _translated(uri):
        nearest = next(path for path in (Path(uri), *Path(uri).parents) if path.exists())
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is a file, so {uri} cannot be used as a folder.")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"{nearest} is not writable.")


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For the checks before a job starts, where a store that refuses means a wrong call."""
    try:
        yield
    except StorageError as error:
        raise UsageError(str(error)) from error


def _open(uri: str) -> tuple[IO[bytes], int]:
    if is_s3(uri):
        bucket, key = _bucket_and_key(uri)
        response = _s3().get_object(Bucket=bucket, Key=key)
        return response["Body"], response["ContentLength"]
    if not uri.startswith("/") or "\0" in uri:
        raise StorageError("not_found", f"{uri!r} is neither a local path nor an s3:// address.")
    status = Path(uri).stat()
    if stat.S_ISDIR(status.st_mode):
        os.scandir(uri).close()  # Raises the cause, for a folder that could not be listed.
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise StorageError("not_found", f"{uri} is not a file.")
    return Path(uri).open("rb"), status.st_size


def _walk_local(folder: str, ancestors: frozenset[Path]) -> Iterator[str]:
    real = Path(folder).resolve()
    if real in ancestors:  # A link back up the tree.
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        if not ancestors:
            raise
        yield folder  # Reading it fails too, which gives it an error row.
        return
    for entry in entries:
        if os.path.isdir(entry.path):  # noqa: PTH112
            yield from _walk_local(entry.path, ancestors | {real})
        else:
            yield entry.path


def _bucket_and_key(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix(S3).partition("/")
    return bucket, key


def _s3() -> Any:
    with _client_lock:
        return _s3_client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@functools.lru_cache(maxsize=1)
def _s3_client(aws_variables: frozenset[tuple[str, str]]) -> Any:
    """Cached on the variables, so that a program which changes them gets a new client."""
    import boto3
    from botocore.config import Config

    retries = {"mode": "standard", "max_attempts": 5}
    config = Config(
        max_pool_connections=MAX_CONNECTIONS, retries=retries, connect_timeout=10, read_timeout=30
    )
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise StorageError("storage_error", f"The AWS settings are wrong: {error}.") from None


@contextmanager
def _translated(uri: str) -> Iterator[None]:
    try:
        with _s3_errors_translated(uri) if is_s3(uri) else nullcontext():
            yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise StorageError("not_found", f"{uri} does not exist.") from error
    except PermissionError as error:
        raise StorageError("access_denied", f"Access to {error.filename or uri} was denied.") from error
    except OSError as error:
        raise StorageError("storage_error", f"{uri} could not be used: {error.strerror or error}.") from None


@contextmanager
def _s3_errors_translated(uri: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    try:
        yield
    except NoCredentialsError:
        raise StorageError("access_denied", f"No AWS credentials were found for {uri}.") from None
    except ClientError as error:
        # Only the store's code is repeated: its message can quote an access key.
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]["Code"]
        if status == 404:
            raise StorageError("not_found", f"{uri} does not exist ({code}).") from None
        if status in (401, 403):
            raise StorageError("access_denied", f"Access to {uri} was denied ({code}).") from None
        raise StorageError("storage_error", f"The store answered {code} for {uri}.") from None
    except BotoCoreError as error:
        raise StorageError(
            "storage_error", f"{uri} could not be reached: {' '.join(str(error).split())}"
        ) from None
