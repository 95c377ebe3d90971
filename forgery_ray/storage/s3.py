"""Objects in S3, or in any store that speaks its protocol."""

import io
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, Any

from botocore.exceptions import ClientError

from forgery_ray.storage import s3_listing
from forgery_ray.storage.base import DEADLINE, Conflict, Entry, Fetched, Span
from forgery_ray.storage.s3_requests import request

CHECK_SECONDS = 10.0  # For the first look at a store, when a mistyped endpoint is likelier than a fault.
SLOWEST_BYTES_PER_SECOND = 2**20
STREAM_BUFFER = 8 * 2**20


def is_file(uri: str) -> bool:
    def head(client: Any, bucket: str, key: str) -> bool:
        return bool(key) and not key.endswith("/") and bool(client.head_object(Bucket=bucket, Key=key))

    return request(uri, CHECK_SECONDS, head)


def entries(folder: str, without: str | None) -> Iterator[Entry]:
    root, _, prefix = f"{folder.removesuffix('/')}/".removeprefix("s3://").partition("/")
    own = f"{without.removesuffix('/')}/" if without else ""
    hidden = (own,) if own.startswith(f"s3://{root}/{prefix}") else ()

    def list_page(**keys: str) -> s3_listing.Page:
        return request(
            folder, DEADLINE, lambda client, bucket, _: client.list_objects_v2(Bucket=bucket, **keys)
        )

    for each in s3_listing.objects(list_page, prefix):
        uri, is_folder_marker = f"s3://{root}/{each['Key']}", each["Key"].endswith("/") and not each["Size"]
        if not (is_folder_marker or uri.startswith(hidden)):
            yield Entry(uri, _version(each))


@contextmanager
def open_stream(uri: str, seconds: float) -> Iterator[tuple[IO[bytes], str]]:
    head = request(uri, seconds, lambda client, bucket, key: client.head_object(Bucket=bucket, Key=key))
    raw = _RangedFile(uri, _version(head), head["ContentLength"], seconds)
    with io.BufferedReader(raw, STREAM_BUFFER) as stream:
        yield stream, _version(head)


def fetch(uri: str, max_bytes: float, unless: str | None, span: Span | None, seconds: float) -> Fetched:
    conditions = {"IfNoneMatch": f'"{unless}"'} if unless else {}
    if span:
        conditions["Range"] = f"bytes={span.offset}-{span.offset + max(span.length, 1) - 1}"
    deadline = time.monotonic() + seconds

    def get(client: Any, bucket: str, key: str) -> Fetched:
        try:
            response = client.get_object(Bucket=bucket, Key=key, **conditions)
        except ClientError as error:
            if unless and error.response["ResponseMetadata"]["HTTPStatusCode"] == 304:
                return Fetched(None, unless, 0)
            raise
        size = span.length if span else response["ContentLength"]
        with closing(response["Body"]) as body:
            if size > max_bytes:
                return Fetched(None, _version(response), size)
            with _cut_off(body, deadline + size / SLOWEST_BYTES_PER_SECOND):
                return Fetched(body.read()[:size], _version(response), size)

    return request(uri, seconds, get)


def write(uri: str, content: bytes, seconds: float, **conditions: str) -> str:
    def put(client: Any, bucket: str, key: str) -> str:
        return _version(client.put_object(Bucket=bucket, Key=key, Body=content, **conditions))

    return request(uri, seconds, put)


def replace(uri: str, content: bytes, version: str | None, staging: str | None, seconds: float) -> str:
    try:
        return write(
            uri, content, seconds, **{"IfMatch": f'"{version}"'} if version else {"IfNoneMatch": "*"}
        )
    except Conflict:
        # The write in the way may be this one's own first attempt, whose answer was lost.
        if (current := fetch(uri, len(content), None, None, seconds)).content == content:
            return current.version
        raise


def delete(uri: str) -> None:
    request(uri, DEADLINE, lambda client, bucket, key: client.delete_object(Bucket=bucket, Key=key))


def remove_partial_files(folder: str) -> None:
    """A write to S3 leaves none."""


def check_can_be_folder(uri: str) -> None:
    """Fails when the bucket is missing."""
    request(
        uri,
        CHECK_SECONDS,
        lambda client, bucket, key: client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1),
    )


def _version(response: dict[str, Any]) -> str:
    return str(response["ETag"]).strip('"')


@contextmanager
def _cut_off(body: Any, deadline: float) -> Iterator[None]:
    """A socket's timeout never ends a body that trickles."""

    def cut() -> None:
        with suppress(OSError, RuntimeError, ValueError):  # The read has just ended.
            body._raw_stream.shutdown()

    timer = threading.Timer(deadline - time.monotonic(), cut)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class _RangedFile(io.RawIOBase):
    """Each read is a request of its own, so a fault costs one range and not the whole stream."""

    def __init__(self, uri: str, version: str, size: int, seconds: float) -> None:
        self._uri, self._version, self._size, self._seconds, self._position = uri, version, size, seconds, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (
            offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        )
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (length := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        content, version, _ = fetch(self._uri, math.inf, None, Span(self._position, length), self._seconds)
        if version != self._version or content is None:
            raise Conflict.over(self._uri)
        buffer[:length] = content
        self._position += length
        return length
